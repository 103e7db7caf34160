// An environment's floors, and all that lies flat on them.

import { isolated } from "evsim/bidi.js";
import { display } from "evsim/display.js";
import { clamp, entry, lastAt } from "evsim/lists.js";
import { MUTED, channels, font, hatch, stroke, themed, writeOver } from "evsim/palette.js";
import { drawRoads } from "evsim/roads.js";
import { Terrain } from "evsim/terrain.js";
import { blocksOf } from "evsim/walls.js";

const [BLOCKED, AREA] = ["#7d93a8", "#7a5ea8"];
const AREA_NAME = ["#4b3a6b", "#cdbcf0"];
const STAIRS = ["#e6dcc8", "#4a4335"];
const OUTSIDE = ["#e7eaee", "#101318"];
const VERGE = ["#eef2ea", "#171e1b"];
const FLOOR = ["#fcfcfb", "#1f252d"];
const UPPER = ["#eef4fb", "#232d3b"];
const STOREY = 3; // Metres, for a wall whose height is not known.
const STEP = 0.5; // A body this near a floor's height is on that floor.
const TREAD = 0.18;

const sceneries = new WeakMap();
export const sceneryOf = (space) => entry(sceneries, space, () => new Scenery(space));

class Scenery {
  constructor({ width, height, scenery }) {
    const { ground, walls } = scenery;
    Object.assign(this, scenery, { width, height });
    this.terrain = ground?.terrain ? new Terrain(ground.terrain) : null;
    this.floors = (ground?.floors ?? [{ z: 0, polygons: null }]).map(({ z, polygons }, level) => ({
      z,
      level,
      polygons,
      blocked: ground?.blocked.filter((each) => each.z === z) ?? [],
      areas: ground?.areas.filter((each) => each.z === z) ?? [],
      walls: [],
    }));
    this.doorways = new Map(); // The height of each door's floor, by its name.
    for (const [x0, y0, x1, y1, level, top, door] of walls) {
      const { z, walls } = this.floors[level];
      walls.push({ x0, y0, x1, y1, door, top: top ?? Infinity, foot: z });
      if (door >= 0) this.doorways.set(this.doors[door], z);
    }
    for (const floor of this.floors.slice(1)) floor.blocks = blocksOf(floor);
    this.stairs = ground?.stairs ?? [];
    this.low = this.terrain?.low ?? this.floors[0].z;
    this.high = Math.max(this.terrain?.high ?? this.floors.at(-1).z, (this.ceiling ?? 0) - STOREY);
    this.high += STOREY;
  }

  /** The floor that something at this height is on, or above. */
  levelAt(z) {
    return this.floors.length > 1
      ? Math.max(
          0,
          lastAt(this.floors, z + STEP, (f) => f.z),
        )
      : 0;
  }

  /** Whether it is on that floor, or on its way up to it. */
  reaches(z, level) {
    const own = this.levelAt(z);
    return own === level || (own === level - 1 && z > this.floors[own].z + STEP);
  }

  elevation(x, y, level = 0) {
    return (level === 0 && this.terrain?.at(x, y)) || this.floors[level].z;
  }

  /** The foot and the top of a wall, at a point along it. */
  heightsOf(wall, x, y) {
    const foot = this.terrain?.at(x, y) ?? wall.foot;
    return [foot, Math.min(wall.top, foot + STOREY)];
  }

  drawFloor(pen, projection, { z, level, polygons, blocks, blocked, areas }) {
    const whole = () => pen.rect(0, 0, this.width, this.height);
    if (!level) {
      projection.flat(pen, z, whole);
      fill(pen, themed(this.roads ? VERGE : polygons ? OUTSIDE : FLOOR));
      stroke(pen, `${MUTED}77`, 1);
    }
    if (this.terrain) {
      pen.save();
      pen.clip();
      this.terrain.draw(pen, projection);
      pen.restore();
      projection.flat(pen, z, () => [whole(), outline(pen, polygons)]);
      fill(pen, `${themed(OUTSIDE)}99`);
    }
    if (polygons) {
      projection.flat(pen, z, () => outline(pen, polygons));
      if (!this.terrain) fill(pen, themed(level ? UPPER : FLOOR));
      stroke(pen, `${MUTED}99`, 1);
    }
    if (blocks) {
      // Or those on the floor below would be seen through the holes, as if they stood in the walls.
      pen.save();
      pen.globalAlpha = 1;
      projection.flat(pen, z, () => outline(pen, blocks));
      fill(pen, themed(OUTSIDE));
      pen.restore();
    }
    for (const { polygons } of blocked) {
      projection.flat(pen, z, () => outline(pen, polygons));
      drawBlocked(pen);
    }
    for (const { polygons } of areas) {
      projection.flat(pen, z, () => outline(pen, polygons));
      drawArea(pen);
    }
    if (!level && this.roads) drawRoads(pen, projection, this.roads);
  }

