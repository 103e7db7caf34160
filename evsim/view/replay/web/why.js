// One decision explained: every row, every candidate and its reason.

import { byId, fill, h } from "evsim/dom.js";
import { ACTIONS, REASONS } from "evsim/format.js";
import { groupBy, lastAt } from "evsim/lists.js";
import { chip, describeRow } from "evsim/matrix.js";
import { change, chosenRun, explain, select, state } from "evsim/state.js";
import { CHOSEN, behaviours, names, when } from "evsim/words.js";

/** The selected agent's last decision by now, or else its first. */
export function explainLatest() {
  const decisions = chosenRun().agents.get(state.agent)?.decisions ?? [];
  if (decisions.length) explain(decisions[Math.max(0, lastAt(decisions, state.time))]);
}

function summary(run, decision) {
  const { agent, at, action, record, candidates } = decision;
  const opened = run.records.get(record)?.row;
  const chosen = candidates.filter(
    ([row, , reason]) => reason === CHOSEN && (!opened || run.rows[row] === opened),
  );
  const { interaction, count } = opened ?? run.rows[chosen[0]?.[0]] ?? {};
  const list = (some) =>
    names(
      run,
      some.map(([, target]) => target).filter((id) => id !== null),
      at,
      opened,
    );
  const [whom, busy] = [list(chosen), list(chosen.filter(([, , , detail]) => detail))];
  // A count begins with the least number, or with "all"; a row with one target has neither.
  const needs = /^all targets/.test(count) ? Infinity : parseInt(count, 10) || 1;
  const share = needs < chosen.length ? `${needs === 1 ? "one" : needs} of ` : "";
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

function decisionDetails(run, decision) {
  const { decisions } = run.agent(decision.agent);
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
  const candidate = ([row, target, reason, detail]) =>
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
        // The engine gives times to twelve digits, which is more than anybody reads.
        detail &&
          h(
            "span.quiet",
            { title: detail },
            ` ${detail.replace(/\b\d+\.\d{5,}/g, (time) => when(Number(time)))}`,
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
              row.reach && `, ${row.reach}`,
              row.queue && `, ${row.queue}`,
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
      h("button", { "data-key": "why", onclick: () => change({ why: null }) }, "Close"),
    ),
    h("p.verdict", null, summary(run, decision)),
    rows,
  );
}

export function writeWhy(run, agent) {
  const { why } = state;
  const decides = agent?.decisions.length > 0;
  fill(byId("why"), `${state.side} ${why?.order} ${decides}`, () =>
    why
      ? decisionDetails(run, why)
      : decides &&
        h(
          "button.primary",
          { "data-key": "why", "aria-keyshortcuts": "Y", onclick: explainLatest },
          "Why did it do that?",
        ),
  );
}
