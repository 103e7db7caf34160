// The marks of the space: agents, links and rings.

import { display } from "evsim/display.js";
import { FORBIDDEN, INK, PAPER, colourOfLook, font, inkOn, stroke, write } from "evsim/palette.js";

const TURN = 2 * Math.PI;
const CORNERS = {
  square: [
    [-0.88, -0.88],
    [0.88, -0.88],
    [0.88, 0.88],
    [-0.88, 0.88],
  ],
  cell: [
    [-1, -1],
    [1, -1],
    [1, 1],
    [-1, 1],
  ],
  diamond: [
    [0, -1.25],
    [1.25, 0],
    [0, 1.25],
    [-1.25, 0],
  ],
  arrow: [
    [1.25, 0],
    [-0.95, 0.9],
    [-0.45, 0],
    [-0.95, -0.9],
  ],
  star: Array.from({ length: 10 }, (_, i) => {
    const reach = i % 2 ? 0.65 : 1.3;
    return [reach * Math.sin((i * TURN) / 10), -reach * Math.cos((i * TURN) / 10)];
  }),
};

export function circle(pen, x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, TURN);
}

export function drawAgent(pen, { x, y, radius, look, heading = 0 }) {
  const corners = CORNERS[look.shape];
  if (corners) {
    const angle = look.shape === "arrow" ? -heading : 0;
    const [cos, sin] = [radius * Math.cos(angle), radius * Math.sin(angle)];
    pen.beginPath();
    for (const [a, b] of corners) pen.lineTo(x + a * cos - b * sin, y + a * sin + b * cos);
    pen.closePath();
  } else circle(pen, x, y, radius);
  pen.fillStyle = colourOfLook(look);
  pen.fill();
  if (radius > 5) stroke(pen, `${PAPER}cc`, 1);
}

/** An agent, with its id if that fits. */
export function drawNumbered(pen, layout, mark) {
  drawAgent(pen, mark);
  if (mark.look.shape !== "arrow") drawId(pen, layout, mark);
}

export function drawId(pen, layout, { x, y, radius, id, look }) {
  const size = Math.floor(
    Math.min(13 * display.scale, radius, (2.4 * radius) / `${id}`.length) + 1,
  );
  if (size < (layout.showsIds ? 8 : 10)) return;
  pen.font = font(size, 600);
  write(pen, id, x, y + 0.5, inkOn(colourOfLook(look)), "center");
}

/**
 * Exclusive is solid with an arrowhead, parallel dotted, waiting dashed, and kept double. The "last"
 * to have acted on an agent has a thin arrow.
 */
export function drawLink(pen, role, colour, from, to) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const reach = length - to.radius;
  if (reach <= from.radius) return;
  const [ux, uy] = [(to.x - from.x) / length, (to.y - from.y) / length];
  const at = (along, aside = 0) => [
    from.x + along * ux - aside * uy,
    from.y + along * uy + aside * ux,
  ];
  // A short link between small marks must not hide them.
  const weight = Math.min(1, length / 16);
  const head =
    role === "exclusive" || role === "last" ? Math.min(8 * weight, reach - from.radius) : 0;
  pen.beginPath();
  for (const aside of role === "kept" ? [-1.8, 1.8] : [0]) {
    pen.moveTo(...at(from.radius, aside));
    pen.lineTo(...at(reach - head, aside));
  }
  const dash = { parallel: [1.5, 2.5], waiting: [6, 4] }[role];
  stroke(pen, colour, weight * ({ exclusive: 2.5, kept: 1.2 }[role] ?? 1.5), dash);
  if (!head) return;
  pen.beginPath();
  for (const corner of [at(reach), at(reach - head, 4.5 * weight), at(reach - head, -4.5 * weight)])
    pen.lineTo(...corner);
  pen.fillStyle = colour;
  pen.fill();
}

/** A small disc with a sign in it. */
export function drawBadge(pen, x, y, sign, colour) {
  circle(pen, x, y, 6.5);
  pen.fillStyle = colour;
  pen.fill();
  stroke(pen, PAPER, 1);
  pen.font = font(10, 700);
  write(pen, sign, x, y + 0.5, inkOn(colour), "center");
}

/** Faded, and struck through. */
export function drawOffDuty(pen, { x, y, radius }) {
  circle(pen, x, y, 1.3 * radius);
  pen.fillStyle = `${PAPER}a8`;
  pen.fill();
  pen.beginPath();
  pen.moveTo(x - radius, y + radius);
  pen.lineTo(x + radius, y - radius);
  stroke(pen, INK, Math.min(1.5, radius / 4));
}

export function drawForbidden(pen, { x, y, radius }) {
  const large = radius > 6;
  const ring = large ? 1.3 * radius + 3 : radius + 2;
  circle(pen, x, y, ring);
  stroke(pen, FORBIDDEN, large ? 3 : 1.6);
  if (large) drawBadge(pen, x + 0.75 * ring, y - 0.75 * ring, "!", FORBIDDEN);
}