  /** The flights that start from this floor, and if `arriving`, those that end at it. */
  drawStairs(pen, projection, { level }, arriving) {
    for (const corners of this.stairs) {
      const [a, b, c, d] = corners;
      const [from, to] = [a, c].map((corner) => this.levelAt(corner[2]));
      if (from !== level && !(arriving && from < level && level <= to)) continue;
      const between = (p, q, share) => p.map((value, i) => value + share * (q[i] - value));
      pen.beginPath();
      projection.trace(pen, [...corners, a]);
      const pixels = projection.scale * Math.hypot(d[0] - a[0], d[1] - a[1]);
      const treads = Math.round(clamp(pixels / 4, 1, Math.abs(c[2] - a[2]) / TREAD));
      for (let i = 1; i < treads; i++)
        projection.trace(pen, [between(a, d, i / treads), between(b, c, i / treads)]);
      drawFlight(pen);
    }
  }

  /** The areas' names, largest area first, wherever they are clear of those before. */
  drawNames(pen, { projection, floors, left, width }) {
    const taken = [];
    pen.font = font(11 * display.scale, 600);
    for (const { name, x, y, z, size } of floors.toReversed().flatMap((f) => this.#names(f))) {
      const at = projection.point(x, y, z);
      const half = pen.measureText(name).width / 2 + 3;
      const clear = (o) =>
        Math.abs(o.y - at.y) > 13 * display.scale || Math.abs(o.x - at.x) > half + o.half;
      if (size * projection.scale < 12 || !taken.every(clear)) continue;
      if (at.x > left && at.x < left + width) at.x = clamp(at.x, left + half, left + width - half);
      taken.push({ ...at, half });
      writeOver(pen, isolated(name), at.x, at.y, themed(AREA_NAME), "center");
      if (taken.length === 60) return;
    }
  }

  #names(floor) {
    floor.names ??= floor.areas
      .flatMap(({ name, polygons }) => polygons.map(([ring]) => ({ name, ring })))
      .map(({ name, ring }) => {
        const [[x0, x1], [y0, y1]] = [0, 1].map((axis) => {
          const sorted = ring.map((point) => point[axis]).sort((a, b) => a - b);
          return [sorted[0], sorted.at(-1)];
        });
        const [x, y, size] = [(x0 + x1) / 2, (y0 + y1) / 2, Math.max(x1 - x0, y1 - y0)];
        return { name, x, y, size, z: this.elevation(x, y, floor.level) };
      })
      .sort((a, b) => b.size - a.size);
    return floor.names;
  }
}

function outline(pen, polygons) {
  for (const ring of polygons.flat()) {
    for (const [i, [x, y]] of ring.entries()) pen[i ? "lineTo" : "moveTo"](x, y);
    pen.closePath();
  }
}

function fill(pen, style) {
  pen.fillStyle = style;
  pen.fill("evenodd");
}

export function drawBlocked(pen) {
  fill(pen, `${BLOCKED}55`);
  fill(pen, hatch(pen, `${BLOCKED}99`));
  stroke(pen, BLOCKED, 1);
}

export function drawFlight(pen) {
  pen.fillStyle = themed(STAIRS);
  pen.fill();
  stroke(pen, "#8a7a58", 0.7);
}

export function drawArea(pen) {
  fill(pen, `${AREA}12`);
  stroke(pen, `${AREA}88`, 1, [4, 3]);
}

/** A field's picture, tinted by the square root of its share of `peak`. */
export function drawField(pen, projection, { z, cell, columns, top, levels }, colour, peak) {
  const bytes = atob(levels);
  const image = new ImageData(columns, bytes.length / columns);
  const tint = channels(colour);
  const strength = 0.85 * Math.sqrt(top / (peak || 1));
  for (let k = 0; k < bytes.length; k++) {
    image.data.set(tint, 4 * k);
    image.data[4 * k + 3] = strength * bytes.charCodeAt(k);
  }
  const canvas = new OffscreenCanvas(image.width, image.height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  projection.flat(pen, z, () =>
    pen.drawImage(canvas, 0, 0, cell[0] * columns, cell[1] * image.height),
  );
}
