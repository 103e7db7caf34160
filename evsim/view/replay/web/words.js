// Numbers, records and moments in plain words.

import { withIsolatedWords } from "evsim/bidi.js";
import { eventsAt } from "evsim/events.js";
import { REASONS } from "evsim/format.js";
import { clamp, groupBy, total } from "evsim/lists.js";
import {
  aheadOf,
  interrupterOf,
  isOffDuty,
  isOrderKnown,
  returnOf,
  unstaffed,
} from "evsim/queues.js";
import { isWaiting, reservedAt, targetRole } from "evsim/run.js";
import { state } from "evsim/state.js";

export const CHOSEN = REASONS.indexOf("chosen");
const UNDER_WAY = REASONS.indexOf("under way");

const grouped = new Intl.NumberFormat("en");
export const count = (n, noun) =>
  `${grouped.format(n)}${noun ? ` ${noun}${n === 1 ? "" : "s"}` : ""}`;

export const decimals = () => clamp(2 - Math.floor(Math.log10(state.typical * 1.001)), 0, 9);
export const when = (time) => String(Number(time.toFixed(decimals())));

export function number(value, digits = 4) {
  if (typeof value !== "number") return value == null ? "–" : withIsolatedWords(String(value));
  return Math.abs(value) >= 10 ** digits
    ? count(Math.round(value))
    : String(Number(value.toPrecision(digits)));
}

/** `unnamed` counts those that the page knows only by their number. */
export function names(run, ids, time, row = null, side = "target", unnamed = 0) {
  const rest = Math.max(ids.length - 3, 0) + unnamed;
  const more = rest ? ` and ${count(rest)} more` : "";
  return (
    ids
      .slice(0, 3)
      .map((id) => run.nameIn(row, side, id, time))
      .join(", ") + more
  );
}

export function describeEngine({ engine, step, effects, schedule, compiled }) {
  const holding =
    {
      naive: "targets are never held",
      single: "every target is held",
    }[engine] ?? "exclusive targets are held";
  const time = step ? `steps of ${step}` : "continuous time";
  const order = schedule === "random" ? "" : `; schedule ${withIsolatedWords(schedule)}`;
  return `${time}; ${holding}; effects at the ${effects}${order}${compiled ? "; compiled" : ""}`;
}

/** A record as one of its agents sees it, such as "Eat on Parcel 7" or "Sheep 3's Eat". */
export function part(run, record, id) {
  const { interaction } = record.row;
  if (isOffDuty(record.row))
    return interaction === "off" ? "off duty" : `off duty (${interaction})`;
  const source = run.nameIn(record.row, "source", record.source, record.from);
  const targets = names(run, record.targets, record.from, record.row);
  if (record.kept) return id === record.source ? `keeps ${targets}` : `kept by ${source}`;
  if (id !== record.source) return `${source}'s ${interaction}`;
  return targets ? `${interaction} on ${targets}` : interaction;
}

/** What a waiter is waiting to do. */
export const awaited = ({ row, resumes }) =>
  `${resumes === null ? "" : "go on with "}${row.interaction}`;

const ordinals = new Intl.PluralRules("en", { type: "ordinal" });
export const ordinal = (n) =>
  count(n) + ({ one: "st", two: "nd", few: "rd" }[ordinals.select(n)] ?? "th");
export const until = (time) => (time === null || time === Infinity ? "" : ` until ${when(time)}`);

/** Such as "3rd in the queue, behind 1 more urgent". */
function place(run, record, time) {
  const ahead = aheadOf(run, record, time);
  const urgent = ahead.filter((other) => other.urgency > record.urgency).length;
  const behind = urgent ? `, behind ${count(urgent)} more urgent` : "";
  const triage = record.row.triage ? ", before triage" : "";
  return `${ordinal(ahead.length + 1)} in the queue${behind}${triage}`;
}

