// What happens at one instant.

import { groupBy, lastAt } from "evsim/lists.js";
import { isOffDuty, returnOf } from "evsim/queues.js";

/** In the order in which they are told. */
const KINDS = "end release off on birth start wait reserve become removal".split(" ");

/** Each is `{kind, id, …}`. Those that change no record or agent are told only if they are all. */
export function eventsAt(run, time) {
  // Where the recording begins or changes, agents come on show that have long been there.
  const isWhole = !run.regionAt(time) && !run.regions.some(({ at }) => at === time);
  const records = run.records.touching(time, time);
  const events = records.flatMap((record) => ofRecord(run, record, time, isWhole));
  const released = records.filter(({ kept, from, to }) => kept && from < time && to === time);
  for (const [id, holds] of groupBy(released, ({ source }) => source))
    events.push({ kind: "release", id, targets: holds.flatMap(({ targets }) => targets) });
  for (const presence of run.presences.touching(time, time)) {
    const { agent, family, from, to } = presence;
    const { id, owner, presences } = agent;
    if (owner) continue;
    if (to === time && agent.removed === time && presence === presences.at(-1))
      events.push({ kind: "removal", id });
    if (from !== time) continue;
    const before = presences[presences.indexOf(presence) - 1];
    if (before?.to === time && before.family !== family)
      events.push({ kind: "become", id, before: before.family, family });
    else if (isWhole && !before && !run.trace_only) events.push({ kind: "birth", id });
  }
  events.sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));
  return events.length ? events : minorEvents(run, records, time);
}

function ofRecord(run, record, time, isWhole) {
  const { source: id, from, start, to } = record;
  const as = (kind, more) => ({ kind, id, record, ...more });
  if (record.kept) return [];
  if (isOffDuty(record.row)) {
    if (from === time && to > time) return [as("off")];
    return from < time && returnOf(run, record) === time ? [as("on")] : [];
  }
  if (to === time && !(start === time && record.outcome === "done")) return [as("end")];
  if (start === time) return [as("start")];
  if (from === time) return [as("wait")];
  const targets = record.reserved.filter((held) => held.from === time).map((held) => held.id);
  return isWhole && targets.length ? [as("reserve", { targets })] : [];
}

function minorEvents(run, records, time) {
  const due = run.queue.touching(time, time).filter(({ to, fires }) => to === time && fires === to);
  const timers = due.filter(({ name }) => name !== null);
  const events = timers.map(({ agent, name }) => ({ kind: "process", id: agent, name }));
  for (const decision of decisionsAt(run, time))
    events.push({ kind: "decision", id: decision.agent, decision });
  for (const { row, source, from, to } of records) {
    if (isOffDuty(row) && from === to) events.push({ kind: "moment", id: source });
  }
  return events.length ? events : due.map(({ agent }) => ({ kind: "due", id: agent }));
}

/** In the order in which they were taken. */
export function decisionsAt({ decisions }, time) {
  const last = lastAt(decisions, time);
  let first = last + 1;
  while (decisions[first - 1]?.at === time) first--;
  return decisions.slice(first, last + 1);
}
