// The interaction matrix as a table of sources by targets, with how many of each are under way.

import { byId, fill, h, setText } from "evsim/dom.js";
import { groupBy } from "evsim/lists.js";
import { colourOf } from "evsim/palette.js";
import { hasWaiters, isWaiting } from "evsim/run.js";
import { state } from "evsim/state.js";
import { count } from "evsim/words.js";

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
          row.when_busy && `${row.when_busy} when busy`,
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

function table(entries) {
  counters = new Map();
  const all = [...entries].map(([key, row]) => ({ key, row, families: JSON.parse(key) }));
  all.sort((a, b) => b.row.priority - a.row.priority);
  const [sources, targets] = [0, 1].map((i) => [
    ...new Set(all.map(({ families }) => families[i])),
  ]);
  targets.sort((a, b) => (b === null) - (a === null));
  const cell = ({ key, row }) => {
    counters.set(key, h("b"));
    const kind = hasWaiters(row) ? ".waits" : state.runs.length > 1 ? ".wide" : "";
    return h(
      `div.entry${kind}`,
      { title: describeRow(row) },
      h("span", null, chip(row), row.interaction),
      counters.get(key),
    );
  };
  return h(
    "table",
    null,
    h(
      "tr",
      null,
      h("td.quiet", null, "source ↓"),
      targets.map((name) => h("th", { scope: "col" }, name ?? "no target")),
    ),
    sources.map((source) =>
      h(
        "tr",
        null,
        h("th", { scope: "row" }, source),
        targets.map((target) =>
          h(
            "td",
            null,
            all.filter(({ families: [s, t] }) => s === source && t === target).map(cell),
          ),
        ),
      ),
    ),
  );
}

export function writeMatrix() {
  const { runs, time } = state;
  const entries = new Map(
    runs.flatMap((run) => run.rowsAt(time).map((row) => [keyOf(run, row), row])),
  );
  const labels = runs.map((run) => run.label).join(" | ");
  fill(byId("matrix"), `${labels} ${[...entries.keys()]}`, () => [
    table(entries),
    runs.length > 1 && h("p.quiet", null, `Counts are ${labels}.`),
  ]);
  const open = runs.map((run) => {
    const byRow = groupBy(
      run.records.at(time).filter((record) => !record.kept),
      (record) => record.row,
    );
    return groupBy(byRow, ([row]) => keyOf(run, row));
  });
  for (const [key, counter] of counters) {
    const tallies = open.map((groups) => {
      const records = (groups.get(key) ?? []).flatMap(([, list]) => list);
      const waiting = records.filter((record) => isWaiting(record, time)).length;
      return count(records.length - waiting) + (waiting ? ` +${count(waiting)}\u00a0waiting` : "");
    });
    setText(counter, tallies.join(" | "));
  }
}