/** Such as "interrupted at 5 by Urgent 6's Rescue". */
export function interruption(run, record) {
  const [other, at] = [interrupterOf(run, record), `interrupted at ${when(record.to)}`];
  if (!other) return at;
  if (!isOffDuty(other.row)) return `${at} by ${part(run, other, null)}`;
  return `${at}, as ${run.name(other.source, record.to)} went ${part(run, other, null)}`;
}

/** A waiter's place, what it has reserved, and the families that have nobody on duty. */
function inQueue(run, record, time) {
  const reserved = reservedAt(record, time);
  const parts = reserved.length ? [`it has reserved ${names(run, reserved, time)}`] : [];
  if (!isOrderKnown(run, time)) return parts.map((text) => `; ${text}`).join("");
  parts.unshift(place(run, record, time));
  for (const { family, spells } of unstaffed(run, record, time)) {
    const back = spells.reduce((first, spell) => Math.min(first, returnOf(run, spell)), Infinity);
    parts.push(`no ${family.name} is on duty${until(back)}`);
  }
  return `: ${parts.join("; ")}`;
}

/** What an actor's resources start or go on with at its decision, or null. */
export function behaviours(run, { candidates }) {
  for (const [wanted, verb] of [
    [CHOSEN, "starts"],
    [UNDER_WAY, "goes on with"],
  ]) {
    const found = candidates.filter(([, , reason]) => reason === wanted);
    if (found.length)
      return `${verb} ${found.map(([row]) => run.rows[row].interaction).join(" and ")}`;
  }
  return null;
}

/** What an agent is doing, as a sentence. */
export function doing(run, id, time) {
  const agent = run.agents.get(id);
  const name = run.name(id, time);
  const frame = !agent?.presenceAt(time) && run.crowdAt(time);
  if (frame && run.memberAt(id, time)) return `${name}. What it is doing is not recorded.`;
  if (frame && !(time >= agent?.removed)) return `There is no agent ${id} at ${when(frame.at)}.`;
  if (!agent?.family) return `There is no agent ${id} in this run.`;
  if (time >= agent.removed) return `${name} was removed at ${when(agent.removed)}.`;
  if (time < agent.born && run.trace_only)
    return `${name} is in no record until ${when(agent.born)}.`;
  if (time < agent.born) return `${name} first appears at ${when(agent.born)}.`;
  if (!agent.presenceAt(time)) return `${name} is outside the recorded region.`;
  return `${name} is ${activity(run, id, time)}.`;
}

/** The same of an agent that is on show, as it would follow "it is". */
export function activity(run, id, time) {
  const agent = run.agent(id);
  const now = agent.records.filter((record) => record.from <= time && time < record.to);
  const phrases = now.flatMap((record) => {
    if (record.kept)
      return id === record.source
        ? `keeping ${names(run, record.targets, time)}`
        : part(run, record, id) + until(record.to);
    if (isOffDuty(record.row)) return part(run, record, id) + until(returnOf(run, record));
    if (isWaiting(record, time)) {
      if (reservedAt(record, time).includes(id)) return `reserved for ${part(run, record, id)}`;
      if (id !== record.source) return [];
      const since = `since ${when(record.from)}`;
      return `waiting to ${awaited(record)} ${since}${inQueue(run, record, time)}`;
    }
    if (![record.source, ...record.targets, ...record.newborns].includes(id)) return [];
    let role = targetRole(record) === "parallel" ? "a parallel target of" : "the target of";
    if (!record.targets.includes(id)) role = "a newborn of";
    return `${id === record.source ? "doing" : role} ${part(run, record, id)}${until(record.due)}`;
  });
  for (const { label, id: own, records } of agent.parts) {
    for (const { source, row, from, to, due } of records) {
      if (source === own && from <= time && time < to)
        phrases.push(`doing ${row.interaction} (${withIsolatedWords(label)}) until ${when(due)}`);
    }
  }
  const more = phrases.length > 3 ? `, and ${phrases.length - 3} more` : "";
  const idle = run.trace_only ? "free or removed: the trace does not tell which" : "free";
  return `${phrases.slice(0, 3).join(", and ") || idle}${more}`;
}

