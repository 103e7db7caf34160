// Where things are drawn, for a model that has a space.

import { offset } from "evsim/agent.js";
import { context } from "evsim/dom.js";
import { clamp } from "evsim/lists.js";
import { MUTED, RULE, stroke, themed } from "evsim/palette.js";
import { circle } from "evsim/shapes.js";
import { onShow, state } from "evsim/state.js";

export const FLOOR = ["#fafbfc", "#151a21"];
const USUAL_SIZE = 0.62; // Of an agent, in a space some tens of cells wide.

export class Plane {
  showsIds = false;
  fills = { x: 1, y: 1 }; // The share of the picture that the space takes, before any zoom.
  linksWaiters = true;
  #ground = document.createElement("canvas");
  #groundKey = null;

  constructor(run) {
    this.run = run;
    this.up = run.space.down ? -1 : 1; // Which way the space's y points.
  }

  /** Fit the space to a picture of this size, through the camera. */
  frame({ width, height }) {
    const { space } = this.run;
    const { zoom, x, y } = state.camera;
    const fit = Math.min((width - 2) / space.width, (height - 2) / space.height);
    Object.assign(this, { width, height, scale: fit * zoom });
    this.fills = { x: (fit * space.width) / width, y: (fit * space.height) / height };
    this.left = width / 2 + (x * width - (fit * space.width) / 2) * zoom;
    this.base = height / 2 + (y * height + (this.up * fit * space.height) / 2) * zoom;
    const usual = (Math.max(space.width, space.height) * USUAL_SIZE) / 33;
    this.usual = Math.max(Math.min(USUAL_SIZE, 2 * usual), Math.min(usual, 6 / this.scale));
  }

  /** The camera that fills the picture with a region. */
  cameraOn([x0, y0, x1, y1]) {
    const { space } = this.run;
    const fit = this.scale / state.camera.zoom;
    return {
      zoom: Math.max(1, Math.min(this.width / (x1 - x0), this.height / (y1 - y0)) / fit),
      x: (fit * (space.width - x0 - x1)) / 2 / this.width,
      y: (this.up * fit * (y0 + y1 - space.height)) / 2 / this.height,
    };
  }

  /** The camera that has this place in the middle, at the same zoom. */
  centredOn({ x, y }) {
    return { ...this.cameraOn([x - 1, y - 1, x + 1, y + 1]), zoom: state.camera.zoom };
  }

  /** Where a place of the space is in the picture. */
  point({ x, y }) {
    return { x: this.left + this.scale * x, y: this.base - this.up * this.scale * y };
  }

  /** The part of the space that is in view, or null for all of it. */
  get region() {
    const { width, height } = this.run.space;
    const xs = [0, this.width].map((x) => clamp((x - this.left) / this.scale, 0, width));
    const edges = this.up > 0 ? [this.height, 0] : [0, this.height];
    const ys = edges.map((y) => clamp((this.up * (this.base - y)) / this.scale, 0, height));
    const area = (xs[1] - xs[0]) * (ys[1] - ys[0]);
    return area > 0 && area < width * height ? [xs[0], ys[0], xs[1], ys[1]] : null;
  }

  /** A mark for each agent on show, by id. */
  place(time) {
    const marks = new Map();
    for (const presence of onShow(this.run, time)) {
      const { agent } = presence;
      const pose = agent.poseAt(time);
      if (pose) marks.set(agent.id, this.mark(agent.id, pose, agent.lookAt(time, presence)));
    }
    return marks;
  }

  /** An agent at that pose, with the look of that number. */
  mark(id, pose, number) {
    const look = this.run.looks[number];
    const ground = look.shape === "cell";
    const size = ground ? 1 : (look.size ?? this.usual);
    return {
      id,
      x: this.left + this.scale * (ground ? Math.floor(pose.x) + 0.5 : pose.x),
      y: this.base - this.up * this.scale * (ground ? Math.floor(pose.y) + 0.5 : pose.y),
      radius: Math.max((size * this.scale) / 2, ground ? 0 : 2),
      heading: this.up * pose.heading,
      look,
      number,
      ground,
    };
  }

  /** The segments of a link: two, if the shortest way crosses the edge of a torus. */
  linkSegments(from, to) {
    const { width, height, wraps } = this.run.space;
    const dx = offset(from.x, to.x, width * this.scale, wraps);
    const dy = offset(from.y, to.y, height * this.scale, wraps);
    if (Math.abs(from.x + dx - to.x) + Math.abs(from.y + dy - to.y) < 1) return [[from, to]];
    return [
      [from, { ...to, x: from.x + dx, y: from.y + dy }],
      [{ ...from, x: to.x - dx, y: to.y - dy }, to],
    ];
  }

  /** Make a path of a circle in the space. */
  disc(pen, x, y, radius) {
    const { left, base, up, scale } = this;
    circle(pen, left + scale * x, base - up * scale * y, scale * radius);
  }

  drawGround(pen, marks, time) {
    const { width, height } = this.run.space;
    const whole = this.#rectangle([0, 0, width, height]);
    const region = this.run.regionAt(time);
    if (!this.run.crowdAt(time)) {
      pen.fillStyle = region ? RULE : themed(FLOOR);
      pen.fillRect(...whole);
      if (region) pen.clearRect(...this.#rectangle(region));
    }
    this.#drawCells(
      pen,
      [...marks.values()].filter((mark) => mark.ground),
    );
    pen.beginPath();
    pen.rect(...whole);
    stroke(pen, `${MUTED}77`, 1);
  }

  /** Cut off whatever is drawn beyond the edges. */
  clip(pen) {
    pen.beginPath();
    pen.rect(...this.#rectangle([0, 0, this.run.space.width, this.run.space.height]));
    pen.clip();
  }

  #rectangle([x0, y0, x1, y1]) {
    const { left, base, up, scale } = this;
    const top = up > 0 ? base - y1 * scale : base + y0 * scale;
    return [left + x0 * scale, top, (x1 - x0) * scale, (y1 - y0) * scale];
  }

  // For speed: cells are many and seldom change, so they are kept as a picture.
  #drawCells(pen, cells) {
    if (!cells.length) return;
    let hash = 0;
    for (const { id, number, x, y } of cells)
      hash = (Math.imul(hash, 31) + id + 7919 * number + x + 3 * y) | 0;
    const key = [hash, this.left, this.base, this.scale, this.width, this.height].join();
    if (key !== this.#groundKey) {
      this.#groundKey = key;
      const ground = context(this.#ground, this.width, this.height);
      for (const { x, y, radius, look } of cells) {
        const [left, top] = [Math.round(x - radius), Math.round(y - radius)];
        ground.fillStyle = look.colour;
        ground.fillRect(left, top, Math.round(x + radius) - left, Math.round(y + radius) - top);
      }
    }
    pen.drawImage(
      this.#ground,
      0,
      0,
      this.#ground.width / devicePixelRatio,
      this.#ground.height / devicePixelRatio,
    );
  }
}
