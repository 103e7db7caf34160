// A parallel projection of the environment. The plan is the one that looks straight down.

export const PLAN = { turn: 0, tilt: 90 };
export const OBLIQUE = { turn: 25, tilt: 35 }; // In degrees, as in the address.

export class Projection {
  ratio = devicePixelRatio; // Which is slow to read.
  least = 1; // Pixels from the middle of a body to its side, however far away it is.

  /** The point `target` is drawn at (x, y), and a metre is `scale` pixels wide. */
  constructor({ turn, tilt }, target, x, y, scale) {
    const [round, down] = [turn, tilt].map((degrees) => (degrees * Math.PI) / 180);
    Object.assign(this, { target, x, y, scale, cos: Math.cos(round), sin: Math.sin(round) });
    this.turn = round;
    this.squash = Math.sin(down); // Of lengths that lead away.
    this.rise = tilt === 90 ? 0 : scale * Math.cos(down); // Pixels to a metre of height.
  }

  /** How many metres beyond the target a place is. */
  depth(x, y) {
    return (y - this.target.y) * this.cos - (x - this.target.x) * this.sin;
  }

  point(x, y, z) {
    const { target, scale } = this;
    return {
      x: this.x + scale * ((x - target.x) * this.cos + (y - target.y) * this.sin),
      y: this.y - scale * this.squash * this.depth(x, y) - this.rise * (z - target.z),
    };
  }

  /** The place at height `z` that is drawn at (x, y). */
  under(x, y, z) {
    const { target, scale, cos, sin } = this;
    const across = (x - this.x) / scale;
    const away = (this.y - y - this.rise * (z - target.z)) / (scale * this.squash);
    return { x: target.x + across * cos - away * sin, y: target.y + across * sin + away * cos };
  }

  /** Where on the level of z = 0 a point seems to be. */
  shadow([x, y, z = 0]) {
    const away = (this.rise * z) / (this.scale * this.squash);
    return [x - away * this.sin, y + away * this.cos];
  }

  /** Call `draw` with the pen in metres, on the level of `z`. Its path outlasts the call. */
  flat(pen, z, draw) {
    const { scale, squash, cos, sin } = this;
    const { x, y } = this.point(0, 0, z);
    pen.save();
    pen.transform(scale * cos, scale * squash * sin, scale * sin, -scale * squash * cos, x, y);
    pen.beginPath();
    draw();
    pen.restore();
  }

  /** Add a line through points of [x, y, z] to the path. */
  trace(pen, points) {
    points.forEach((place, i) => {
      const { x, y } = this.point(...place);
      if (i) pen.lineTo(x, y);
      else pen.moveTo(x, y);
    });
  }
}
