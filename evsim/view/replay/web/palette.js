// Colours and type for the canvases. No meaning rests on colour alone.

import { isolated, unisolated } from "evsim/bidi.js";
import { entry } from "evsim/lists.js";
import { isOffDuty } from "evsim/queues.js";
import { state } from "evsim/state.js";

export let INK, MUTED, RULE, GRID, PANEL, PAPER, FORBIDDEN;
export const SELECTED = "#ffd23f";
const BLACK = "#1c2430";
const LEAST_LIGHT = 118; // Of a mark on a dark page, from 0 to 255.
let dark = false;

/** Take the colours from base.css. */
export function readTheme() {
  const style = getComputedStyle(document.documentElement);
  const names = ["ink", "quiet", "rule", "grid", "panel", "paper", "forbidden"];
  [INK, MUTED, RULE, GRID, PANEL, PAPER, FORBIDDEN] = names.map((name) =>
    style.getPropertyValue(`--${name}`).trim(),
  );
  dark = style.colorScheme === "dark";
}

/** One of `[for the light theme, for the dark]`. */
export const themed = (pair) => pair[Number(dark)];

export const channels = (colour) => [1, 3, 5].map((i) => parseInt(colour.slice(i, i + 2), 16));

function lightOf(colour) {
  const [r, g, b] = channels(colour);
  return 0.3 * r + 0.59 * g + 0.11 * b;
}

const lightened = new Map();

/** A "#rrggbb", made lighter if it would be lost on a dark page. */
export function visible(colour) {
  if (!dark) return colour;
  return entry(lightened, colour, () => {
    const light = lightOf(colour);
    const white = light < LEAST_LIGHT ? (LEAST_LIGHT - light) / (255 - light) : 0;
    const hex = (part) =>
      Math.round(part + white * (255 - part))
        .toString(16)
        .padStart(2, "0");
    return `#${channels(colour).map(hex).join("")}`;
  });
}

/** Cells are a picture of their own, in which a dark one must stay apart from a light one. */
export const colourOfLook = ({ shape, colour }) => (shape === "cell" ? colour : visible(colour));

export const font = (size, weight = 400) =>
  `${weight} ${size}px system-ui, "Liberation Sans", sans-serif`;

/** The lines of the runs in a chart. The last is solid. */
export function lineOf(side) {
  const last = side === state.runs.length - 1;
  return last
    ? { colour: themed(["#0072b2", "#56b4e9"]), dash: [] }
    : { colour: themed(["#c77c00", "#e69f00"]), dash: [4, 2] };
}

// Okabe and Ito's colours, less the red of overlaps. What has no target recedes, in greys.
const TARGETED = ["#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#332288", "#999933"];
const UNTARGETED = [
  ["#aab3bf", "#5f6b7a", "#a08c6c", "#d9cdbf", "#cfd5dc"],
  ["#5a6676", "#9aa6b5", "#a08c6c", "#6f655a", "#4a5462"],
];
const places = new WeakMap();

/** An interaction's colour, which is the same in every run. */
export function colourOf(row) {
  if (isOffDuty(row)) return MUTED;
  const alone = row.target === null;
  const place = entry(places, row, () => {
    const alike = state.runs
      .flatMap((run) => run.rows)
      .filter((r) => (r.target === null) === alone && !isOffDuty(r));
    // The usual fallback has the lowest priority, and gets the quietest grey.
    if (alone) alike.sort((a, b) => a.priority - b.priority);
    return [...new Set(alike.map((r) => r.interaction))].indexOf(row.interaction);
  });
  const greys = themed(UNTARGETED);
  return alone ? greys[place % greys.length] : visible(TARGETED[place % TARGETED.length]);
}

/** Black or white, whichever reads better on this "#rrggbb". */
export const inkOn = (colour) => (lightOf(colour) > 135 ? BLACK : "#fff");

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

const ruler = new OffscreenCanvas(1, 1).getContext("2d");

export function widthOf(text, type) {
  ruler.font = type;
  return ruler.measureText(text).width;
}

/** Text that stays legible over a picture. */
export function writeOver(pen, text, x, y, colour, align = "left") {
  Object.assign(pen, { strokeStyle: `${PAPER}d0`, lineWidth: 3, lineJoin: "round" });
  pen.textAlign = align;
  pen.setLineDash([]);
  pen.strokeText(text, x, y);
  write(pen, text, x, y, colour, align);
}

/** A name, isolated, and cut short with a sign if it is wider than `room`. */
export function shorten(pen, given, room) {
  const name = unisolated(given);
  const fits = (text) => pen.measureText(text).width <= room;
  if (fits(name)) return isolated(name);
  const letters = name.match(/\P{M}\p{M}*/gu) ?? [];
  const cut = (length) => `${letters.slice(0, length).join("")}…`;
  let length = Math.ceil((letters.length * room) / pen.measureText(name).width);
  while (length > 0 && !fits(cut(length))) length--;
  return isolated(cut(Math.max(length, 0)));
}
