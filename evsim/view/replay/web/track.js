// A body's path: keys, with straight lines between them.

import { lastAt } from "evsim/lists.js";

const AXES = ["x", "y", "z", "heading"];
const identity = (time) => time;

export class Track {
  // Typed arrays, as a page may hold millions of keys. `#times` is the part that is in use.
  #times = new Float64Array(0);
  #poses = new Int32Array(0);
  #going = new Uint8Array(0);
  #last = 0;

  constructor(unit) {
    this.unit = unit; // How many of a pose's numbers make a metre.
  }

  get size() {
    return this.#times.length;
  }

  /** Take `count` keys from a chunk's `tracks`, going on from the running sums in `cursor`. */
  read(tracks, cursor, count) {
    const [from, to] = [this.size, this.size + count];
    if (4 * to > this.#poses.length) {
      const [times, poses] = [new Float64Array(from + to), new Int32Array(4 * (from + to))];
      const going = new Uint8Array(from + to);
      times.set(this.#times);
      poses.set(this.#poses);
      going.set(this.#going);
      [this.#times, this.#poses, this.#going] = [times, poses, going];
    }
    this.#times = new Float64Array(this.#times.buffer, 0, to);
    const [ticks, columns] = [10 ** tracks.digits, AXES.map((axis) => tracks[axis])];
    for (let i = from; i < to; i++, cursor.at++) {
      cursor.time += tracks.time[cursor.at];
      this.#times[i] = cursor.time / ticks;
      this.#going[i] = tracks.going[cursor.at];
      for (let k = 0; k < 4; k++) this.#poses[4 * i + k] = cursor.pose[k] += columns[k][cursor.at];
    }
  }

  /** `{x, y, z, heading, speed}`. */
  poseAt(time) {
    const times = this.#times;
    const poses = this.#poses;
    const { unit } = this;
    // For speed: most frames fall between the same two keys as the frame before.
    if (!(times[this.#last] <= time && time < times[this.#last + 1]))
      this.#last = Math.max(0, lastAt(times, time, identity));
    // At the very end, it has the speed that brought it there.
    const ends = this.#last === this.size - 1 && time === times.at(-1) && time > times.at(-2);
    const i = this.#last - ends;
    const span = times[i + 1] - times[i];
    const a = 4 * i;
    const b = span > 0 ? a + 4 : a;
    const share = span > 0 ? Math.max(0, time - times[i]) / span : 0;
    const dx = poses[b] - poses[a];
    const dy = poses[b + 1] - poses[a + 1];
    const dz = poses[b + 2] - poses[a + 2];
    return {
      x: (poses[a] + share * dx) / unit,
      y: (poses[a + 1] + share * dy) / unit,
      z: (poses[a + 2] + share * dz) / unit,
      heading: (poses[a + 3] + share * (poses[b + 3] - poses[a + 3])) / unit,
      speed: span > 0 ? Math.sqrt(dx * dx + dy * dy + dz * dz) / unit / span : 0,
    };
  }

  /** Whether it is trying to move. */
  isGoing(time) {
    return this.#going[lastAt(this.#times, time, identity)] === 1;
  }

  /** Call `visit(t0, x0, y0, t1, x1, y1)` for each straight stretch that touches (from, to]. */
  eachStretch(from, to, visit) {
    const [times, poses, { unit }] = [this.#times, this.#poses, this];
    for (let i = Math.max(0, lastAt(times, from, identity)); times[i] <= to; i++) {
      if (!(times[i + 1] > times[i])) continue; // A jump, or the end.
      const [a, b] = [4 * i, 4 * i + 4];
      visit(
        times[i],
        poses[a] / unit,
        poses[a + 1] / unit,
        times[i + 1],
        poses[b] / unit,
        poses[b + 1] / unit,
      );
    }
  }

  dropBefore(time) {
    const gone = Math.max(0, lastAt(this.#times, time, identity));
    this.#poses.copyWithin(0, 4 * gone);
    this.#going.copyWithin(0, gone);
    this.#times = this.#times.copyWithin(0, gone).subarray(0, this.size - gone);
  }
}
