// Searching lists by time.

export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/** The index of the last item at or before `time`, or -1. */
export function lastAt(items, time, timeOf = (item) => item.at) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (timeOf(items[middle]) <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The value under `key`, which `make` supplies the first time. */
export function entry(map, key, make = () => []) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) entry(groups, keyOf(item)).push(item);
  return groups;
}

export const total = (items, field) => (items ?? []).reduce((sum, item) => sum + item[field], 0);

/** The least of 1, 2, 5, 10, 20… times a power of ten that is at least `value`. */
export function roundUp(value) {
  const power = Math.floor(Math.log10(value));
  return [1, 2, 5, 10].map((n) => Number(`${n}e${power}`)).find((n) => n >= value * 0.999999);
}

const BLOCK = 64;

/** Items that last over [from, to), by key. A search skips whole blocks that lie elsewhere. */
export class Intervals {
  #byKey = new Map();
  #sorted = [];
  #blocks = null;

  get size() {
    return this.#byKey.size;
  }

  get all() {
    this.#index();
    return this.#sorted;
  }

  get(key) {
    return this.#byKey.get(key);
  }

  /** Add an item, or update in place the one with this key. */
  put(key, item) {
    this.#blocks = null;
    if (this.#byKey.has(key)) return Object.assign(this.#byKey.get(key), item);
    this.#byKey.set(key, item);
    this.#sorted.push(item);
    return item;
  }

  dropBefore(time) {
    for (const [key, item] of this.#byKey) if (item.to < time) this.#byKey.delete(key);
    this.#sorted = this.#sorted.filter((item) => item.to >= time);
    this.#blocks = null;
  }

  /** Those that touch [from, to], ends included, in the order of their beginnings. */
  touching(from, to) {
    this.#index();
    const found = [];
    for (let block = 0; block < this.#blocks.length; block++) {
      if (this.#sorted[block * BLOCK].from > to) break;
      if (this.#blocks[block] < from) continue;
      const end = Math.min((block + 1) * BLOCK, this.#sorted.length);
      for (let i = block * BLOCK; i < end; i++) {
        const item = this.#sorted[i];
        if (item.from <= to && item.to >= from) found.push(item);
      }
    }
    return found;
  }

  at(time) {
    return this.touching(time, time).filter((item) => item.to > time);
  }

  #index() {
    if (this.#blocks) return;
    this.#sorted.sort((a, b) => a.from - b.from || a.id - b.id || 0);
    this.#blocks = new Float64Array(Math.ceil(this.#sorted.length / BLOCK));
    this.#sorted.forEach((item, i) => {
      const block = Math.floor(i / BLOCK);
      this.#blocks[block] = Math.max(this.#blocks[block], item.to);
    });
  }
}
