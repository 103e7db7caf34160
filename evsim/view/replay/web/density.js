// A crowd's density in squares of the floor, and the square in which most are held up.

import { display } from "evsim/display.js";
import { groupBy, roundUp } from "evsim/lists.js";
import { INK, PAPER, font, stroke, themed, writeOver } from "evsim/palette.js";
import { sceneryOf } from "evsim/scenery.js";
import { state } from "evsim/state.js";
import { BOTTLENECK, classOf, isCounted, sampled, survey } from "evsim/survey.js";
import { number } from "evsim/words.js";

const USUAL_SIDE = 2; // Metres.
const BOUNDS = [0.25, 1, 2, 3, 4]; // Bodies to a square metre, in squares of the usual side.
// One that tries to move is held up if it gains less than this share of a square's side in a second.
const HELD = 0.15;
const TINTS = [
  ["#e3d7f1", "#bfa3de", "#9a6bc7", "#7030a0", "#42086b"],
  ["#3a3157", "#5d4391", "#8a5cc9", "#bf8cf0", "#f0d6ff"],
];

const sides = new WeakMap();

/** The side of a square, in metres. It is less than usual if even the largest body is tiny. */
export function squareSide() {
  const { space } = state.document;
  if (!sides.has(space)) {
    const bodies = state.runs.flatMap((run) => run.presences.all.filter(isCounted));
    const reach = bodies.reduce((most, { agent }) => Math.max(most, agent.body.reach), 0);
    if (!reach) return USUAL_SIDE;
    sides.set(space, reach < 0.1 ? roundUp(10 * reach) : USUAL_SIDE);
  }
  return sides.get(space);
}

export const heldBelow = () => HELD * squareSide();

/** `[least density, colour]` for each tint. */
export const densityClasses = () =>
  BOUNDS.map((bound, i) => [bound * (USUAL_SIDE / squareSide()) ** 2, themed(TINTS)[i]]);

function gridOf({ width, height }) {
  const side = squareSide();
  return { side, columns: Math.ceil(width / side), rows: Math.ceil(height / side) };
}

function keyAt(space, x, y, level) {
  const { side, columns, rows } = gridOf(space);
  const inside = x >= 0 && y >= 0 && x <= space.width && y <= space.height;
  const [column, row] = [
    Math.min(Math.floor(x / side), columns - 1),
    Math.min(Math.floor(y / side), rows - 1),
  ];
  return inside ? (level * rows + row) * columns + column : null;
}

const sample = sampled((run, { presence, second, pose, moved }, add) => {
  const key = keyAt(run.space, pose.x, pose.y, sceneryOf(run.space).levelAt(pose.z));
  if (presence.family.vehicle || key === null) return;
  const { track } = presence.agent;
  const slow = moved !== null && moved < heldBelow();
  add(key, [1, Number(slow && track.isGoing(second - 1) && track.isGoing(second))]);
});

/**
 * `{squares, densest, bottleneck}` over the window. A square is `{x, y, level, density, held}`:
 * its middle, the mean number of bodies to a square metre, and the mean number held up.
 */
export function crowdingOf(run) {
  const result = sample(run);
  if (!result.squares) {
    const { side, columns, rows } = gridOf(run.space);
    const square = (key, [bodies, held]) => ({
      x: ((key % columns) + 0.5) * side,
      y: ((Math.floor(key / columns) % rows) + 0.5) * side,
      level: Math.floor(key / columns / rows),
      density: bodies / side ** 2,
      held,
    });
    result.squares = new Map([...result.means].map(([key, means]) => [key, square(key, means)]));
    const most = (field) =>
      [...result.squares.values()].reduce((a, b) => (b[field] > (a?.[field] ?? 0) ? b : a), null);
    const worst = most("held");
    result.densest = most("density");
    result.bottleneck = worst?.held >= BOTTLENECK ? worst : null;
  }
  return result;
}

export function describeSquare(run, { x, y, level }) {
  if (!survey.density) return [];
  const { squares, from, to } = crowdingOf(run);
  const square = squares.get(keyAt(run.space, x, y, level));
  if (!square) return [];
  const figures = `${number(square.density, 3)} bodies/m², and ${number(square.held, 2)} held up`;
  return [`This square, from ${from} to ${to} s: ${figures}`];
}

function trace(pen, { projection, scenery }, { x, y, level }, margin = 0) {
  const half = squareSide() / 2 + margin;
  const corner = (dx, dy) => [
    x + dx * half,
    y + dy * half,
    scenery.elevation(x + dx * half, y + dy * half, level),
  ];
  projection.trace(pen, [corner(-1, -1), corner(1, -1), corner(1, 1), corner(-1, 1)]);
  pen.closePath();
}

export function drawDensity(pen, layout, { level }) {
  if (!survey.density) return;
  const classes = densityClasses();
  const bounds = classes.map(([bound]) => bound);
  const here = [...crowdingOf(layout.run).squares.values()].filter((each) => each.level === level);
  for (const [place, squares] of groupBy(here, ({ density }) => classOf(bounds, density))) {
    if (place < 0) continue;
    pen.beginPath();
    for (const square of squares) trace(pen, layout, square);
    pen.fillStyle = `${classes[place][1]}d0`;
    pen.fill();
  }
}

/** Strokes the path, and names it at a point. */
export function markBottleneck(pen, x, y, { left, width }) {
  stroke(pen, PAPER, 4.5);
  stroke(pen, INK, 2);
  if (x < left || x > left + width) return;
  pen.font = font(11 * display.scale, 700);
  const half = pen.measureText("bottleneck").width / 2 + 2;
  const middle = Math.max(left + half, Math.min(x, left + width - half));
  writeOver(pen, "bottleneck", middle, y - 9 * display.scale, INK, "center");
}

/** A layer. */
export function drawBottleneck(pen, { run, layout }) {
  const square = survey.density && crowdingOf(run).bottleneck;
  if (!square || !layout.floors.some(({ level }) => level === square.level)) return;
  const { x, y, level } = square;
  const at = layout.projection.point(x, y, layout.scenery.elevation(x, y, level));
  pen.beginPath();
  trace(pen, layout, square, 2 / layout.scale);
  markBottleneck(pen, at.x, at.y - (layout.scale * squareSide()) / 2 - 2, layout.pane);
}
