// The order of waiters, and the spells that agents spend off duty.

import { isWaiting, reservedAt } from "evsim/run.js";

export const isOffDuty = (row) => row.occupancy === "off duty";

/** For sorting: the most urgent first, and of equals the one that decided first. */
export const inQueueOrder = (a, b) => b.urgency - a.urgency || a.place - b.place;

/** The spell off duty that an agent is in, if any. */
export const spellAt = (agent, time) =>
  agent.records.findLast(({ row, from, to }) => isOffDuty(row) && from <= time && time < to);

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

/** How many wait ahead of it, and how many of those are more urgent, for the family with most. */
export function aheadOf(run, record, time) {
  const earlier = run.records
    .at(time)
    .filter((other) => isWaiting(other, time) && inQueueOrder(other, record) < 0);
  const present = new Set(run.presences.at(time).map(({ family }) => family.number));
  const overlap = (a, b) =>
    [a, b, ...present].some((kind) => isKindOf(run, kind, a) && isKindOf(run, kind, b));
  const wants = (other, family) => lacking(run, other, time).some((f) => overlap(f, family));
  const places = lacking(run, record, time).map((family) => {
    const ahead = earlier.filter((other) => wants(other, family));
    return [ahead.length, ahead.filter((other) => other.urgency > record.urgency).length];
  });
  return places.sort((a, b) => b[0] - a[0] || b[1] - a[1])[0] ?? [0, 0];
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
