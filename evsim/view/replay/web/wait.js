// One wait explained: who holds each target now, who is ahead, and how it ends.

import { h } from "evsim/dom.js";
import { REASONS } from "evsim/format.js";
import {
  aheadOf,
  freeAt,
  isOrderKnown,
  overtakers,
  returnOf,
  spellAt,
  targetsOf,
  waitAt,
} from "evsim/queues.js";
import { reservedAt } from "evsim/run.js";
import { change, chosenRun, goTo, select, state } from "evsim/state.js";
import {
  activity,
  awaited,
  count,
  interruption,
  names,
  ordinal,
  doing,
  until,
  when,
} from "evsim/words.js";

const [FEW, MANY] = [6, 200]; // Lines in a list, before and after the reader asks for more.
const [CHOSEN, BUSY] = ["chosen", "busy"].map((reason) => REASONS.indexOf(reason));

/** Explain the wait that the selected agent is in. False if it is in none. */
export function explainWait() {
  const [run, { agent, time }] = [chosenRun(), state];
  const wait = waitAt(run.agents.get(agent), time);
  if (!wait) return false;
  // It stands in for a decision, so that the picture marks the targets that are held.
  const candidates = targetsOf(run, wait, time)
    .flatMap(({ ids }) => ids.slice(0, MANY))
    .filter((id) => freeAt(run, id, time) !== null)
    .map((id) => [wait.row.index, id, reservedAt(wait, time).includes(id) ? CHOSEN : BUSY, ""]);
  change({ why: { order: `wait ${wait.id}`, agent, at: time, candidates, wait, opened: [] } });
  goTo(time);
  return true;
}

/** How a wait ends. The page may know that, since the run has gone further than the playhead. */
export function endOfWait(run, record) {
  const { start, from, to, outcome } = record;
  if (start !== null) {
    const verb = record.resumes === null ? "starts" : "goes on";
    const whom = names(run, record.targets, start);
    return `It ${verb} at ${when(start)} with ${whom}, after a wait of ${when(start - from)}.`;
  }
  if (outcome === "expired") return `Its patience runs out at ${when(to)}, and it gives up.`;
  if (to === run.agent(record.source).removed && to < Infinity)
    return `It is removed at ${when(to)}, unserved.`;
  if (to < Infinity) return `It stops waiting at ${when(to)}, unserved.`;
  const end = state.growing ? "as far as the run has got" : "where this page ends";
  const patience = record.patience === null ? "" : ` Its patience lasts${until(record.patience)}.`;
  return `It is still waiting at ${when(run.to)}, ${end}.${patience}`;
}

function ofTarget(run, record, id, time) {
  const free = freeAt(run, id, time);
  if (!run.agents.get(id)?.presenceAt(time)) return "outside the recorded region";
  if (free === null) {
    const { row } = record;
    const unfit = row.when_busy === "queue" && row.selective && row.most === 1;
    return unfit ? "free, but does not fit it" : activity(run, id, time);
  }
  const agent = run.agent(id);
  const spell = !spellAt(agent, time) && spellAt(agent, free);
  return activity(run, id, time) + (spell ? `, then off duty${until(returnOf(run, spell))}` : "");
}

/** A list for each family, with the first to come free first. */
function targetLists(run, record, time) {
  return targetsOf(run, record, time).map(({ family, ids, total }) => {
    const ends = new Map(ids.map((id) => [id, freeAt(run, id, time) ?? Infinity]));
    return {
      title: run.trace_only ? `Held by ${record.row.interaction} now` : `Its targets: ${family}`,
      total,
      ids: ids.toSorted((a, b) => ends.get(a) - ends.get(b) || a - b),
      words: (id) => ofTarget(run, record, id, time),
      none: record.row.when_busy === "wait" ? "None fits it now." : "There is none now.",
    };
  });
}

function aheadList(run, record, time) {
  const ahead = aheadOf(run, record, time);
  const known = isOrderKnown(run, time);
  return {
    title: known ? "Ahead of it" : "Waiting before it",
    total: ahead.length,
    ids: ahead.map(({ source }) => source),
    words: (_, i) => {
      const other = ahead[i];
      const urgent = known && other.urgency > record.urgency ? ", more urgent" : "";
      const what = `waiting to ${awaited(other)} since ${when(other.from)}${urgent}`;
      return known ? `${ordinal(i + 1)}, ${what}` : what;
    },
    none: "Nobody.",
  };
}

/** What the lists cannot tell. */
function limits(run, { row }, time) {
  if (run.trace_only)
    return "The folder's trace does not tell whom it waits for, or the order of the queue.";
  const byFamily = row.when_busy === "queue" ? row.selective : run.compiled;
  return [
    byFamily && `Not all of these may fit it${row.reach ? ` (${row.reach})` : ""}.`,
    byFamily && "Those ahead want the same family, though perhaps not the same members.",
    row.triage && "Its row's triage may change the order when a target comes free.",
    run.regionAt(time) && "Only the waiters and targets in the recorded region are known.",
    run.compiled && !isOrderKnown(run, time) && "A compiled run does not tell this queue's order.",
    run.compiled && "A target that is shown as free may be reserved.",
  ]
    .filter(Boolean)
    .join(" ");
}

function list(run, { title, total, ids, words, none }, n) {
  const { opened } = state.why;
  const shown = ids.slice(0, opened[n] || total <= FEW + 1 ? MANY : FEW);
  const more = `and ${count(total - shown.length)} more`;
  const open = () => {
    opened[n] = true;
    change();
  };
  const line = (id, i) =>
    h(
      "li",
      null,
      h(
        "button.link",
        { "data-key": `agent${n}-${id}`, onclick: () => select(state.side, id) },
        run.name(id, state.time),
      ),
      h("span.quiet", null, words(id, i)),
    );
  return h(
    "div.row",
    null,
    h("h4", null, title, h("span.quiet", null, ` (${count(total)})`)),
    h("ul", null, shown.map(line)),
    !total && h("p.quiet", null, none),
    total > shown.length &&
      (opened[n]
        ? h("p.quiet", null, more)
        : h("button.link", { "data-key": `more${n}`, onclick: open }, more)),
  );
}

/** Of the wait as it stands at the playhead, which may have left it. */
export function waitDetails(run, record) {
  const { time } = state;
  const isNow = waitAt(run.agent(record.source), time) === record;
  const later = isNow && isOrderKnown(run, time) ? overtakers(run, record, time).length : 0;
  const end = record.start ?? record.to;
  const earlier = run.records.get(record.resumes);
  const cause = earlier && `It was ${interruption(run, earlier)}, and keeps its place.`;
  const note = isNow && limits(run, record, time);
  return [
    isNow && h("p.answer", null, `At time ${when(time)}, ${doing(run, record.source, time)}`),
    cause && h("p.cause", null, cause),
    h(
      "p.ending",
      null,
      endOfWait(run, record),
      later > 0 && ` Before that, it is overtaken by ${count(later)} more urgent, yet to come.`,
      " ",
      end < Infinity &&
        end !== time &&
        h("button.link", { "data-key": "end", onclick: () => goTo(end) }, "Go there"),
    ),
    isNow &&
      [...targetLists(run, record, time), aheadList(run, record, time)].map((each, n) =>
        list(run, each, n),
      ),
    note ? h("p.quiet.limits", null, note) : null,
  ];
}
