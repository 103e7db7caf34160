// Which lanes the ledger has in its window, and where each bar lies in them.

import { clamp, entry, groupBy } from "evsim/lists.js";
import { isOffDuty } from "evsim/queues.js";
import { participants, targetRole } from "evsim/run.js";
import { chosenRun, state } from "evsim/state.js";

const [HEADING, MARGIN] = [19, 2];
export const STRIP = 4; // The height of the strip that shows an agent's look.

/** Calls `add(agent, role, from, to, last)` for each bar. The `last` shows the outcome. */
function barsOf(run, record, add) {
  const { source, from, start, to } = record;
  if (isOffDuty(record.row)) return add(source, "off", from, to, false);
  if (!record.kept && start !== from) add(source, "waiting", from, start ?? to, start === null);
  for (const held of record.reserved) add(held.id, "reserved", held.from, held.to, false);
  if (start === null) return;
  if (!record.kept) add(source, "source", start, to, true);
  for (const id of record.targets) add(id, targetRole(record), start, to, true);
  for (const id of record.newborns)
    add(id, "exclusive", Math.max(start, run.agent(id).born), to, true);
}

/** Put bars that overlap on separate tracks, thinner when they are many. Returns the height. */
function stack(bars, top, most, tallest) {
  const ends = [];
  for (const bar of bars.sort((a, b) => a.from - b.from)) {
    const free = bar.to === bar.from ? 0 : ends.findIndex((end) => end <= bar.from);
    bar.track = free < 0 ? ends.length : free;
    ends[bar.track] = Math.max(bar.to, ends[bar.track] ?? 0);
  }
  const height = Math.max(2, Math.min(tallest, Math.floor(most / ends.length)));
  for (const bar of bars) Object.assign(bar, { top: top + bar.track * height, height: height - 1 });
  return ends.length * height;
}

const FEW = 5;
const meanCounts = new WeakMap();

/** The mean number of agents of each family. */
function meanCountsOf(run) {
  if (meanCounts.get(run)?.revision !== run.revision) {
    const means = new Map();
    for (const { family, from, to } of run.presences.all) {
      const share = (Math.min(to, run.to) - Math.max(from, run.from)) / (run.to - run.from || 1);
      means.set(family.name, (means.get(family.name) ?? 0) + share);
    }
    meanCounts.set(run, { revision: run.revision, means });
  }
  return meanCounts.get(run).means;
}

/** Small families first, as they are usually what the others compete for; the ground last. */
function rank(run, family) {
  const ground = [...family.looks].some((look) => run.looks[look].shape === "cell");
  if (!family.met) return Infinity; // It names those who change family.
  if (family.met <= FEW) return 0; // So that their order is steady while a live run grows.
  return (meanCountsOf(state.runs.at(-1)).get(family.name) ?? 0) + (ground ? 1e9 : 0);
}

const changesFamily = ({ presences }) => presences.some((p) => p.family !== presences[0].family);

/** The family that names a lane. For an agent that changes family, it is one that it never leaves. */
function kindOf(run, agent, time) {
  if (!changesFamily(agent)) return agent.familyAt(time);
  const lineage = ({ family }) => [family.number, ...family.parents];
  const lasts = (number) => agent.presences.every((each) => lineage(each).includes(number));
  return run.families[lineage(agent.presences[0]).find(lasts)] ?? agent.familyAt(time);
}

/** `{from, to, look}` for each stretch of the window in which an agent is on show with one look. */
export function looksInWindow(run, agent) {
  const { from, span } = state.window;
  return agent.presences.flatMap((presence) => {
    const [begins, ends] = [Math.max(presence.from, from), Math.min(presence.to, from + span)];
    if (begins >= ends) return [];
    const changes = agent.lookChanges.filter(({ at }) => begins < at && at < ends);
    return [begins, ...changes.map(({ at }) => at)].map((at, i) => ({
      from: at,
      to: changes[i]?.at ?? ends,
      look: run.looks[agent.lookAt(at, presence)],
    }));
  });
}

