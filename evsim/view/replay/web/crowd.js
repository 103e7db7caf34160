// Drawing a frame's agents in bulk, and picking among them. For speed it writes the pixels itself,
// which is far quicker than having the canvas fill a shape for each.

import { offset } from "evsim/agent.js";
import { display } from "evsim/display.js";
import { memberOf } from "evsim/frames.js";
import { clamp, entry } from "evsim/lists.js";
import { channels, colourOfLook, themed } from "evsim/palette.js";
import { FLOOR } from "evsim/plane.js";
import { drawAgent, drawNumbered } from "evsim/shapes.js";

const MOST_SHAPES = 1500; // In view, that are still drawn by the canvas.
const HEADINGS = 16; // In which an arrow is stamped.
const TURN = 2 * Math.PI;

/** A "#rrggbb" as an element of a Uint32Array over an image's bytes. */
const pixelOf = (colour) => new Uint32Array(Uint8Array.of(...channels(colour), 255).buffer)[0];

const stamps = new Map();

/** The pixels that a shape covers, as x, y, x, y… from its middle. */
function stampOf(shape, radius, turn) {
  if (radius < 0.8) return [0, 0];
  if (radius < 1.25) return [-1, -1, 0, -1, -1, 0, 0, 0];
  if (stamps.size > 1000) stamps.clear();
  const half = Math.ceil(1.4 * radius);
  return entry(stamps, `${shape} ${radius} ${turn}`, () => {
    const side = 2 * half + 1;
    const pen = new OffscreenCanvas(side, side).getContext("2d", { willReadFrequently: true });
    const [middle, heading] = [half + 0.5, (turn * TURN) / HEADINGS];
    drawAgent(pen, { x: middle, y: middle, radius, heading, look: { shape, colour: "#000" } });
    const { data } = pen.getImageData(0, 0, side, side);
    const stamp = [];
    for (let i = 0; i < side * side; i++) {
      if (data[4 * i + 3] > 110) stamp.push((i % side) - half, Math.floor(i / side) - half);
    }
    return stamp;
  });
}

/** How far each member of a group has gone by the next frame. */
function waysOf(group, next, { width, height, wraps }) {
  const [dx, dy] = [new Float32Array(group.id.length), new Float32Array(group.id.length)];
  const later = next?.groups.find(({ family }) => family === group.family);
  for (let i = 0, j = 0; later && i < dx.length; i++) {
    while (later.id[j] < group.id[i]) j++;
    if (later.id[j] !== group.id[i]) continue;
    dx[i] = offset(group.x[i], later.x[j], width, wraps);
    dy[i] = offset(group.y[i], later.y[j], height, wraps);
  }
  return { dx, dy };
}

/** `columns` and `rows` are the pixels at which cells begin. Other looks have the colour 0. */
function fillCells(pixels, width, { x, y, look }, colours, columns, rows) {
  for (let i = 0; i < look.length; i++) {
    const pixel = colours[look[i]];
    const column = x[i] | 0;
    const row = y[i] | 0;
    const bottom = Math.max(rows[row], rows[row + 1]);
    for (let v = Math.min(rows[row], rows[row + 1]); pixel && v < bottom; v++) {
      for (let u = columns[column]; u < columns[column + 1]; u++) pixels[v * width + u] = pixel;
    }
  }
}

export class Crowd {
  inView = 0; // How many it last drew, besides the cells.
  #frame = null;
  #next = null;
  #isCell = [];
  #moving = []; // Each group that has more than cells, with its places in the picture.
  #size = 1; // Of an agent whose look gives none.
  #image = null;
  #ground = null;
  #groundKey = null;

  constructor(run, plane) {
    Object.assign(this, { run, plane });
  }

