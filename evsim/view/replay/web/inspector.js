// The selected agent: what it is doing, its fields and its history.

import { byId, fill, h, setText } from "evsim/dom.js";
import { lookSwatch } from "evsim/legend.js";
import { clamp, lastAt } from "evsim/lists.js";
import { chip } from "evsim/matrix.js";
import { change, chosenRun, explain, goTo, select, state } from "evsim/state.js";
import { explainWaitAt, writeWhy } from "evsim/why.js";
import { behaviours, count, doing, noEvents, number, part, when } from "evsim/words.js";

const PAGE = 8; // Lines of history.
const REPEATED = "From a new run of the scenario, which gave the numbers that the folder has.";
let [listed, lines] = [null, []];
let [shown, turned] = [null, 0]; // Lines by which the reader has turned from the present.

export function wireInspector() {
  byId("deselect").onclick = () => select(state.side, null);
  const find = byId("find");
  find.oninput = () => find.setCustomValidity("");
  find.onkeydown = ({ key }) => {
    if (key !== "Enter") return;
    const id = Number(find.value.match(/(\d+)\s*$/)?.[1]);
    const knows = (run) => run.agents.has(id) || run.memberAt(id, state.time);
    const side = [state.side, ...state.runs.keys()].find((n) => knows(state.runs[n]));
    if (side === undefined) {
      find.setCustomValidity(`No agent on this page has the id “${find.value}”.`);
      find.reportValidity();
      return;
    }
    select(side, id);
    find.value = "";
    find.blur();
  };
}

/** Its records, and its decisions that opened none, in the order of time. */
function historyOf(run, agent) {
  const taken = agent.records.map((record) => {
    const own = record.source === agent.id && !record.kept;
    const reserved = record.reserved.find(({ id }) => id === agent.id)?.from;
    const at = own ? record.from : (reserved ?? record.start ?? record.from);
    return { at, record, decision: own || record.row.rate ? run.decisionOf(record) : null };
  });
  // A waiter that had nobody to wait for goes on in its old record.
  const rests = agent.decisions
    .filter((d) => d.record === null || run.records.get(d.record)?.from < d.at)
    .map((decision) => ({ at: decision.at, decision }));
  return [...taken, ...rests].sort(
    (a, b) => a.at - b.at || (a.record?.id ?? Infinity) - (b.record?.id ?? Infinity) || 0,
  );
}

function line(run, { at, record, decision }, i, current) {
  const notes = record
    ? [
        record.resumes !== null && "goes on",
        record.source === state.agent &&
          record.start > record.from &&
          `waited ${when(record.start - record.from)}`,
        record.to === Infinity ? "open" : `${record.outcome} at ${when(record.to)}`,
      ]
    : [];
  const held = record?.reserved.findLast(({ id }) => id === state.agent);
  if (held && !record.targets.includes(state.agent))
    notes.splice(
      0,
      Infinity,
      held.to === Infinity ? "reserved" : `reserved until ${when(held.to)}`,
    );
  const waited =
    record?.source === state.agent && (record.start ?? record.to) > Math.max(at, run.from);
  const why = decision ? () => explain(decision) : waited && (() => explainWaitAt(at));
  return h(
    i === current ? "tr.current" : i > current ? "tr.later" : "tr",
    null,
    h(
      "td",
      null,
      h(
        "button.link",
        { "data-key": `at${i}`, title: "Go to this time", onclick: () => goTo(at) },
        when(at),
      ),
    ),
    h(
      "td",
      null,
      record
        ? [chip(record.row), part(run, record, state.agent)]
        : decision.record === null
          ? (behaviours(run, decision) ?? "nothing to do")
          : "goes on waiting",
      " ",
      h("span.quiet", null, notes.filter(Boolean).join(", ")),
    ),
    h("td", null, why && h("button.link", { "data-key": `why${i}`, onclick: why }, "why?")),
  );
}

