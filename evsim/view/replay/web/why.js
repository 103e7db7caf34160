// The answer to "why?": a wait, or one decision with every row, every candidate and its reason.

import { isolated, withIsolatedWords } from "evsim/bidi.js";
import { byId, fill, h } from "evsim/dom.js";
import { decisionsAt } from "evsim/events.js";
import { ACTIONS, REASONS } from "evsim/format.js";
import { groupBy, lastAt } from "evsim/lists.js";
import { chip, describeRow } from "evsim/matrix.js";
import { isOffDuty, waitAt } from "evsim/queues.js";
import { change, chosenRun, explain, goTo, select, state } from "evsim/state.js";
import { endOfWait, explainWait, waitDetails } from "evsim/wait.js";
import {
  CHOSEN,
  behaviours,
  count,
  interruption,
  names,
  number,
  ordinal,
  when,
} from "evsim/words.js";

const lastDecision = (agent) => agent?.decisions[lastAt(agent.decisions, state.time)];

/** The selected agent's wait, or else its last decision by now. */
export function explainLatest() {
  const decision = lastDecision(chosenRun().agents.get(state.agent));
  if (!explainWait() && decision) explain(decision);
}

function summary(run, decision) {
  const { agent, at, action, record, candidates } = decision;
  const opened = run.records.get(record)?.row;
  const chosen = candidates.filter(
    ([row, , reason]) => reason === CHOSEN && (!opened || run.rows[row] === opened),
  );
  const { interaction, count: wanted } = opened ?? run.rows[chosen[0]?.[0]] ?? {};
  const list = (some) =>
    names(
      run,
      some.map(([, target]) => target).filter((id) => id !== null),
      at,
      opened,
      "target",
      some.reduce((sum, [, , , , more = 0]) => sum + more, 0),
    );
  const [whom, busy] = [list(chosen), list(chosen.filter(([, , , detail]) => detail))];
  // A count begins with the least number, or with "all"; a row with one target has neither.
  const needs = /^all targets/.test(wanted) ? Infinity : parseInt(wanted, 10) || 1;
  const among = chosen.reduce((sum, [, , , , more = 1]) => sum + more, 0);
  const share = needs < among ? `${needs === 1 ? "one" : needs} of ` : "";
  const did = [
    `starts ${interaction}${whom && ` on ${whom}`}`,
    `interrupts ${busy || whom} to start ${interaction}${busy && busy !== whom ? ` on ${whom}` : ""}`,
    `waits in ${interaction} for ${share}${whom}`,
  ];
  did[ACTIONS.indexOf("queue")] =
    `joins the queue for ${interaction}${whom && `, and reserves ${whom}`}`;
  const words =
    record === null ? (behaviours(run, decision) ?? "finds nothing to do") : did[action];
  return `At time ${when(at)}, ${run.nameIn(opened, "source", agent, at)} ${words}.`;
}

const ORDERS = {
  random: "in a random order that the seed gives",
  fixed: "in a fixed order",
  poisson: "in a random order that the seed gives",
};

/** What the schedule, or a rate, had to do with it. */
function turn(run, decision) {
  const isRated = ({ candidates }) => run.rows[candidates[0]?.[0]]?.rate;
  if (isRated(decision)) return "Nobody decided this: a row with a rate comes up at random.";
  const all = decisionsAt(run, decision.at).filter((other) => !isRated(other));
  if (run.schedule === "synchronous")
    return "Updating is synchronous: no effect of this round sees what the others change.";
  if (all.length < 2) return null;
  const which = `${ordinal(all.indexOf(decision) + 1)} of ${count(all.length)} decisions`;
  const where = run.regionAt(decision.at) ? " in the region" : "";
  const order = ORDERS[run.schedule] ?? "one family after another";
  const seen = run.effects === "start" ? " It saw the effects of those before it." : "";
  return `It was the ${which}${where} at this instant, ${order}.${seen}`;
}

/** What came of it, if it did not simply run its course. */
function sequel(run, { record: id, at }) {
  const record = run.records.get(id);
  if (!record) return null;
  const waits = waitAt(run.agent(record.source), at) === record;
  const cut = record.outcome === "interrupted" ? `It is ${interruption(run, record)}.` : "";
  return (
    (waits || cut !== "") &&
    h(
      "p.ending",
      null,
      waits && `${endOfWait(run, record)} `,
      `${cut} `,
      waits &&
        h(
          "button.link",
          { "data-key": "began", onclick: () => explainWaitAt(at) },
          "Who was ahead of it?",
        ),
    )
  );
}

/** How its fields change at the instant of the effect. */
function effect(run, { record: id }) {
  const record = run.records.get(id);
  const end = record?.outcome === "done" ? record.to : null;
  const time = record && run.effects === "start" ? record.start : end;
  const changes = time === null ? [] : run.agent(record.source).changesAt(time);
  const told = changes.map(
    ([field, from, to]) => `${isolated(field)} goes from ${number(from)} to ${number(to)}`,
  );
  return told.length > 0 && h("p.effect", null, `At ${when(time)}, its ${told.join("; ")}.`);
}

export function explainWaitAt(time) {
  goTo(time);
  explainWait();
}

const close = () =>
  h("button", { "data-key": "why", onclick: () => change({ why: null }) }, "Close");

