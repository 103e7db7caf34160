// Walls and doors: lines in the plan, and upright sheets in 3D.

import { clamp } from "evsim/lists.js";
import { stroke, themed } from "evsim/palette.js";

const WALL = ["#39424f", "#aeb8c6"];
const [OPEN, SHUT] = ["#009e73", "#b3541e"];

/** Strokes the path as a wall, or as a door that is "open" or "shut". */
export function strokeWall(pen, kind, width) {
  if (kind === "open") stroke(pen, OPEN, Math.max(1.5, width), [2, 2]);
  else if (kind === "shut") stroke(pen, SHUT, width + 2);
  else stroke(pen, themed(WALL), width);
}

function isOn(polygons, x, y) {
  let inside = false;
  for (const ring of polygons.flat()) {
    ring.forEach(([x0, y0], i) => {
      const [x1, y1] = ring.at(i - 1);
      if (y0 > y !== y1 > y && x < x0 + ((y - y0) / (y1 - y0)) * (x1 - x0)) inside = !inside;
    });
  }
  return inside;
}

/** The rings of walls that have no floor within them, as polygons. They are holes in the floor. */
export function blocksOf({ walls, polygons }) {
  const rings = [];
  let open = [];
  for (const wall of walls) {
    if (open.at(-1)?.x1 !== wall.x0 || open.at(-1).y1 !== wall.y0) open = [];
    open.push(wall);
    if (wall.x1 === open[0].x0 && wall.y1 === open[0].y0) rings.push(open.splice(0));
  }
  const isEmpty = (ring) => {
    const turn = Math.sign(ring.reduce((sum, { x0, y0, x1, y1 }) => sum + x0 * y1 - x1 * y0, 0));
    return ring.every(({ x0, y0, x1, y1 }) => {
      const inward = (0.03 * turn) / Math.hypot(x1 - x0, y1 - y0);
      const [x, y] = [(x0 + x1) / 2 - inward * (y1 - y0), (y0 + y1) / 2 + inward * (x1 - x0)];
      return !isOn(polygons, x, y);
    });
  };
  return rings.filter(isEmpty).map((ring) => [ring.map(({ x0, y0 }) => [x0, y0])]);
}

const kindOf = ({ door }, shut) => (door < 0 ? "wall" : shut.includes(door) ? "shut" : "open");

export function drawWallLines(pen, projection, walls, shut) {
  for (const kind of ["wall", "open", "shut"]) {
    projection.flat(pen, 0, () => {
      for (const wall of walls.filter((wall) => kindOf(wall, shut) === kind)) {
        pen.moveTo(wall.x0, wall.y0);
        pen.lineTo(wall.x1, wall.y1);
      }
    });
    pen.lineCap = kind === "wall" ? "round" : "butt";
    strokeWall(pen, kind, clamp(0.12 * projection.scale, 1.3, 4));
  }
  pen.lineCap = "butt";
}

/**
 * The walls in view as narrow strips, farthest first, to be drawn in turn with the bodies. They
 * are cut between whole pixels, so that no seam shows.
 */
export function stripsOf(scenery, projection, walls, shut, { width, height }) {
  const strips = [];
  for (const wall of walls) {
    const { x0, y0, x1, y1 } = wall;
    const [from, to] = [projection.point(x0, y0, 0).x, projection.point(x1, y1, 0).x];
    const pieces = Math.ceil(Math.hypot(x1 - x0, y1 - y0) / Math.max(0.7, 10 / projection.scale));
    const cut = (i) => {
      const even = i / pieces;
      const snaps = i > 0 && i < pieces && Math.abs(to - from) > 2 * pieces;
      const share = snaps ? (Math.round(from + even * (to - from)) - from) / (to - from) : even;
      const [x, y] = [x0 + share * (x1 - x0), y0 + share * (y1 - y0)];
      const [foot, top] = scenery.heightsOf(wall, x, y).map((z) => projection.point(x, y, z));
      return { x: foot.x, foot: foot.y, top: top.y, depth: projection.depth(x, y) };
    };
    const kind = kindOf(wall, shut);
    const facing = Math.abs(Math.cos(Math.atan2(y1 - y0, x1 - x0)));
    const tint = { open: `${OPEN}22`, shut: `${SHUT}bb` }[kind];
    const colour = tint ?? `hsl(215 14% ${Math.round(themed([58, 30]) + 18 * facing)}% / 0.62)`;
    for (let i = 0, a = cut(0), b; i < pieces; i++, a = b) {
      b = cut(i + 1);
      if (Math.max(a.x, b.x) < 0 || Math.min(a.x, b.x) > width) continue;
      if (Math.max(a.foot, b.foot) < 0 || Math.min(a.top, b.top) > height) continue;
      const depth = (a.depth + b.depth) / 2;
      if (!scenery.terrain?.hides(a.x, a.top, a.depth)) strips.push({ a, b, kind, colour, depth });
    }
  }
  return strips.sort((a, b) => b.depth - a.depth);
}

export function drawStrip(pen, { a, b, kind, colour }) {
  pen.beginPath();
  pen.moveTo(a.x, a.foot);
  pen.lineTo(a.x, a.top);
  pen.lineTo(b.x, b.top);
  pen.lineTo(b.x, b.foot);
  pen.fillStyle = colour;
  pen.fill();
  pen.beginPath();
  pen.moveTo(a.x, a.top);
  pen.lineTo(b.x, b.top);
  strokeWall(pen, kind, 0.8);
}
