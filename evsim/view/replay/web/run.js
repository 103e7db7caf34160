// One engine's run, built from the chunks that FORMAT.md describes.

import { Agent } from "evsim/agent.js";
import { isolated } from "evsim/bidi.js";
import { readRecord } from "evsim/format.js";
import { Frames, memberOf } from "evsim/frames.js";
import { Intervals, entry, groupBy, lastAt } from "evsim/lists.js";
import { Series } from "evsim/series.js";
import { Track } from "evsim/track.js";

export const isWaiting = (record, time) => record.start === null || record.start > time;

export const hasWaiters = (row) => row.when_busy === "wait" || row.when_busy === "queue";

/** What a record does to its targets. `single` holds even the target of a parallel row. */
export function targetRole({ kept, row }) {
  if (kept) return "kept";
  return row.holds || row.occupancy === "exclusive" ? "exclusive" : "parallel";
}

// By the memory that they take.
const [KEYS_TO_A_ROW, ROWS_TO_A_PICTURE, BYTES_TO_A_ROW] = [10, 30, 2000];
let revisions = 0;

export class Run {
  start = null;
  from = null; // Later than the start, once the older events have been dropped.
  to = 0;
  revision = ++revisions; // No two states of any two runs share one, so views can cache by it.
  families = [];
  looks = [];
  rows = [];
  agents = new Map();
  presences = new Intervals();
  records = new Intervals();
  queue = new Intervals();
  overlaps = new Intervals();
  decisions = [];
  series = new Series();
  regions = [];
  frames = new Frames();
  unread = [];
  frustums = [];
  shut = [];
  fields = new Map();
  outcomes = new Set();
  unmarked = 0; // Overlaps beyond those that a chunk may hold, and those that have been dropped.
  allOverlaps = null; // Of the whole run, recorded or not, if they are counted.
  partly = false; // Whether only a region has been recorded at some time.
  resolution = 0; // To which its times are rounded.
  #serial = 0;
  #instants = null;

  constructor({ chunks, ...settings }, space) {
    Object.assign(this, settings, { space });
    for (const chunk of chunks) this.add(chunk);
  }

  /** `data` has the columns of the chunk's frames. */
  add(chunk, data) {
    this.start ??= chunk.from;
    this.from ??= chunk.from;
    this.resolution = chunk.resolution ?? 0;
    this.allOverlaps = chunk.all_overlaps ?? null;
    this.partly ||= Boolean(chunk.region);
    this.unmarked += chunk.unmarked;
    for (const family of chunk.families) {
      const [number, name] = [this.families.length, isolated(family.name)];
      this.families.push({ ...family, name, number, met: 0, slots: [], looks: new Set() });
    }
    this.looks.push(...chunk.looks);
    for (const row of chunk.rows) {
      const own = { target: row.targets[0] ?? null, interaction: isolated(row.interaction) };
      this.rows[row.index] = Object.assign(this.rows[row.index] ?? {}, row, own);
    }
    if (!this.regions.length || `${this.regions.at(-1).region}` !== `${chunk.region}`) {
      this.regions.push({ at: chunk.from, region: chunk.region });
    }
    for (const frame of chunk.frames ?? []) this.frames.add(frame, data, this.families);
    // A crowd can glide only toward a frame that has come.
    this.to = Math.max(this.to, this.crowdAt(chunk.to)?.at ?? chunk.to);
    for (const [at, to, read] of chunk.unread ?? []) this.unread.push({ at, to, read });
    this.#addPresences(chunk);
    this.#addStates(chunk);
    if (chunk.tracks) this.#addBodies(chunk);
    this.#addEvents(chunk);
    this.series.add(chunk.series);
    this.#changed();
  }

  agent(id) {
    return entry(this.agents, id, () => new Agent(id, this.space));
  }

  name(id, time) {
    const { owner, label } = this.agents.get(id) ?? {};
    if (owner) return `${isolated(label)} of ${this.name(owner.id, time)}`;
    const family = this.memberAt(id, time)?.family ?? this.agents.get(id)?.familyAt(time);
    return `${family?.name ?? "Agent"} ${id}`;
  }

  /** As a row's "source" or "target". A rate's effect may have changed its family at that time. */
  nameIn(row, side, id, time) {
    const family = this.agents.get(id)?.familyAt(time);
    const wanted = row?.rate && this.families[row[side]];
    if (!family || !wanted || wanted.name === "Agent") return this.name(id, time);
    const fits = [family.number, ...family.parents].includes(row[side]);
    return fits ? this.name(id, time) : `${wanted.name} ${id}`;
  }

  /** Such as "Surgeon + Theatre", or null. */
  targetName(row) {
    return row.targets.map((family) => this.families[family].name).join(" + ") || null;
  }

  regionAt(time) {
    return this.regions[Math.max(0, lastAt(this.regions, time))]?.region ?? null;
  }

  /** Whether any agent's events were recorded then. If not, the region lies outside the space. */
  hasEventsAt(time) {
    return !(this.regionAt(time)?.[2] < 0);
  }

