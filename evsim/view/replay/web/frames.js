// Frames: a whole live run at each sample, as columns. FORMAT.md describes them.

import { lastAt, total } from "evsim/lists.js";

const ARRAYS = {
  uint8: Uint8Array,
  int16: Int16Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** A reply's JSON, and the bytes of its columns. */
export function unpackReply(buffer) {
  const zero = new Uint8Array(buffer).indexOf(0);
  const end = zero < 0 ? buffer.byteLength : zero;
  const reply = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 0, end)));
  return [reply, new Uint8Array(buffer).subarray(end + 8 - (end % 8))];
}

export class Frames {
  all = [];

  get bytes() {
    return total(this.all, "bytes");
  }

  add({ at, counts, groups }, data, families) {
    let bytes = 0;
    // Each is copied, or a column that never changes would keep its whole reply in memory.
    const read = (place) => {
      if (!place) return null;
      const [type, start, length] = place;
      const size = length * ARRAYS[type].BYTES_PER_ELEMENT;
      bytes += size;
      return new ARRAYS[type](data.slice(start, start + size).buffer);
    };
    const group = ({ family: number, looks, columns, fields }) => {
      const family = families[number];
      const before = this.all.at(-1)?.groups.find((other) => other.family === family);
      for (const look of looks) family.looks.add(look);
      const made = { family, looks, fields: new Map() };
      for (const [name, place] of Object.entries(columns)) made[name] = read(place) ?? before[name];
      for (const [name, place, values] of fields)
        made.fields.set(name, { column: read(place) ?? before.fields.get(name).column, values });
      return made;
    };
    const made = groups?.map(group) ?? null;
    this.all.push({ at, counts, groups: made, bytes });
  }

  at(time) {
    return this.all[lastAt(this.all, time)];
  }

  after(frame) {
    return this.all[lastAt(this.all, frame.at) + 1];
  }
}

/** An agent as a frame has it, or null. */
export function memberOf(frame, id) {
  for (const group of frame.groups) {
    const row = lastAt(group.id, id, (other) => other);
    if (group.id[row] !== id) continue;
    const fields = [...group.fields].map(([name, { column, values }]) => [
      name,
      values ? values[column[row]] : column[row],
    ]);
    const pose = { x: group.x[row], y: group.y[row] };
    return { family: group.family, look: group.look[row], fields, pose, group, row };
  }
  return null;
}