/** With the decision that began it, through any interruptions. */
function waitPanel(run, wait) {
  let first = wait;
  while (run.records.get(first.resumes)) first = run.records.get(first.resumes);
  const decision = run.decisionOf(first);
  const began = decision
    ? [
        h("span.verdict", null, summary(run, decision)),
        " ",
        h("button.link", { "data-key": "began", onclick: () => explain(decision) }, "why?"),
      ]
    : h("span.quiet", null, unrecorded(run, first));
  return h(
    "div.decision.wait",
    null,
    h("div.heading", null, h("h3", null, "Why is it waiting?"), close()),
    waitDetails(run, wait),
    h("div.row", null, h("h4", null, "How it began"), h("p", null, began)),
  );
}

/** Why the page lacks the decision that opened a record. */
function unrecorded(run, { from, resumes, row }) {
  const decided = `It decided on ${row.interaction} ${resumes === null ? "at" : "before"} ${when(from)}`;
  if (run.trace_only) return `${decided}. A folder's trace does not tell why.`;
  if (run.compiled) return `${decided}. A compiled run does not tell why, but evsim explain does.`;
  const reason =
    from < run.from || (resumes !== null && !run.partly)
      ? `, and this page begins at ${when(run.from)}`
      : ", outside what was recorded";
  return `${decided}${reason}. For that decision, use evsim explain.`;
}

function decisionDetails(run, decision) {
  const { decisions } = run.agent(state.agent);
  const schedule = turn(run, decision);
  const neighbour = (direction, sign, label) => {
    const other = decisions[decisions.indexOf(decision) + direction];
    return h(
      "button",
      {
        "data-key": direction,
        "aria-label": label,
        title: label,
        disabled: !other,
        onclick: () => explain(other),
      },
      sign,
    );
  };
  const candidate = ([row, target, reason, detail, more]) =>
    h(
      reason === CHOSEN ? "li.chosen" : "li",
      null,
      h("span.reason", null, REASONS[reason]),
      h(
        "span",
        null,
        target !== null &&
          h(
            "button.link",
            { onclick: () => select(state.side, target) },
            run.nameIn(run.rows[row], "target", target, decision.at),
          ),
        more && h("span.quiet", null, `and ${count(more)} more`),
        // The engine gives times to twelve digits, which is more than anybody reads.
        detail &&
          h(
            "span.quiet",
            { title: withIsolatedWords(detail) },
            ` ${withIsolatedWords(detail).replace(/\b\d+\.\d{5,}/g, (time) => when(Number(time)))}`,
          ),
      ),
    );
  const family = run.agent(decision.agent).familyAt(decision.at);
  const isOwn = ({ source }) => !family || [family.number, ...family.parents].includes(source);
  const rows = [...groupBy(decision.candidates, ([row]) => run.rows[row])].map(
    ([row, candidates]) =>
      h(
        "div.row",
        null,
        h(
          "h4",
          { title: describeRow(row) },
          chip(row),
          row.interaction,
          // An actor's behaviours go by force, which each line gives.
          isOwn(row) && [
            row.target !== null && ` → ${run.targetName(row)}`,
            h(
              "span.quiet",
              null,
              row.rate ? ` rate ${row.rate}` : ` priority ${row.priority}`,
              row.reach && `, ${withIsolatedWords(row.reach)}`,
              row.queue && `, ${withIsolatedWords(row.queue)}`,
            ),
          ],
        ),
        h("ul", null, candidates.toSorted((a, b) => a[2] - b[2]).map(candidate)),
      ),
  );
  return h(
    "div.decision",
    null,
    h(
      "div.heading",
      null,
      h("h3", null, "Why?"),
      neighbour(-1, "‹", "Previous decision"),
      neighbour(1, "›", "Next decision"),
      close(),
    ),
    h("p.verdict", null, summary(run, decision)),
    sequel(run, decision),
    decision.agent === state.agent && effect(run, decision),
    rows,
    schedule && h("p.quiet.turn", null, schedule),
  );
}

/** The question that can be asked now. If there is none, any words on why not. */
function question(run, agent) {
  const { time } = state;
  const ask = (words) => ({ ask: words });
  if (waitAt(agent, time)) return ask("Why is it waiting?");
  const decision = lastDecision(agent);
  if (decision)
    return ask(decision.agent === agent.id ? "Why did it do that?" : "Why did that happen?");
  const isOwn = (r) => r.source === agent.id && r.from <= time && !r.kept && !isOffDuty(r.row);
  const record = agent?.records.findLast(isOwn);
  if (record) return { note: unrecorded(run, record) };
  const isTold = agent?.presenceAt(time) && !run.compiled && !run.partly && run.from === 0;
  return {
    note: isTold && run.rows.some(({ rate }) => rate) ? "No rate has come up for it yet." : null,
  };
}

export function writeWhy(run, agent) {
  const { why, side, time } = state;
  if (why) {
    const moment = why.wait ? `${time} ${why.opened}` : "";
    const key = `${side} ${state.agent} ${why.order} ${run.revision} ${moment}`;
    fill(byId("why"), key, () => (why.wait ? waitPanel(run, why.wait) : decisionDetails(run, why)));
    return;
  }
  const { ask, note } = question(run, agent);
  const button = { "data-key": "why", "aria-keyshortcuts": "Y", onclick: explainLatest };
  fill(byId("why"), `${ask} ${note}`, () =>
    ask ? h("button.primary", button, ask) : note && h("p.quiet", null, note),
  );
}
