// Colours and type for the canvases. No meaning rests on colour alone.

import { isOffDuty } from "evsim/queues.js";
import { state } from "evsim/state.js";

export const INK = "#1c2430";
export const MUTED = "#5b6675";
export const RULE = "#dde2e8";
export const PANEL = "#f3f5f8";
export const FORBIDDEN = "#c4161c";
export const SELECTED = "#ffd23f";

export const font = (size, weight = 400) =>
  `${weight} ${size}px system-ui, "Liberation Sans", sans-serif`;

/** The lines of the runs in a chart. The last is solid. */
export function lineOf(side) {
  const last = side === state.runs.length - 1;
  return last ? { colour: "#0072b2", dash: [] } : { colour: "#c77c00", dash: [4, 2] };
}

// Okabe and Ito's colours, less the red of overlaps. What has no target recedes, in greys.
const TARGETED = ["#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#332288", "#999933"];
const UNTARGETED = ["#aab3bf", "#5f6b7a", "#a08c6c", "#d9cdbf", "#cfd5dc"];
const colours = new WeakMap();

/** An interaction's colour, which is the same in every run. */
export function colourOf(row) {
  if (isOffDuty(row)) return MUTED;
  if (!colours.has(row)) {
    const alone = row.target === null;
    const alike = state.runs
      .flatMap((run) => run.rows)
      .filter((r) => (r.target === null) === alone && !isOffDuty(r));
    // The usual fallback has the lowest priority, and gets the quietest grey.
    if (alone) alike.sort((a, b) => a.priority - b.priority);
    const place = [...new Set(alike.map((r) => r.interaction))].indexOf(row.interaction);
    const choices = alone ? UNTARGETED : TARGETED;
    colours.set(row, choices[place % choices.length]);
  }
  return colours.get(row);
}

/** Black or white, whichever reads better on this "#rrggbb". */
export function inkOn(colour) {
  const [r, g, b] = [1, 3, 5].map((i) => parseInt(colour.slice(i, i + 2), 16));
  return 0.3 * r + 0.59 * g + 0.11 * b > 135 ? INK : "#fff";
}

const hatches = new Map();

export function hatch(pen, colour) {
  if (!hatches.has(colour)) {
    const tile = new OffscreenCanvas(7, 7);
    const tilePen = tile.getContext("2d");
    Object.assign(tilePen, { strokeStyle: colour, lineWidth: 1.5 });
    tilePen.stroke(new Path2D("M-1 8L8 -1M-1 1L1 -1M6 8L8 6"));
    hatches.set(colour, pen.createPattern(tile, "repeat"));
  }
  return hatches.get(colour);
}

export function stroke(pen, colour, width, dash = []) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.setLineDash(dash);
  pen.stroke();
}

export function write(pen, text, x, y, colour, align = "left") {
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

/** The text, cut short if it is wider than `room`. */
export function shorten(pen, text, room) {
  const { width } = pen.measureText(text);
  return width <= room ? text : `${text.slice(0, Math.max(0, (text.length * room) / width - 2))}…`;
}