  /** The frame that stands for the whole run then, if not all of it was recorded. */
  frameAt(time) {
    return (this.regionAt(time) && this.frames.at(time)) ?? null;
  }

  /** That frame, if it has the agents. */
  crowdAt(time) {
    const frame = this.frameAt(time);
    return frame?.groups ? frame : null;
  }

  /** An agent that is known only from that frame, or null. */
  memberAt(id, time) {
    const frame = this.crowdAt(time);
    return frame && !this.agents.get(id)?.presenceAt(time) ? memberOf(frame, id) : null;
  }

  /** When an agent's fields on show were read: null if they are up to date, NaN if never. */
  readingOf({ born, removed }, time) {
    const gap = this.unread[lastAt(this.unread, time)];
    if (!(time < gap?.to)) return null;
    if (born < gap.at) return gap.read;
    return removed <= gap.to ? NaN : gap.to;
  }

  /** `{row, running, waiting}` for each row that has any. */
  countsAt(time) {
    const counted = this.frameAt(time)?.counts.map(([running, waiting], index) => {
      return { row: this.rows[index], running, waiting };
    });
    if (counted) return counted.filter(({ running, waiting }) => running + waiting > 0);
    const open = this.records.at(time).filter((record) => !record.kept);
    return [...groupBy(open, (record) => record.row)].map(([row, records]) => {
      const waiting = records.filter((record) => isWaiting(record, time)).length;
      return { row, running: records.length - waiting, waiting };
    });
  }

  /** The numbers of the doors that are shut. */
  shutAt(time) {
    return this.shut[lastAt(this.shut, time)]?.doors ?? [];
  }

  /** The rows that somebody has at that time. */
  rowsAt(time) {
    const covers = ([since, until]) => since <= time && time < (until ?? Infinity);
    return this.rows.filter((row) => row.spans.some(covers));
  }

  /** The decision that opened a record. */
  decisionOf(record) {
    const { decisions } = this.agent(record.source);
    for (let i = lastAt(decisions, record.from); decisions[i]?.at === record.from; i--) {
      if (decisions[i].record === record.id) return decisions[i];
    }
    return null;
  }

  /** Every time at which something happens, in order. */
  get instants() {
    if (!this.#instants) {
      const times = new Set([...this.decisions, ...this.frames.all].map(({ at }) => at));
      for (const { from, start, to } of this.records.all)
        times
          .add(from)
          .add(start ?? from)
          .add(to);
      for (const { to, fires } of this.queue.all) if (to === fires) times.add(to);
      if (!this.partly) for (const { from, to } of this.presences.all) times.add(from).add(to);
      this.#instants = Float64Array.from(times)
        .filter((t) => t >= this.from && t <= this.to)
        .sort();
    }
    return this.#instants;
  }

  /** How much it remembers. */
  get size() {
    let rows = this.records.size + this.decisions.length + this.queue.size + this.presences.size;
    for (const { track } of this.agents.values()) rows += (track?.size ?? 0) / KEYS_TO_A_ROW;
    for (const pictures of this.#fieldPictures()) rows += ROWS_TO_A_PICTURE * pictures.length;
    return rows + this.series.countAfter(this.from) + this.frames.bytes / BYTES_TO_A_ROW;
  }

  dropBefore(time) {
    this.from = time;
    const marked = this.overlaps.size;
    for (const table of [this.presences, this.records, this.queue, this.overlaps])
      table.dropBefore(time);
    this.unmarked += marked - this.overlaps.size;
    this.series.thinBefore(time);
    const pictures = this.#fieldPictures();
    const lists = [this.decisions, this.regions, this.shut, ...pictures];
    for (const list of [...lists, this.frames.all, this.unread]) {
      list.splice(0, lastAt(list, time));
    }
    for (const agent of this.agents.values()) {
      agent.dropBefore(time);
      if (!agent.presences.length && !agent.records.length) this.agents.delete(agent.id);
    }
    this.#changed();
  }

  #changed() {
    this.revision = ++revisions;
    this.#instants = null;
  }

  #addPresences(chunk) {
    const [comings, goings] = [chunk.agents, chunk.gone].map((rows) => groupBy(rows, ([id]) => id));
    const added = [];
    for (const id of new Set([...comings.keys(), ...goings.keys()])) {
      const agent = this.agent(id);
      const [come, go] = [comings.get(id) ?? [], goings.get(id) ?? []];
      while (come.length || go.length) {
        const open = agent.presences.at(-1)?.to === Infinity ? agent.presences.at(-1) : null;
        const [comes, goes] = [come[0]?.[2] ?? Infinity, go[0]?.[1] ?? Infinity];
        if (open) this.presences.put(open.id, { to: Math.min(comes, goes) });
        if (goes < comes) {
          if (go.shift()[2]) agent.removed = goes;
        } else {
          const family = this.families[come.shift()[1]];
          agent.family = family;
          const presence = { id: this.#serial++, agent, family, from: comes, to: Infinity };
          family.met++;
          agent.born ??= comes;
          agent.presences.push(this.presences.put(presence.id, presence));
          added.push(presence);
        }
      }
    }
    if (this.space) return;
    // With no space, each takes the first place of its family that is empty, and keeps it.
    for (const presence of added.sort((a, b) => a.from - b.from || a.agent.id - b.agent.id)) {
      const { slots } = presence.family;
      const crowded = slots.length > 500 && presence.from === slots.at(-1).from;
      const empty = crowded ? -1 : slots.findIndex((other) => other.to <= presence.from);
      presence.slot = empty < 0 ? slots.length : empty;
      slots[presence.slot] = presence;
    }
  }

