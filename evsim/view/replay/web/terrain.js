// Uneven ground: its heights, its shading and contours, and laying a flat picture over it.

import { context } from "evsim/dom.js";
import { Projection } from "evsim/projection.js";
import { clamp, roundUp } from "evsim/lists.js";
import { stroke, themed } from "evsim/palette.js";

export const CONTOUR = ["#6b705c55", "#c5cbb044"];
const [LOW, HIGH] = [
  [214, 230, 204],
  [243, 236, 213],
];
const DIMMING = ["#00000000", "#0c1014c4"];
const EARTH = [
  [176, 168, 148],
  [70, 66, 58],
].map((parts) => new Uint32Array(Uint8Array.of(...parts, 255).buffer)[0]);
const MOST_ROWS = 2400; // Of the flat picture.

export class Terrain {
  #flat = document.createElement("canvas");

  constructor({ cell, origin, heights }) {
    Object.assign(this, { cell, rows: heights.length, columns: heights[0].length });
    [this.left, this.bottom] = origin;
    this.heights = Float32Array.from(heights.flat());
    this.low = this.heights.reduce((a, b) => Math.min(a, b));
    this.high = this.heights.reduce((a, b) => Math.max(a, b));
    this.interval = roundUp(Math.max(this.high - this.low, 0.5) / 12);
    this.shading = this.#shade();
    this.contours = this.#contour();
    this.#flat.getContext("2d", { willReadFrequently: true });
  }

  at(x, y) {
    const { heights, columns } = this;
    const u = clamp((x - this.left) / this.cell, 0, columns - 1.0001);
    const v = clamp((y - this.bottom) / this.cell, 0, this.rows - 1.0001);
    const k = (v | 0) * columns + (u | 0);
    const across = u - (u | 0);
    const near = heights[k] + across * (heights[k + 1] - heights[k]);
    const far = heights[k + columns] + across * (heights[k + columns + 1] - heights[k + columns]);
    return near + (v - (v | 0)) * (far - near);
  }

  /** Lit from the north-west, and the more strongly the gentler its slopes are. */
  #shade() {
    const { cell, columns, rows, low, high } = this;
    const slopes = this.heights.map((_, k) => {
      const [x, y] = [
        this.left + cell * (k % columns),
        this.bottom + cell * Math.floor(k / columns),
      ];
      return (this.at(x + cell, y - cell) - this.at(x - cell, y + cell)) / (2.83 * cell);
    });
    const usual = Math.sqrt(slopes.reduce((sum, slope) => sum + slope ** 2, 0) / slopes.length);
    const image = new ImageData(columns, rows);
    slopes.forEach((slope, k) => {
      const light = 0.96 + 0.13 * Math.tanh(slope / (2 * usual + 0.02));
      const share = (this.heights[k] - low) / (high - low || 1);
      image.data.set(
        [...LOW.map((dark, c) => light * (dark + share * (HIGH[c] - dark))), 255],
        4 * k,
      );
    });
    const canvas = new OffscreenCanvas(columns, rows);
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }

  /** The ends of short lines, in pairs: in each cell, where its sides cross a level. */
  #contour() {
    const { cell, columns, rows, heights, interval } = this;
    const ends = [];
    for (let k = 0; k < (rows - 1) * columns; k++) {
      if (k % columns === columns - 1) continue;
      const corners = [k, k + 1, k + 1 + columns, k + columns].map((n) => [
        this.left + cell * (n % columns),
        this.bottom + cell * Math.floor(n / columns),
        heights[n] / interval - 1e-3, // So that level ground at a round height has no line.
      ]);
      const levels = corners.map((corner) => corner[2]);
      for (let level = Math.ceil(Math.min(...levels)); level < Math.max(...levels); level++) {
        corners.forEach(([x, y, z], i) => {
          const [x1, y1, z1] = corners[(i + 1) % 4];
          const share = (level - z) / (z1 - z);
          if (z < level !== z1 < level) ends.push([x + share * (x1 - x), y + share * (y1 - y)]);
        });
      }
    }
    return ends;
  }

  draw(pen, projection) {
    const { cell, contours } = this;
    projection.flat(pen, 0, () => {
      const [x, y] = [this.left - cell / 2, this.bottom - cell / 2];
      const extent = [x, y, cell * this.columns, cell * this.rows];
      pen.drawImage(this.shading, ...extent);
      pen.fillStyle = themed(DIMMING);
      pen.fillRect(...extent);
      for (let i = 0; i + 1 < contours.length; i += 2) {
        pen.moveTo(...contours[i]);
        pen.lineTo(...contours[i + 1]);
      }
    });
    stroke(pen, themed(CONTOUR), 0.7);
  }

  /**
   * Have `draw(pen, projection)` paint the ground as if it were level, and raise each of its
   * pixels to its height, from the nearest to the farthest.
   */
  drape(pen, projection, space, draw) {
    const { ratio } = projection;
    const { width, height } = pen.canvas;
    const sides = [0, space.width].flatMap((x) =>
      [0, space.height].map((y) => projection.depth(x, y)),
    );
    const seen = (y, z) => projection.depth(...Object.values(projection.under(0, y, z)));
    const near = Math.max(Math.min(...sides), seen(height / ratio, this.high));
    const far = Math.min(Math.max(...sides), seen(0, this.low));
    this.depths = new Float32Array(width * height).fill(Infinity);
    Object.assign(this, { ratio, stride: width });
    if (far <= near) return;
    const squash = Math.min(
      1,
      1.5 * projection.squash,
      MOST_ROWS / (ratio * projection.scale * (far - near)),
    );
    const level = Object.assign(new Projection({ turn: 0, tilt: 90 }), projection, {
      squash,
      rise: 0,
    });
    level.y = far * projection.scale * squash;
    const flat = context(this.#flat, width / ratio, (far - near) * projection.scale * squash);
    draw(flat, level);
    const rows = this.#flat.height;
    const colours = new Uint32Array(flat.getImageData(0, 0, width, rows).data.buffer);
    const image = new ImageData(width, height);
    const [pixels, { depths }] = [new Uint32Array(image.data.buffer), this];
    const horizon = new Int32Array(width).fill(2 ** 30);
    const [dx, dy] = [projection.cos, projection.sin].map(
      (part) => part / (ratio * projection.scale),
    );
    const [lift, thickness] = [ratio * projection.rise, 3 * ratio];
    for (let row = rows - 1; row >= 0; row--) {
      let { x, y } = level.under(0.5 / ratio, (row + 0.5) / ratio, 0);
      const [depth, base] = [projection.depth(x, y), ratio * projection.point(x, y, 0).y];
      for (let column = 0; column < width; column++, x += dx, y += dy) {
        if (x < 0 || y < 0 || x > space.width || y > space.height) continue;
        const top = Math.round(base - lift * this.at(x, y));
        const edge = horizon[column] === 2 ** 30;
        if (edge) horizon[column] = base - lift * this.low + thickness;
        if (top >= horizon[column]) continue;
        const colour = edge ? themed(EARTH) : colours[row * width + column];
        for (let n = Math.max(top, 0); n < Math.min(horizon[column], height); n++) {
          pixels[n * width + column] = colour;
          depths[n * width + column] = depth;
        }
        horizon[column] = top;
      }
    }
    pen.putImageData(image, 0, 0);
  }

  /** Whether, as last draped, a hill is in front of this point of the picture at this depth. */
  hides(x, y, depth) {
    const { ratio } = this;
    return this.depths[Math.floor(y * ratio) * this.stride + Math.floor(x * ratio)] < depth - 1;
  }
}