export function describeOverlap(run, { agent, records, from }) {
  const both = records
    .map((id) => run.records.get(id))
    .map((record) => {
      if (record.source === agent) return `its own ${record.row.interaction}`;
      return `${run.name(record.source, from)}'s ${record.row.interaction}`;
    });
  return `${run.name(agent, from)} is in ${both.join(" and ")} at once`;
}

/** `[text, "forbidden" or "unknown" or ""]`, for the whole of a run. */
export function overlapCount(run) {
  const marked = run.overlaps.size;
  const all = Math.max(run.allOverlaps ?? 0, marked + run.unmarked);
  const isPart = run.allOverlaps === null && run.partly;
  if (isPart && !all && !run.hasEventsAt(state.time))
    return ["overlaps are not counted", "unknown"];
  const text = [
    all ? count(all, "forbidden overlap") : "no forbidden overlap",
    isPart ? " in what was recorded" : "",
    run.start > 0 ? ` since ${when(run.start)}` : "",
    all > marked ? `, ${count(marked)} marked` : "",
  ];
  return [text.join(""), all ? "forbidden" : ""];
}

const ENDINGS = {
  done: ["finishes", "finish"],
  failed: ["fails at", "fail at"],
  aborted: ["aborts", "abort"],
  interrupted: ["is interrupted in", "are interrupted in"],
  expired: ["gives up waiting to", "give up waiting to"],
  cancelled: ["stops waiting to", "stop waiting to"],
};

/** For each kind of event: its verb for one and for several, what follows, and for one alone. */
const EVENTS = {
  end: (run, { record }) => {
    const other = record.outcome === "interrupted" && interrupterOf(run, record);
    const by = other && !isOffDuty(other.row) ? ` by ${run.name(other.source, record.to)}` : "";
    return [...ENDINGS[record.outcome], record.row.interaction, record.row.interaction + by];
  },
  start: (run, { record, id }) => {
    const lasting = record.resumes === null ? ["starts", "start"] : ["goes on with", "go on with"];
    const verbs = record.to === record.start ? ["does", "do"] : lasting;
    return [...verbs, record.row.interaction, part(run, record, id)];
  },
  wait: (_, { record }) => ["begins", "begin", `to wait to ${awaited(record)}`],
  reserve: (run, { targets }, time) => [
    "reserves",
    "reserve",
    "targets",
    names(run, targets, time),
  ],
  release: (run, { targets }, time) => {
    return ["releases", "release", "what they kept", names(run, targets, time)];
  },
  off: (run, { record, id }) => ["goes", "go", part(run, record, id)],
  on: () => ["comes", "come", "on duty"],
  moment: () => ["goes", "go", "off duty and back at once"],
  birth: () => ["appears", "appear", ""],
  become: (_, { family }) => ["becomes", "become", family.name],
  removal: () => ["is", "are", "removed"],
  due: () => ["is", "are", "due to decide"],
  decision: (run, { decision }) => {
    if (decision.record !== null) return ["goes", "go", "on waiting"];
    const own = behaviours(run, decision);
    return own ? [own, "choose their behaviours", ""] : ["finds", "find", "nothing to do"];
  },
};

function subjectOf(run, { id, record, before }, time) {
  return before ? `${before.name} ${id}` : run.nameIn(record?.row, "source", id, time);
}

const [MOST_NAMED, MOST_FAMILIES] = [3, 3];
const listed = new Intl.ListFormat("en-GB");

/** Such as "Nurse 3, Nurse 4", or of more, "4 Nurse and 2 Porter agents". */
function subjectsOf(run, events, time) {
  const subjects = events.map((event) => subjectOf(run, event, time));
  if (subjects.length <= MOST_NAMED) return subjects.join(", ");
  const families = [...groupBy(subjects, (name) => name.replace(/ \d+$/, ""))];
  if (families.length > MOST_FAMILIES) return count(subjects.length, "agent");
  const counts = families.map(([family, own]) => `${count(own.length)} ${family}`);
  return `${listed.format(counts)}${families.at(-1)[0] === "Agent" ? "s" : " agents"}`;
}

