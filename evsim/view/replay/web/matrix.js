// The interaction matrix as a table of sources by targets, with how many of each are under way.

import { byId, fill, h, setText, sizeOf } from "evsim/dom.js";
import { groupBy, total } from "evsim/lists.js";
import { colourOf } from "evsim/palette.js";
import { hasWaiters } from "evsim/run.js";
import { change, state } from "evsim/state.js";
import { count, when } from "evsim/words.js";

export const chip = (row) => h("i.chip", { style: { background: colourOf(row) } });

/** All that the matrix says of a row, besides its families. */
export function describeRow(row) {
  const targeted = row.target !== null;
  return [
    row.priority !== null && `priority ${row.priority}`,
    row.rate && `rate ${row.rate}`,
    row.duration && `duration ${row.duration}`,
    ...(targeted
      ? [
          row.occupancy,
          row.reach,
          row.count,
          row.holds && row.when_busy && `${row.when_busy} when busy`,
          row.queue,
        ]
      : []),
  ]
    .filter(Boolean)
    .join(", ");
}

/** Rows that differ only in the agent that has them share an entry, in every run. */
function keyOf(run, row) {
  const [source, target] = [run.families[row.source].name, run.targetName(row)];
  return JSON.stringify([source, target, row.interaction, row.priority, row.rate, row.reach]);
}

let counters = new Map();

function entryOf({ key, row }) {
  counters.set(key, h("b"));
  const kind = hasWaiters(row) ? ".waits" : state.runs.length > 1 ? ".wide" : "";
  return h(
    `div.entry${kind}`,
    { title: describeRow(row) },
    h("span", null, chip(row), row.interaction),
    counters.get(key),
  );
}

const targetName = (name) => name ?? "no target";

/** The entries by source and then by target, the highest priority first. */
function arrange(entries) {
  const all = [...entries].map(([key, row]) => ({ key, row, families: JSON.parse(key) }));
  all.sort((a, b) => b.row.priority - a.row.priority);
  const targets = [...new Set(all.map(({ families }) => families[1]))];
  targets.sort((a, b) => (b === null) - (a === null));
  const sources = [...groupBy(all, ({ families }) => families[0])].map(([source, own]) => [
    source,
    groupBy(own, ({ families }) => families[1]),
  ]);
  return { sources, targets };
}

function table({ sources, targets }) {
  return h(
    "table",
    null,
    h(
      "tr",
      null,
      h("td.quiet", null, "source ↓"),
      targets.map((name) => h("th", { scope: "col" }, targetName(name))),
    ),
    sources.map(([source, own]) =>
      h(
        "tr",
        null,
        h("th", { scope: "row" }, source),
        targets.map((target) => h("td", null, own.get(target)?.map(entryOf))),
      ),
    ),
  );
}

/** For a table that is too wide: under each source, a line for each of its targets. */
function list({ sources, targets }) {
  const line = (own, target) =>
    h(
      "tr",
      null,
      h("th", { scope: "row" }, target !== null && "→\u00a0", targetName(target)),
      h("td", null, own.get(target).map(entryOf)),
    );
  return h(
    "table.narrow",
    null,
    h("colgroup", null, h("col"), h("col")),
    sources.map(([source, own]) =>
      h(
        "tbody",
        null,
        h("tr", null, h("th", { scope: "rowgroup", colspan: 2 }, source)),
        targets.filter((target) => own.has(target)).map((target) => line(own, target)),
      ),
    ),
  );
}

/** The table if it fits, and else the list. */
function fitting(panel, entries) {
  const arranged = arrange(entries);
  counters = new Map();
  panel.replaceChildren(table(arranged));
  return panel.scrollWidth > panel.clientWidth ? list(arranged) : panel.firstChild;
}

let size = null;

export function writeMatrix() {
  const { runs, time } = state;
  const entries = new Map(
    runs.flatMap((run) => run.rowsAt(time).map((row) => [keyOf(run, row), row])),
  );
  const labels = runs.map((run) => run.label).join(" | ");
  size ??= sizeOf(byId("matrix"), change);
  fill(byId("matrix"), `${size.width} ${labels} ${[...entries.keys()]}`, () => [
    fitting(byId("matrix"), entries),
    runs.length > 1 && h("p.quiet", null, `Counts are ${labels}.`),
  ]);
  const frame = runs[0].frameAt(time);
  const partly = runs[0].regionAt(time) ? "now in the region" : "now";
  setText(byId("counted"), `under way ${frame ? `at ${when(frame.at)}` : partly}`);
  const open = runs.map((run) => groupBy(run.countsAt(time), ({ row }) => keyOf(run, row)));
  for (const [key, counter] of counters) {
    const [running, waiting] = ["running", "waiting"].map((kind) =>
      open.map((groups) => count(total(groups.get(key), kind))).join(" | "),
    );
    // Side by side, one run's waiters alone would wrap to a line where they seem to be either's.
    const waiters = runs.length > 1 ? `, waiting\u00a0${waiting}` : ` +${waiting}\u00a0waiting`;
    const waits = open.some((groups) => total(groups.get(key), "waiting"));
    setText(counter, running + (waits ? waiters : ""));
  }
}
