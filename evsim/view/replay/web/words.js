// Numbers, records and moments in plain words.

import { REASONS } from "evsim/format.js";
import { clamp, groupBy, total } from "evsim/lists.js";
import { aheadOf, isOffDuty, returnOf, unstaffed } from "evsim/queues.js";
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
  if (typeof value !== "number") return value == null ? "–" : String(value);
  return Math.abs(value) >= 10 ** digits
    ? count(Math.round(value))
    : String(Number(value.toPrecision(digits)));
}

export function names(run, ids, time, row = null, side = "target") {
  const more = ids.length > 3 ? ` and ${ids.length - 3} more` : "";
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
  const order = schedule === "random" ? "" : `; schedule ${schedule}`;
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
const ordinal = (n) => count(n) + ({ one: "st", two: "nd", few: "rd" }[ordinals.select(n)] ?? "th");
const until = (time) => (time === null || time === Infinity ? "" : ` until ${when(time)}`);

/** A waiter's place, what it has reserved, and the families that have nobody on duty. */
function inQueue(run, record, time) {
  const reserved = reservedAt(record, time);
  const parts = reserved.length ? [`it has reserved ${names(run, reserved, time)}`] : [];
  // With a region, the page knows only some of the waiters and some of the staff. A compiled
  // run does not tell how urgent they are.
  if (run.regionAt(time) || run.compiled) return parts.map((text) => `; ${text}`).join("");
  const [ahead, urgent] = aheadOf(run, record, time);
  const behind = urgent ? `, behind ${count(urgent)} more urgent` : "";
  const triage = record.row.triage ? ", before triage" : "";
  parts.unshift(`${ordinal(ahead + 1)} in the queue${behind}${triage}`);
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
  if (time < agent.born) return `${name} first appears at ${when(agent.born)}.`;
  if (!agent.presenceAt(time)) return `${name} is outside the recorded region.`;
  const now = agent.records.filter((record) => record.from <= time && time < record.to);
  const phrases = now.flatMap((record) => {
    if (record.kept)
      return id === record.source
        ? `keeping ${names(run, record.targets, time)}`
        : part(run, record, id);
    if (isOffDuty(record.row)) return part(run, record, id) + until(returnOf(run, record));
    if (isWaiting(record, time)) {
      if (reservedAt(record, time).includes(id)) return `reserved for ${part(run, record, id)}`;
      if (id !== record.source) return [];
      const place = record.row.when_busy === "queue" ? inQueue(run, record, time) : "";
      return `waiting to ${awaited(record)} since ${when(record.from)}${place}`;
    }
    if (![record.source, ...record.targets, ...record.newborns].includes(id)) return [];
    let role = targetRole(record) === "parallel" ? "a parallel target of" : "the target of";
    if (!record.targets.includes(id)) role = "a newborn of";
    return `${id === record.source ? "doing" : role} ${part(run, record, id)}${until(record.due)}`;
  });
  for (const { label, id: own, records } of agent.parts) {
    for (const { source, row, from, to, due } of records) {
      if (source === own && from <= time && time < to)
        phrases.push(`doing ${row.interaction} (${label}) until ${when(due)}`);
    }
  }
  const more = phrases.length > 3 ? `, and ${phrases.length - 3} more` : "";
  return `${name} is ${phrases.slice(0, 3).join(", and ") || "free"}${more}.`;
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

const ENDINGS = {
  done: "finishes",
  failed: "fails at",
  aborted: "aborts",
  interrupted: "is interrupted in",
  expired: "gives up waiting to",
  cancelled: "stops waiting to",
};

/** What happens at exactly this instant, if anything does. */
function eventsAt(run, time) {
  const [ends, duty, starts, waits] = [[], [], [], []];
  for (const record of run.records.touching(time, time)) {
    if (record.kept) continue;
    const source = run.nameIn(record.row, "source", record.source, time);
    const what = () => part(run, record, record.source);
    const begins = record.resumes === null ? "starts" : "goes on with";
    if (isOffDuty(record.row)) {
      if (record.from === time && record.to > time) duty.push(`${source} goes ${what()}`);
      else if (record.from < time && returnOf(run, record) === time)
        duty.push(`${source} comes on duty`);
    } else if (record.start === time)
      starts.push(`${source} ${record.to === time ? "does" : begins} ${what()}`);
    else if (record.to === time)
      ends.push(`${source} ${ENDINGS[record.outcome]} ${record.row.interaction}`);
    else if (record.from === time) waits.push(`${source} begins to wait to ${awaited(record)}`);
  }
  const all = [...ends, ...duty, ...starts, ...waits];
  if (all.length <= 3) return all.join("; ");
  const waiting = waits.length ? `, and ${count(waits.length)} begin to wait` : "";
  const shift = duty.length ? `; ${count(duty.length)} went on or off duty` : "";
  return `At this instant, ${count(ends.length, "interaction")} ended and ${count(starts.length)} started${waiting}${shift}`;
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

/** One line on what is happening now, and whether that is forbidden. */
export function caption(run) {
  const { time, agent, playing } = state;
  const overlaps = run.overlaps.at(time);
  const overlap = overlaps.find((o) => o.agent === agent) ?? overlaps[0];
  if (!overlap) {
    const whole = run.frameAt(time);
    const text = (!playing && !whole && eventsAt(run, time)) || underWay(run, time);
    return [`${text}${run.regionAt(time) && !whole ? " (in the region)" : ""}.`, false];
  }
  const others = new Set(overlaps.map((o) => o.agent)).size - 1;
  const more = others ? ` The same goes for ${count(others, "other agent")}.` : "";
  return [`Forbidden: ${describeOverlap(run, overlap)}.${more}`, true];
}
