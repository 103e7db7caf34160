// Streets: which one a vehicle is on, and their names. A street is one direction of a road, from
// one junction's edge to the next's.

import { isolated } from "evsim/bidi.js";
import { display } from "evsim/display.js";
import { clamp, entry } from "evsim/lists.js";
import { INK, font, writeOver } from "evsim/palette.js";

const BLOCK = 20; // Metres to a side of the index's squares.
const SLACK = 1; // Metres that a vehicle's middle may be beside its lanes, as in a bend.
const HEADROOM = 2;
const MOST_NAMES = 80;

const indexes = new WeakMap();
const keyOf = (column, row) => column * 65536 + row;

/** The straight pieces of the streets, by the squares that they come near. */
function indexOf(roads) {
  return entry(indexes, roads, () => {
    const index = new Map();
    roads.streets.forEach(({ points, width }, street) => {
      for (let i = 1; i < points.length; i++) {
        const [a, b] = [points[i - 1], points[i]];
        const piece = { street, a, b, width, first: i === 1, last: i === points.length - 1 };
        const [[x0, x1], [y0, y1]] = [0, 1].map((axis) =>
          [
            Math.min(a[axis], b[axis]) - width - SLACK,
            Math.max(a[axis], b[axis]) + width + SLACK,
          ].map((edge) => Math.floor(edge / BLOCK)),
        );
        for (let x = x0; x <= x1; x++) {
          for (let y = y0; y <= y1; y++) entry(index, keyOf(x, y)).push(piece);
        }
      }
    });
    return index;
  });
}

/** The number of the street at a place, or null. A vehicle's heading and height must suit it too. */
export function streetAt(roads, { x, y, z, heading }, slack = SLACK) {
  let [found, least] = [null, slack];
  const near = indexOf(roads).get(keyOf(Math.floor(x / BLOCK), Math.floor(y / BLOCK)));
  for (const { street, a, b, width, first, last } of near ?? []) {
    const [dx, dy] = [b[0] - a[0], b[1] - a[1]];
    const along = ((x - a[0]) * dx + (y - a[1]) * dy) / (dx * dx + dy * dy);
    if ((first && along < 0) || (last && along > 1)) continue; // In a junction.
    const share = clamp(along, 0, 1);
    const gap = Math.hypot(x - a[0] - share * dx, y - a[1] - share * dy) - width / 2;
    const against = dx * Math.cos(heading) + dy * Math.sin(heading) <= 0;
    const apart = Math.abs(z - a[2] - share * (b[2] - a[2])) > HEADROOM;
    if (gap < least && !against && !apart) [found, least] = [street, gap];
  }
  return found;
}

/** By the roads that meet there, and by its place unless they are two that have names. */
export function junctionName({ streets, segments, meetings }, number) {
  const into = streets.filter((street) => street.into === number);
  const names = [...new Set(into.map(({ segment }) => segments[segment].name).filter(Boolean))];
  const place = `at (${meetings[number].slice(0, 2).map(Math.round).join(", ")})`;
  if (names.length > 1) return names.map(isolated).join(" / ");
  return `${names.length ? isolated(names[0]) : "Junction"} ${place}`;
}

/** Places for a name along a line of the picture, some `apart` pixels from each other. */
function spotsAlong(points, apart) {
  const lengths = points.slice(1).map((b, i) => Math.hypot(b.x - points[i].x, b.y - points[i].y));
  const whole = lengths.reduce((sum, length) => sum + length, 0);
  const step = whole / Math.ceil(whole / apart);
  const spots = [];
  let next = step / 2;
  lengths.forEach((length, i) => {
    const [a, b] = [points[i], points[i + 1]];
    for (; next < length; next += step) {
      const share = next / length;
      const angle = Math.atan((b.y - a.y) / (b.x - a.x)); // So that it is never upside down.
      spots.push({ x: a.x + share * (b.x - a.x), y: a.y + share * (b.y - a.y), angle });
    }
    next -= length;
  });
  return spots;
}

/** Beside their roads, the widest first, wherever they are clear of those before. */
function streetNames(pen, { scenery, projection, width, height }) {
  const named = scenery.roads?.segments.filter(({ name }) => name) ?? [];
  const placed = [];
  for (const { name, points, width: wide } of named.sort((a, b) => b.width - a.width)) {
    const half = pen.measureText(name).width / 2;
    const aside = (wide * projection.scale) / 2 + 8 * display.scale;
    const line = points.map((point) => projection.point(...point));
    for (const { x, y, angle } of spotsAlong(line, 200)) {
      const at = { x: x + aside * Math.sin(angle), y: y - aside * Math.cos(angle) };
      const [across, down] = [Math.cos(angle), Math.sin(angle)].map(
        (part) => half * Math.abs(part) + 6,
      );
      const inView = at.x > across && at.x < width - across && at.y > down && at.y < height - down;
      const clear = (other) =>
        Math.hypot(other.x - at.x, other.y - at.y) >
        half + other.half + (other.name === name ? 220 : 8);
      if (inView && placed.every(clear)) placed.push({ ...at, angle, name, half });
      if (placed.length === MOST_NAMES) return placed;
    }
  }
  return placed;
}

export function drawStreetNames(pen, layout) {
  pen.font = font(11 * display.scale, 600);
  for (const { x, y, angle, name } of streetNames(pen, layout)) {
    pen.save();
    pen.translate(x, y);
    pen.rotate(angle);
    writeOver(pen, isolated(name), 0, 0, INK, "center");
    pen.restore();
  }
}