  /** Work out where everybody is in the picture. Call it after the plane's `frame`. */
  place(time) {
    const frame = this.run.crowdAt(time);
    const next = frame && this.run.frames.after(frame);
    if (frame !== this.#frame || next !== this.#next) this.#enter(frame, next);
    this.inView = 0;
    if (!frame) return;
    const { width, height } = this.run.space;
    const everybody = this.#moving.reduce((sum, { xs }) => sum + xs.length, 0);
    this.#size = Math.min(this.plane.usual, 0.5 * Math.sqrt((width * height) / everybody));
    const share = next ? (time - frame.at) / (next.at - frame.at) : 0;
    const region = this.run.regionAt(time);
    for (const moving of this.#moving) this.inView += this.#glide(moving, share, region);
  }

  /** As `Plane.place` gives them, or null. */
  markOf(id) {
    const member = this.#frame && memberOf(this.#frame, id);
    return member && this.#mark(member.group, member.row);
  }

  /** The nearest agent within a fingertip, or else the cell underneath. */
  pick(x, y) {
    let [found, least] = [null, 7];
    for (const { group, xs, ys, rows } of this.#moving) {
      for (const i of rows) {
        const gap = Math.hypot(xs[i] - x, ys[i] - y) - this.#radius(group.look[i]);
        if (gap < least) [found, least] = [group.id[i], gap];
      }
    }
    if (found !== null || !this.#frame) return found;
    const { left, base, up, scale } = this.plane;
    const [column, row] = [(x - left) / scale, (up * (base - y)) / scale].map(Math.floor);
    for (const { id, x: xs, y: ys, look } of this.#frame.groups) {
      for (let i = 0; i < id.length; i++) {
        const under = Math.floor(xs[i]) === column && Math.floor(ys[i]) === row;
        if (under && this.#isCell[look[i]]) found = id[i];
      }
    }
    return found;
  }

  draw(pen) {
    if (!this.#frame) return;
    const { width, height } = pen.canvas;
    if (this.#image?.width !== width || this.#image.height !== height)
      this.#image = new ImageData(width, height);
    const pixels = new Uint32Array(this.#image.data.buffer);
    pixels.set(this.#groundPixels(width, height));
    const few = this.inView <= MOST_SHAPES;
    if (!few) for (const moving of this.#moving) this.#stamp(moving, pixels, width, height);
    pen.putImageData(this.#image, 0, 0);
    for (const { group, rows } of few ? this.#moving : []) {
      for (const row of rows) drawNumbered(pen, this.plane, this.#mark(group, row));
    }
  }

  #enter(frame, next) {
    const { looks, space } = this.run;
    [this.#frame, this.#next] = [frame, next];
    this.#isCell = Uint8Array.from(looks, (look) => look.shape === "cell" && !look.hidden);
    const isDrawn = Uint8Array.from(looks, (look) => look.shape !== "cell" && !look.hidden);
    this.#moving = (frame?.groups ?? [])
      .filter((group) => group.looks.some((look) => isDrawn[look]))
      .map((group) => {
        const [xs, ys] = [0, 1].map(() => new Float32Array(group.id.length));
        const rows = new Int32Array(group.id.length);
        return { group, isDrawn, xs, ys, rows, ...waysOf(group, next, space) };
      });
  }

  /** Fill in its `xs`, `ys` and the `rows` to draw, and count those. The region draws its own. */
  #glide(moving, share, [x0, y0, x1, y1]) {
    const { group, isDrawn, xs, ys, dx, dy } = moving;
    const { left, base, up, scale, width: right, height: bottom } = this.plane;
    const { width, height, wraps } = this.run.space;
    const margin = group.looks.reduce((most, look) => Math.max(most, this.#radius(look)), 0);
    const rows = new Int32Array(moving.rows.buffer);
    let count = 0;
    for (let i = 0; i < xs.length; i++) {
      let x = group.x[i] + share * dx[i];
      let y = group.y[i] + share * dy[i];
      if (wraps) {
        x += x < 0 ? width : x > width ? -width : 0;
        y += y < 0 ? height : y > height ? -height : 0;
      }
      const recorded = x >= x0 && x <= x1 && y >= y0 && y <= y1;
      xs[i] = x = left + scale * x;
      ys[i] = y = base - up * scale * y;
      const inView = x > -margin && y > -margin && x < right + margin && y < bottom + margin;
      if (inView && !recorded && isDrawn[group.look[i]]) rows[count++] = i;
    }
    moving.rows = rows.subarray(0, count);
    return count;
  }

  #radius(look) {
    return ((this.run.looks[look].size ?? this.#size) * this.plane.scale) / 2;
  }

  #mark(group, row) {
    const pose = { x: group.x[row], y: group.y[row], heading: group.heading[row] };
    const mark = this.plane.mark(group.id[row], pose, group.look[row]);
    const moving = !mark.ground && this.#moving.find((each) => each.group === group);
    if (!moving) return mark;
    const radius = Math.max(this.#radius(mark.number), 2);
    return Object.assign(mark, { x: moving.xs[row], y: moving.ys[row], radius });
  }

  #stamp({ group, xs, ys, rows }, pixels, width, height) {
    const ratio = devicePixelRatio;
    const styles = [];
    for (const number of group.looks) {
      const { shape } = this.run.looks[number];
      const radius = Math.min(Math.round(4 * ratio * this.#radius(number)) / 4, 64);
      const turns = Array.from({ length: shape === "arrow" ? HEADINGS : 1 }, (_, turn) =>
        stampOf(shape, radius, turn),
      );
      styles[number] = { pixel: pixelOf(colourOfLook(this.run.looks[number])), turns };
    }
    const toTurns = (this.plane.up * HEADINGS) / TURN;
    for (let n = 0; n < rows.length; n++) {
      const i = rows[n];
      const { pixel, turns } = styles[group.look[i]];
      const stamp = turns[Math.round(group.heading[i] * toTurns) & (turns.length - 1)];
      const middleX = Math.floor(xs[i] * ratio);
      const middleY = Math.floor(ys[i] * ratio);
      for (let k = 0; k < stamp.length; k += 2) {
        const x = middleX + stamp[k];
        const y = middleY + stamp[k + 1];
        if (x >= 0 && y >= 0 && x < width && y < height) pixels[y * width + x] = pixel;
      }
    }
  }

  /** The floor and the cells, which stand still from one frame to the next. */
  #groundPixels(width, height) {
    const { run, plane } = this;
    const view = [plane.left, plane.base, plane.scale, width, height];
    const key = [this.#frame.at, display.revision, ...view].join();
    if (key === this.#groundKey) return this.#ground;
    const pixels = new Uint32Array(width * height);
    [this.#groundKey, this.#ground] = [key, pixels];
    const ratio = devicePixelRatio;
    const across = (x) => clamp(Math.round(ratio * (plane.left + plane.scale * x)), 0, width);
    const down = (y) =>
      clamp(Math.round(ratio * (plane.base - plane.up * plane.scale * y)), 0, height);
    const [top, bottom] = [down(0), down(run.space.height)].sort((a, b) => a - b);
    const [floor, from, to] = [pixelOf(themed(FLOOR)), across(0), across(run.space.width)];
    for (let y = top; y < bottom; y++) pixels.fill(floor, y * width + from, y * width + to);
    const cells = this.#frame.groups.filter(({ looks }) => looks.some((n) => this.#isCell[n]));
    if (!cells.length) return pixels;
    const edges = (side, edge) => Int32Array.from({ length: side + 2 }, (_, i) => edge(i));
    const [columns, rows] = [edges(run.space.width, across), edges(run.space.height, down)];
    const colours = Uint32Array.from(run.looks, ({ colour }, n) =>
      this.#isCell[n] ? pixelOf(colour) : 0,
    );
    for (const group of cells) fillCells(pixels, width, group, colours, columns, rows);
    return pixels;
  }
}
