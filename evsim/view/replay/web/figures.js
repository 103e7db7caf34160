// Bodies as they are drawn, in the plan or upright, and what they can perceive.

import { clamp, entry } from "evsim/lists.js";
import { PAPER, channels, inkOn, stroke, visible } from "evsim/palette.js";
import { circle } from "evsim/shapes.js";

const SIGHT = "#b8860b";
const TURN = 2 * Math.PI;

const shades = new Map();

/** A "#rrggbb" in five strengths of light, from the darkest side to the top. */
function shadesOf(colour) {
  return entry(shades, colour, () => {
    const parts = channels(colour);
    const lit = (light) => (part) => (light < 1 ? part * light : part + (255 - part) * (light - 1));
    return [0.65, 0.78, 0.9, 1, 1.3].map(
      (light) => `rgb(${parts.map(lit(light)).map(Math.round)})`,
    );
  });
}

/** Half its length and half its width in metres, or more if it would be too small to see. */
function halves({ radius, length, width }, projection) {
  const [long, wide] = [length / 2 + radius, width / 2 + radius];
  const least = projection.least / projection.scale;
  return [Math.max(long, long > 1.5 * wide ? 1.8 * least : least), Math.max(wide, least)];
}

/** Make a path through points of [ahead, to the left] of a body, at the height of `z`. */
function polygon(pen, projection, { x, y, heading }, z, points) {
  const [cos, sin] = [Math.cos(heading), Math.sin(heading)];
  pen.beginPath();
  for (const [a, b] of points) {
    const at = projection.point(x + a * cos - b * sin, y + a * sin + b * cos, z);
    pen.lineTo(at.x, at.y);
  }
  pen.closePath();
}

const corners = ([long, wide]) => [
  [long, wide],
  [-long, wide],
  [-long, -wide],
  [long, -wide],
];

/** A small arrowhead at its front, if there is room. */
function drawHeading(pen, projection, { pose, body, look }, z) {
  const [long, wide] = halves(body, projection);
  const size = Math.min(0.5 * Math.min(long, wide), 7 / projection.scale);
  if (size * projection.scale < 2.2) return;
  const [tip, base] = [long - 0.2 * size, long - 1.2 * size];
  polygon(pen, projection, pose, z, [
    [tip, 0],
    [base, 0.7 * size],
    [base, -0.7 * size],
  ]);
  pen.fillStyle = inkOn(visible(look.colour));
  pen.fill();
}

/** For speed: at this size whole pixels look like anything else, and cost far less. */
function drawDot(pen, { least, ratio }, colour, x, y, halfWidth, halfHeight) {
  const w = Math.round(2 * ratio * Math.max(least, 0.9 * halfWidth));
  const h = Math.round(2 * ratio * Math.max(least, 0.9 * halfHeight));
  const left = Math.round(x * ratio - w / 2);
  const top = Math.round(y * ratio - h / 2);
  pen.fillStyle = colour;
  pen.fillRect(left / ratio, top / ratio, w / ratio, h / ratio);
}

export function drawInPlan(pen, projection, mark) {
  const { x, y, radius, body, pose, look } = mark;
  const boxy = body.length > 0 || body.width > 0;
  if (radius < 2 && projection.least < 2)
    return drawDot(pen, projection, visible(look.colour), x, y, radius, radius);
  if (!boxy) circle(pen, x, y, Math.max(radius, projection.least));
  else if (!body.radius) polygon(pen, projection, pose, 0, corners(halves(body, projection)));
  else {
    const [long, wide] = halves(body, projection);
    projection.flat(pen, 0, () => {
      pen.translate(pose.x, pose.y);
      pen.rotate(pose.heading);
      pen.roundRect(-long, -wide, 2 * long, 2 * wide, body.radius);
    });
  }
  pen.fillStyle = visible(look.colour);
  pen.fill();
  if (projection.scale * (body.width / 2 + body.radius) > 6) stroke(pen, `${PAPER}cc`, 1);
  drawHeading(pen, projection, mark, 0);
}

