// The marks on an axis of time.

import { roundUp } from "evsim/lists.js";
import { when } from "evsim/words.js";

/** Round times within `span` of `from`, as many as have room for their text in so many pixels. */
export function ticks(from, span, pixels) {
  const gap = roundUp((span * (30 + 6 * when(from + span).length)) / pixels / 1.4);
  const first = Math.ceil(from / gap - 1e-9);
  const length = Math.floor((from + span) / gap + 1e-9) - first + 1;
  return Array.from({ length }, (_, i) => (first + i) * gap);
}

export const tickText = (time) => String(Number(time.toPrecision(12)));
