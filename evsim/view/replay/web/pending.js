// The pending events, in the order in which they will fire.

import { withIsolatedWords } from "evsim/bidi.js";
import { byId, fill, h } from "evsim/dom.js";
import { lastAt } from "evsim/lists.js";
import { isWaiting } from "evsim/run.js";
import { chosenRun, goTo, select, state } from "evsim/state.js";
import { count, noEvents, when } from "evsim/words.js";

const SHOWN = 8;
const PHASES = ["end", "world", "patience", "decision"]; // Their order at one instant.

function pendingAt(run, time) {
  const events = [];
  for (const record of run.records.at(time)) {
    const waiting = isWaiting(record, time);
    const at = waiting ? record.patience : record.due;
    if (record.kept || at === null) continue;
    const what = record.row.interaction;
    events.push({ at, phase: waiting ? 2 : 0, order: record.id, agent: record.source, what });
  }
  for (const { id, agent, name, fires: at } of run.queue.at(time)) {
    if (name !== null)
      events.push({ at, phase: 1, order: id, agent, what: withIsolatedWords(name) });
    else events.push({ at, phase: 3, order: turn(run.agent(agent), at), agent, what: "" });
  }
  return events.sort((a, b) => a.at - b.at || a.phase - b.phase || a.order - b.order);
}

/** Decisions at one instant go in a seeded random order, which the run has since shown. */
function turn({ decisions }, time) {
  let i = lastAt(decisions, time);
  while (decisions[i - 1]?.at === time) i--;
  return decisions[i]?.at === time ? decisions[i].order : Number.MAX_SAFE_INTEGER;
}

export function writePending() {
  const run = chosenRun();
  const silent = run.trace_only ? "A folder's trace" : run.compiled && "A compiled run";
  if (silent || !run.hasEventsAt(state.time)) {
    const why = silent ? `${silent} does not tell of them.` : noEvents(run);
    return fill(byId("pending"), why, () => h("p.quiet", null, why));
  }
  const events = pendingAt(run, state.time);
  const where = run.regionAt(state.time) ? " in the region" : "";
  const first = events.slice(0, SHOWN);
  const line = ({ at, phase, agent, what }, i) =>
    h(
      "tr",
      null,
      h(
        "td",
        null,
        h(
          "button.link",
          { "data-key": `at${i}`, onclick: () => goTo(at), title: "Go to this time" },
          when(at),
        ),
      ),
      h("td.quiet", null, PHASES[phase]),
      h(
        "td",
        null,
        agent !== null &&
          h(
            "button.link",
            { "data-key": `agent${i}`, onclick: () => select(state.side, agent) },
            run.name(agent, state.time),
          ),
        agent !== null && what ? `: ${what}` : what,
      ),
    );
  fill(byId("pending"), JSON.stringify([run.revision, first, events.length, where]), () => [
    h("table.list", null, first.map(line)),
    events.length > SHOWN && h("p.quiet", null, `and ${count(events.length - SHOWN)} more${where}`),
    run.rows.some((row) => row.rate)
      ? h("p.quiet", null, "A row with a rate may come up at any moment.")
      : !events.length && h("p.quiet", null, `Nothing is pending${where}.`),
  ]);
}