function writeHistory(run, agent) {
  const key = `${run.revision} ${state.agent}`;
  if (key !== listed) [listed, lines] = [key, agent ? historyOf(run, agent) : []];
  const current = lastAt(lines, state.time);
  const moment = `${state.side} ${state.agent} ${current}`;
  if (moment !== shown) [shown, turned] = [moment, 0];
  const usual = clamp(current - PAGE + 3, 0, lines.length - PAGE);
  const first = clamp(usual + turned, 0, lines.length - PAGE);
  const turn = (by, more, label) =>
    more > 0 &&
    h(
      "button.link",
      {
        "data-key": label,
        onclick: () => {
          turned = first + by - usual;
          change();
        },
      },
      `${count(more)} ${label}`,
    );
  const since = run.from > 0 ? ` since ${when(run.from)}` : "";
  const nothing = run.partly ? "None is recorded." : `It takes part in nothing${since}.`;
  const empty = run.hasEventsAt(state.time) ? nothing : noEvents(run);
  fill(byId("history"), `${key} ${current} ${first} ${empty}`, () => [
    turn(-PAGE, first, "earlier"),
    h(
      "table.list",
      null,
      lines.slice(first, first + PAGE).map((item, i) => line(run, item, first + i, current)),
    ),
    turn(PAGE, lines.length - first - PAGE, "later"),
    !lines.length && h("p.quiet", null, empty),
  ]);
}

function placeOf(run, pose) {
  if (!pose) return [];
  if (pose.z === undefined) return [["x, y", `${number(pose.x)}, ${number(pose.y)}`]];
  const axes = ["x", "y", "z"].slice(0, run.space.scenery.dimensions);
  const heading = Math.atan2(Math.sin(pose.heading), Math.cos(pose.heading));
  return [
    [axes.join(", "), axes.map((axis) => pose[axis].toFixed(2)).join(", ")],
    ["heading", heading.toFixed(1)],
    ["speed", pose.speed.toFixed(1)],
  ];
}

function writeFields(id, fields) {
  fill(byId(id), JSON.stringify(fields), () =>
    fields.map(([field, value]) =>
      h("div", null, h("dt", null, field), h("dd", null, number(value, 6))),
    ),
  );
}

let revealed = null;

export function writeInspector() {
  const { time } = state;
  const panel = byId("inspector");
  panel.hidden = state.agent === null;
  const subject = `${state.agent} ${state.why?.order}`;
  if (subject !== revealed && !panel.hidden) panel.scrollTop = panel.parentElement.scrollTop = 0;
  revealed = subject;
  if (panel.hidden) return;
  const run = chosenRun();
  const agent = run.agents.get(state.agent);
  const presence = agent?.presenceAt(time);
  const member = run.memberAt(state.agent, time);
  const look = run.looks[presence ? agent.lookAt(time, presence) : member?.look];
  const name = run.name(state.agent, time);
  fill(byId("agent-name"), JSON.stringify([name, look]), () => [look && lookSwatch(look), name]);
  setText(byId("doing"), doing(run, state.agent, time));
  const pose = presence ? agent.poseAt(time) : member?.pose;
  const readAt = presence ? run.readingOf(agent, time) : member && run.frameAt(time).at;
  const unread = Number.isNaN(readAt);
  const fields = presence && !unread ? [...agent.fieldsAt(time, presence)] : (member?.fields ?? []);
  const note = unread ? "It lived too briefly to be read." : `As read at ${when(readAt ?? 0)}.`;
  const repeated = state.document.repeated && fields.length > 0 ? REPEATED : "";
  setText(byId("read-at"), readAt === null ? repeated : note);
  // A body's own fields would drown the model's, so they are folded away. Tags are the model's.
  const isBuiltIn = ([field, value]) =>
    presence?.family.built_in?.includes(field) && (field !== "tags" || value === "()");
  writeFields("fields", [...fields.filter((field) => !isBuiltIn(field)), ...placeOf(run, pose)]);
  writeFields("body-fields", fields.filter(isBuiltIn));
  byId("built-in").hidden = !fields.some(isBuiltIn);
  writeWhy(run, agent);
  writeHistory(run, agent);
}