  #addStates(chunk) {
    for (const [id, label, owner] of chunk.parts ?? []) {
      const part = Object.assign(this.agent(id), { label, owner: this.agent(owner) });
      if (!part.owner.parts.includes(part)) part.owner.parts.push(part);
    }
    for (const [id, ...move] of chunk.moves) this.agent(id).addMove(...move);
    for (const [id, at, field, value] of chunk.changes) {
      this.agent(id).changes.push({ at, field, value });
    }
    for (const [id, at, look] of chunk.look_changes) {
      this.agent(id).lookChanges.push({ at, look });
      this.agent(id).familyAt(at)?.looks.add(look);
    }
    for (const [id, , at] of chunk.agents) {
      const presence = this.agent(id).presenceAt(at);
      presence?.family.looks.add(presence.agent.lookAt(at, presence));
    }
  }

  /** A list for each floor of each field. */
  #fieldPictures() {
    return [...this.fields.values()].flatMap((field) => [...field.floors.values()]);
  }

  #addBodies({ bodies, tracks, frustums, sights, shut, fields }) {
    for (const [id, radius, length, width, height, flies] of bodies) {
      const reach = radius + Math.max(length, width) / 2;
      this.agent(id).body = { radius, length, width, height, flies, reach };
    }
    const cursor = { at: 0, time: 0, pose: [0, 0, 0, 0] };
    tracks.ids.forEach((id, i) => {
      const agent = this.agent(id);
      agent.track ??= new Track(10 ** tracks.decimals);
      agent.track.read(tracks, cursor, tracks.counts[i]);
    });
    for (const parts of frustums) this.frustums.push(parts);
    for (const [id, at, frustum, eye] of sights)
      this.agent(id).sights.push({ at, parts: this.frustums[frustum], eye });
    for (const [at, doors] of shut) this.shut.push({ at, doors });
    for (const [id, at, z, cell, columns, top, levels] of fields) {
      const field = entry(this.fields, id, () => ({ floors: new Map(), peak: 0 }));
      entry(field.floors, z, () => []).push({ at, z, cell, columns, top, levels });
      field.peak = Math.max(field.peak, top);
    }
  }

  #addEvents(chunk) {
    for (const values of chunk.records) {
      const { row, decided, end, reserved, ...fields } = readRecord(values);
      const before = this.records.get(fields.id);
      const known = before ? participants(before) : [];
      const record = this.records.put(fields.id, {
        ...fields,
        row: this.rows[row],
        reserved: reserved.map(([id, from, to]) => ({ id, from, to: to ?? Infinity })),
        from: decided,
        to: end ?? Infinity,
      });
      for (const other of participants(record)) {
        if (!known.includes(other)) this.agent(other).records.push(record);
      }
      this.outcomes.add(record.outcome);
    }
    for (const [agent, at, action, record, candidates] of chunk.decisions) {
      const decision = { order: this.#serial++, agent, at, action, record, candidates };
      this.decisions.push(decision);
      this.agent(agent).decisions.push(decision);
      // What comes up at a rate is explained for its target too.
      const [row, target] = candidates[0] ?? [];
      if (this.rows[row]?.rate && target !== null) this.agent(target).decisions.push(decision);
    }
    for (const [at, total, ids, waits] of chunk.candidates ?? []) {
      const candidates = { at, total, ids };
      for (const wait of waits.map((id) => this.records.get(id))) {
        wait.candidates ??= [];
        wait.candidates.push(candidates);
      }
    }
    for (const [id, agent, name, from, due, to] of chunk.queue) {
      // It fires when it goes, unless a later row says that it was cancelled before it was due.
      const fires = this.queue.get(id)?.fires ?? Math.max(to, due);
      this.queue.put(id, { id, agent, name, from, due, fires, to });
    }
    for (const [agent, from, end, first, second] of chunk.overlaps) {
      const overlap = { id: agent, agent, from, to: end ?? Infinity, records: [first, second] };
      this.overlaps.put(`${agent} ${first} ${second}`, overlap);
    }
  }
}

export const participants = ({ source, targets, newborns, reserved }) => [
  ...new Set([source, ...targets, ...newborns, ...reserved.map(({ id }) => id)]),
];

/** The agents that a waiter holds at that time. */
export const reservedAt = (record, time) =>
  record.reserved.filter(({ from, to }) => from <= time && time < to).map(({ id }) => id);
