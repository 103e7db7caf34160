// One agent's past. A presence is a stretch of time in which it is on show, in one family.

import { lastAt } from "evsim/lists.js";

/** The shortest way from one coordinate to another, on an axis that wraps at `side` or not. */
export function offset(from, to, side, wraps) {
  const way = to - from;
  return wraps ? way - side * Math.round(way / side) : way;
}

export class Agent {
  family = null; // The latest, which names it while it is not on show.
  born = null;
  removed = Infinity;
  owner = null; // With a `label`, if it is another agent's resource.
  parts = [];
  body = null; // Its bounds, if it is a body. Then it has a track, and no moves.
  track = null;
  sights = [];
  presences = [];
  moves = [];
  changes = [];
  lookChanges = [];
  records = [];
  decisions = [];

  constructor(id, space) {
    this.id = id;
    this.space = space;
  }

  presenceAt(time) {
    const presence = this.presences[lastAt(this.presences, time, (s) => s.from)];
    return presence && time < presence.to ? presence : null;
  }

  familyAt(time) {
    return this.presences[lastAt(this.presences, time, (s) => s.from)]?.family ?? this.family;
  }

  /** The number of its look. */
  lookAt(time, presence) {
    const latest = this.lookChanges[lastAt(this.lookChanges, time)];
    return latest && latest.at >= presence.from ? latest.look : presence.family.look;
  }

  fieldsAt(time, presence) {
    const fields = new Map(Object.entries(presence.family.defaults));
    for (const { at, field, value } of this.changes) {
      if (at > time) break;
      if (at >= presence.from) fields.set(field, value);
    }
    return fields;
  }

  /** `[field, before, after]` for each that changes at exactly that time. */
  changesAt(time) {
    const presence = this.presenceAt(time);
    if (!presence || presence.from === time) return [];
    const before = this.fieldsAt(time * (1 - Number.EPSILON), presence);
    return [...this.fieldsAt(time, presence)]
      .filter(([field, value]) => before.get(field) !== value)
      .map(([field, value]) => [field, before.get(field), value]);
  }

  addMove(at, to, x, y, heading) {
    const before = (to > at && this.poseAt(at)) || { x, y };
    // A move may take over from ones that were to begin later.
    this.moves.length = lastAt(this.moves, at) + 1;
    this.moves.push({ at, to, x, y, heading, x0: before.x, y0: before.y });
  }

  /** `{x, y, heading}`, or undefined if it has no place. */
  poseAt(time) {
    if (this.owner) return this.owner.poseAt(time);
    if (this.track) return this.track.poseAt(time);
    const move = this.moves[lastAt(this.moves, time)];
    if (!move || time >= move.to) return move;
    const { width, height, wraps } = this.space;
    const share = (time - move.at) / (move.to - move.at);
    const along = (from, to, side) => {
      const place = from + share * offset(from, to, side, wraps);
      return wraps ? (place + side) % side : place;
    };
    const [x, y] = [along(move.x0, move.x, width), along(move.y0, move.y, height)];
    return { x, y, heading: move.heading };
  }

  /** `{parts, eye}` if it has a frustum. */
  sightAt(time) {
    const sight = this.sights[lastAt(this.sights, time)];
    return sight?.parts ? sight : null;
  }

  /** Forget all that is not needed from `time` on. */
  dropBefore(time) {
    this.track?.dropBefore(time);
    for (const list of [this.moves, this.lookChanges, this.sights])
      list.splice(0, lastAt(list, time));
    const old = this.changes.splice(0, lastAt(this.changes, time) + 1);
    const latest = new Map(old.map((change) => [change.field, change]));
    this.changes.unshift(...old.filter((change) => latest.get(change.field) === change));
    this.presences = this.presences.filter((presence) => presence.to >= time);
    this.records = this.records.filter((record) => record.to >= time);
    this.decisions.splice(0, lastAt(this.decisions, time));
  }
}
