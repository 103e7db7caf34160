// The samples of each measure, by its name.

import { entry, groupBy, lastAt } from "evsim/lists.js";

export const plottable = (value) => typeof value === "number" || typeof value === "boolean";

const [MOST_OLD, STRETCHES] = [20_000, 2000];

export class Series extends Map {
  add({ time, ...measures }) {
    if (!time.length) return;
    for (const [name, samples] of this) {
      if (!(name in measures) && samples.at(-1).value !== null)
        samples.push({ at: time[0], value: null });
    }
    for (const [name, values] of Object.entries(measures)) {
      for (const [i, value] of values.entries()) entry(this, name).push({ at: time[i], value });
    }
  }

  countAfter(time) {
    return [...this.values()].reduce((sum, list) => sum + list.length - 1 - lastAt(list, time), 0);
  }

  /** Of very many samples that only a chart still shows, keep what gives it the same outline. */
  thinBefore(time) {
    for (const [name, samples] of this) {
      const old = lastAt(samples, time);
      if (old < MOST_OLD) continue;
      const first = samples[0].at;
      const stretchOf = ({ at }) => Math.floor((STRETCHES * (at - first)) / (time - first));
      const stretches = [...groupBy(samples.slice(0, old), stretchOf).values()];
      this.set(name, stretches.flatMap(outline).concat(samples.slice(old)));
    }
  }
}

/** The first, the lowest and the highest. */
function outline(samples) {
  const numbers = samples.filter(({ value }) => plottable(value));
  numbers.sort((a, b) => a.value - b.value);
  const kept = [samples[0], numbers[0], numbers.at(-1)];
  return samples.filter((sample) => kept.includes(sample));
}