/** Whether its lane has a strip that shows its look. */
export const changesLook = (agent) =>
  changesFamily(agent) || agent.lookChanges.some(({ at }) => at > agent.presences[0]?.from);

/** `{lanes, height}`. A lane is a family's heading or an agent's bars. */
export function layOutLanes(run, folded, room) {
  const crowd = [...meanCountsOf(run).values()].reduce((sum, mean) => sum + mean, 1);
  const track = clamp(Math.floor(room / (2.2 * crowd)), 18, 28);
  const { filter, window } = state;
  const [from, to] = [window.from, window.from + window.span];
  const selected = run === chosenRun() ? state.agent : null;
  const overlaps = groupBy(
    run.overlaps.touching(from, to).filter((o) => o.to > from),
    (o) => o.agent,
  );
  const bars = new Map();
  const partners = new Set([state.agent]);
  for (const record of run.records.touching(from, to)) {
    if (filter.interaction && record.row.interaction !== filter.interaction) continue;
    if (filter.lanes === "partners" && participants(record).includes(state.agent)) {
      for (const id of participants(record)) partners.add(id);
    }
    barsOf(run, record, (id, role, begins, ends, last) => {
      if (begins > to || (ends <= from && begins < from)) return;
      entry(bars, id).push({ record, role, from: begins, to: Math.min(ends, run.to), last });
    });
  }
  const ids = new Set(bars.keys());
  if (filter.lanes === "all" || filter.ids) {
    for (const presence of run.presences.touching(from, to)) ids.add(presence.agent.id);
  }
  const whole = (id) => run.agent(id).owner ?? run.agent(id);
  const inFilter = (id) => filter.ids.some(([low, high]) => low <= id && id <= high);
  const isChosen = (family) => family?.name === filter.family;
  const inFamily = (agent) =>
    isChosen(agent.familyAt(to)) ||
    agent.presences.some((each) => each.from <= to && each.to > from && isChosen(each.family));
  const wanted = (id) =>
    (filter.lanes !== "partners" || partners.has(id) || whole(id).id === state.agent) &&
    (filter.lanes !== "overlaps" || overlaps.has(id)) &&
    (!filter.ids || [id, whole(id).id].some(inFilter));
  const shown = [...ids].filter(wanted);
  if (run.agents.has(selected) && !shown.includes(selected)) shown.push(selected);

  const groups = [
    // Resources lie under their owner.
    ...groupBy(
      shown
        .filter((id) => !filter.family || inFamily(whole(id)))
        .sort((a, b) => whole(a).id - whole(b).id || a - b),
      (id) => kindOf(run, whole(id), to),
    ),
  ]
    .filter(([family]) => family)
    .map(([family, members]) => ({ family, members, rank: rank(run, family) }))
    .sort((a, b) => a.rank - b.rank || a.family.number - b.family.number);
  const lanes = [];
  let top = 0;
  const add = (lane, height) => {
    lanes.push({ ...lane, top, height });
    top += height;
  };
  for (const { family, members } of groups) {
    // One agent needs no heading: its lane bears the family's name.
    const size = new Set(members.map(whole)).size;
    if (members.length > 1)
      add({ family, members: size, folded: folded.has(family), id: null }, HEADING);
    for (const id of folded.has(family) && members.length > 1 ? [] : members) {
      const own = bars.get(id) ?? [];
      const held = stack(
        own.filter((bar) => bar.role !== "parallel"),
        MARGIN,
        6 * track,
        track,
      );
      const shared = stack(
        own.filter((bar) => bar.role === "parallel"),
        MARGIN + held,
        3 * (track - 4),
        track - 4,
      );
      const strip = changesLook(run.agent(id));
      const height = Math.max(track, held + shared) + 2 * MARGIN - 1 + strip * STRIP;
      const [alone, crossed] = [members.length === 1, overlaps.get(id) ?? []];
      add({ family, id, bars: own, held, overlaps: crossed, strip, alone }, height);
    }
  }
  return { lanes, height: top };
}
