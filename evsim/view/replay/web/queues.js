// The order of waiters, what they wait for, and the spells that agents spend off duty.

import { lastAt } from "evsim/lists.js";
import { hasWaiters, isWaiting, reservedAt, targetRole } from "evsim/run.js";

export const isOffDuty = (row) => row.occupancy === "off duty";

/** For sorting: the most urgent first, and of equals the one that decided first. */
export const inQueueOrder = (a, b) => b.urgency - a.urgency || a.place - b.place;

/** The spell off duty that an agent is in, if any. */
export const spellAt = (agent, time) =>
  agent.records.findLast(({ row, from, to }) => isOffDuty(row) && from <= time && time < to);

/** The wait that an agent is in, if any. */
export const waitAt = (agent, time) =>
  agent?.records.findLast(
    (r) => r.source === agent.id && r.from <= time && time < r.to && isWaiting(r, time),
  );

/** `{total, ids}` for a waiter of a WAIT row. Only a plain run tells them. */
const candidatesAt = ({ candidates }, time) => candidates?.[lastAt(candidates, time)];

const isKindOf = (run, number, base) =>
  number === base || run.families[number].parents.includes(base);

function isMember(run, id, family, time) {
  const own = run.agents.get(id)?.familyAt(time);
  return (
    Boolean(own) && (isKindOf(run, own.number, family) || run.families[family].name === "Agent")
  );
}

/** The families of which a waiter could use another member. */
function lacking(run, record, time) {
  const { targets, most } = record.row;
  const has = reservedAt(record, time);
  return [...new Set(targets)].filter((family) => {
    const room = targets.length > 1 ? targets.filter((other) => other === family).length : most;
    return has.filter((id) => isMember(run, id, family, time)).length < room;
  });
}

/** Whether the page has all the waiters, with their urgency and what they want. */
export function isOrderKnown(run, time) {
  if (run.trace_only || run.regionAt(time)) return false;
  if (!run.compiled) return true;
  const isPlain = ({ row, urgency }) => urgency !== null && row.most === 1 && !row.reach;
  return run.records.at(time).every((r) => !hasWaiters(r.row) || !isWaiting(r, time) || isPlain(r));
}

/** The waiters ahead of it, in order. With several families, those for the one that has most. */
export function aheadOf(run, record, time) {
  const earlier = run.records
    .at(time)
    .filter((other) => isWaiting(other, time) && inQueueOrder(other, record) < 0)
    .sort(inQueueOrder);
  if (run.trace_only) return earlier.filter(({ row }) => row === record.row);
  const own = candidatesAt(record, time);
  if (own?.total && own.total === own.ids.length)
    return earlier.filter((other) => own.ids.some((id) => wants(run, other, id, time)));
  const present = new Set(run.presences.at(time).map(({ family }) => family.number));
  const overlap = (a, b) =>
    [a, b, ...present].some((kind) => isKindOf(run, kind, a) && isKindOf(run, kind, b));
  const groups = lacking(run, record, time).map((family) =>
    earlier.filter((other) => lacking(run, other, time).some((f) => overlap(f, family))),
  );
  return groups.sort((a, b) => b.length - a.length)[0] ?? [];
}

function wants(run, wait, id, time) {
  const known = candidatesAt(wait, time);
  if (known && known.total === known.ids.length) return known.ids.includes(id);
  return lacking(run, wait, time).some((family) => isMember(run, id, family, time));
}

/** The more urgent ones that come after that time, and start before it on the same family. */
export function overtakers(run, { row, urgency, start }, time) {
  const competes = (other) => other.row.targets.some((family) => row.targets.includes(family));
  return run.records
    .touching(time, start ?? time)
    .filter((other) => other.from > time && other.start !== null && other.start < start)
    .filter((other) => other.resumes === null && other.urgency > urgency && competes(other));
}

/** `{family, ids, total}` for each family that it waits for. `ids` may be only some of them. */
export function targetsOf(run, record, time) {
  const { row, source } = record;
  const own = candidatesAt(record, time);
  if (own) return [{ ...own, family: run.targetName(row) }];
  const group = (family, ids) => ({ family, ids, total: ids.length });
  if (run.trace_only) {
    const running = run.records.at(time).filter((r) => r.row === row && !isWaiting(r, time));
    return [group("", [...new Set(running.flatMap(({ targets }) => targets))])];
  }
  const present = run.presences.at(time).map(({ agent }) => agent.id);
  const [lacks, has] = [lacking(run, record, time), reservedAt(record, time)];
  return [...new Set(row.targets)].map((family) => {
    const members = lacks.includes(family) ? present : has;
    const ids = members.filter((id) => id !== source && isMember(run, id, family, time));
    return group(run.families[family].name, ids);
  });
}

/** When what holds an agent ends: null if nothing does, and Infinity if that is not known. */
export function freeAt(run, id, time) {
  const ends = (run.agents.get(id)?.records ?? []).flatMap((record) => {
    if (!(record.from <= time && time < record.to)) return [];
    if (isOffDuty(record.row)) return returnOf(run, record);
    const end = record.to < Infinity ? record.to : (record.due ?? Infinity);
    if (record.source === id) return record.kept ? [] : end;
    if (isWaiting(record, time)) return reservedAt(record, time).includes(id) ? end : [];
    const isTarget = record.targets.includes(id) && targetRole(record) !== "parallel";
    return isTarget || record.newborns.includes(id) ? end : [];
  });
  return ends.length ? Math.max(...ends) : null;
}

/** What cut it short: a spell off duty of one of its agents, or a record that took one. */
export function interrupterOf(run, record) {
  const [involved, time] = [[record.source, ...record.targets], record.to];
  const begun = involved
    .flatMap((id) => run.agents.get(id)?.records ?? [])
    .filter((other) => other.start === time && other !== record && other.resumes !== record.id);
  const interrupts = ({ row }) => row.preempts || row.when_busy === "interrupt";
  return begun.find(({ row }) => isOffDuty(row)) ?? begun.find(interrupts);
}

/** Each family that a waiter lacks and that has nobody on duty, with its members' spells. */
export function unstaffed(run, record, time) {
  const present = run.presences.at(time).map(({ agent }) => agent);
  return lacking(run, record, time)
    .map((family) => ({
      family: run.families[family],
      spells: present
        .filter(({ id }) => id !== record.source && isMember(run, id, family, time))
        .map((agent) => spellAt(agent, time)),
    }))
    .filter(({ spells }) => spells.length && spells.every(Boolean));
}

/** When it is on duty again. One spell may follow another at once, for another reason. */
export function returnOf(run, spell) {
  let last = spell;
  for (let next = spell; next; next = spellAt(run.agent(spell.source), last.to)) last = next;
  return last.to < run.agent(spell.source).removed ? last.to : Infinity;
}