export function drawUpright(pen, projection, mark) {
  const { x, y, body, pose, look } = mark;
  const shade = shadesOf(visible(look.colour));
  const top = pose.z + body.height;
  const wide = projection.scale * body.radius;
  const tall = (projection.rise * body.height) / 2;
  if (body.length || body.width) {
    const around = corners(halves(body, projection));
    const [cos, sin] = [Math.cos(pose.heading), Math.sin(pose.heading)];
    const at = ([a, b], z) => [pose.x + a * cos - b * sin, pose.y + a * sin + b * cos, z];
    around.forEach((a, side) => {
      const outward = pose.heading + ((side + 1) * TURN) / 4 - projection.turn;
      if (Math.sin(outward) >= 0) return;
      const b = around[(side + 1) % 4];
      pen.beginPath();
      projection.trace(pen, [at(a, pose.z), at(b, pose.z), at(b, top), at(a, top)]);
      pen.fillStyle = shade[Math.round(1.5 - 1.4 * Math.cos(outward))];
      pen.fill();
    });
    polygon(pen, projection, pose, top, around);
  } else if (wide < 4) {
    drawDot(pen, projection, visible(look.colour), x, y, wide, tall + wide * projection.squash);
    if (tall > 3) drawDot(pen, projection, shade[4], x, y - tall, wide, wide * projection.squash);
    return;
  } else {
    pen.beginPath();
    pen.ellipse(x, y + tall, wide, wide * projection.squash, 0, 0, Math.PI);
    pen.ellipse(x, y - tall, wide, wide * projection.squash, 0, Math.PI, TURN);
    pen.closePath();
    pen.fillStyle = visible(look.colour);
    pen.fill();
    if (wide > 6) stroke(pen, shade[0], 0.7);
    pen.beginPath();
    pen.ellipse(x, y - tall, wide, wide * projection.squash, 0, 0, TURN);
  }
  pen.fillStyle = shade[4];
  pen.fill();
  drawHeading(pen, projection, mark, top);
}

/** How many pixels a point of the picture is outside a body. */
export function gapTo(projection, { pose, body }, x, y) {
  const above =
    projection.rise && (projection.point(pose.x, pose.y, pose.z).y - y) / projection.rise;
  const at = projection.under(x, y, pose.z + clamp(above, 0, body.height));
  const [dx, dy] = [at.x - pose.x, at.y - pose.y];
  const [cos, sin] = [Math.cos(pose.heading), Math.sin(pose.heading)];
  const ahead = Math.max(0, Math.abs(dx * cos + dy * sin) - body.length / 2);
  const aside = Math.max(0, Math.abs(dy * cos - dx * sin) - body.width / 2);
  return Math.max(0, Math.hypot(ahead, aside) - body.radius) * projection.scale;
}

/** The outline of some points of the picture. */
function hull(points) {
  const half = (sorted) => {
    const chain = [];
    for (const c of sorted) {
      const bends = (a, b) => (b.x - a.x) * (c.y - a.y) > (b.y - a.y) * (c.x - a.x);
      while (chain.length > 1 && !bends(chain.at(-2), chain.at(-1))) chain.pop();
      chain.push(c);
    }
    return chain;
  };
  const sorted = points.toSorted((a, b) => a.x - b.x || a.y - b.y);
  return [...half(sorted), ...half(sorted.toReversed())];
}

export function drawFrustum(pen, projection, pose, { parts, eye }) {
  const [cos, sin] = [Math.cos(pose.heading), Math.sin(pose.heading)];
  const placed = (line) =>
    line.map(([x, y, z]) => [
      pose.x + x * cos - y * sin,
      pose.y + x * sin + y * cos,
      pose.z + eye + z,
    ]);
  for (const { plan, lines, radius } of parts) {
    const centre = projection.point(pose.x, pose.y, pose.z + eye);
    const edges = (projection.rise ? lines : [plan]).map(placed);
    pen.beginPath();
    if (radius) circle(pen, centre.x, centre.y, radius * projection.scale);
    else
      for (const { x, y } of hull(edges.flat().map((at) => projection.point(...at))))
        pen.lineTo(x, y);
    drawSight(pen);
    if (!projection.rise) continue;
    pen.beginPath();
    for (const edge of edges) projection.trace(pen, edge);
    stroke(pen, `${SIGHT}aa`, 0.8);
    // Its plan, at the body's feet, shows where the volume stands.
    pen.beginPath();
    projection.trace(pen, placed(plan.map(([x, y]) => [x, y, -eye])));
    stroke(pen, SIGHT, 1, [3, 3]);
  }
}

export function drawSight(pen) {
  pen.fillStyle = "#ffd23f38";
  pen.fill();
  stroke(pen, SIGHT, 1.3);
}