/** Of one event, or of several that are alike. */
function clause(run, events, time) {
  const [first, several] = [events[0], events.length > 1];
  if (first.kind === "process") {
    const whom = first.id === null ? "" : ` for ${run.name(first.id, time)}`;
    const which = several ? ` ${count(events.length)} times` : whom;
    return `A world process runs${which}: ${withIsolatedWords(first.name)}`;
  }
  const [one, many, rest, alone = rest] = EVENTS[first.kind](run, first, time);
  const who = subjectsOf(run, events, time);
  return `${who} ${several ? many : one} ${several ? rest : alone}`.trimEnd();
}

const [TOLD_SINGLY, MOST_CLAUSES] = [4, 6];

/** What happens at exactly this instant, if anything does. */
function happening(run, time) {
  const events = eventsAt(run, time);
  const alike = (event) => event.name ?? `${EVENTS[event.kind](run, event, time).slice(1, 3)}`;
  const groups = [...groupBy(events, events.length > TOLD_SINGLY ? alike : (e) => e).values()];
  const rest = total(groups.slice(MOST_CLAUSES), "length");
  const clauses = groups.slice(0, MOST_CLAUSES).map((group) => clause(run, group, time));
  return [...clauses, ...(rest ? [`and ${count(rest)} more`] : [])].join("; ");
}

function underWay(run, time) {
  const counts = run.countsAt(time);
  const [off, open] = [true, false].map((is) => counts.filter(({ row }) => isOffDuty(row) === is));
  const tally = (kind, words) =>
    [...groupBy(open, ({ row }) => row.interaction)]
      .map(([interaction, rows]) => [interaction, total(rows, kind)])
      .filter(([, n]) => n > 0)
      .sort((a, b) => b[1] - a[1])
      .map(([interaction, n]) => `${count(n)} ${words} ${interaction}`);
  const parts = [...tally("running", "doing"), ...tally("waiting", "waiting to")];
  if (off.length) parts.push(`${count(total(off, "running"))} off duty`);
  const frame = run.frameAt(time);
  if (frame) return `At ${when(frame.at)}: ${parts.join(", ") || "nothing is under way"}`;
  return parts.length ? `Now ${parts.join(", ")}` : "Nothing is under way";
}

/** Why a time has no events, and how to get them. */
export const noEvents = (run) =>
  run.has_events
    ? "For events, zoom in and play on."
    : "A compiled run of this size has no events. For those of a close view, leave out --compiled.";

/** What is told at a stop, or else what is under way. */
function moment(run, time) {
  const [frame, where] = [run.frameAt(time), run.regionAt(time) ? " (in the region)" : ""];
  const events = !state.playing && frame?.at !== time && happening(run, time);
  if (events) return [`${events}${where}.`, true];
  const now = `${underWay(run, time)}${frame ? "" : where}.`;
  if (state.playing || frame) return [now, false];
  if (time === run.to && !state.growing) return [`This is the end. ${now}`, true];
  return time === run.from ? [`This is the start. ${now}`, true] : [now, false];
}

/** One line on what is happening now, and whether that is forbidden. */
export function caption(run) {
  const { time, agent } = state;
  const [text, isStop] = moment(run, time);
  const overlaps = run.overlaps.at(time);
  const overlap =
    overlaps.find((o) => o.agent === agent) ?? overlaps.find((o) => o.from === time) ?? overlaps[0];
  if (!overlap) return [text, false];
  const others = new Set(overlaps.map((o) => o.agent)).size - 1;
  const where = run.regionAt(time) ? " in the region" : "";
  const more = others ? ` The same goes for ${count(others, "other agent")}${where}.` : "";
  const forbidden = `Forbidden: ${describeOverlap(run, overlap)}.${more}`;
  if (!isStop) return [forbidden, true];
  return [overlap.from === time ? `${forbidden} ${text}` : `${text} ${forbidden}`, true];
}
