// Where things are drawn, for a model in an Environment: in the plan, or in 3D.

import { context } from "evsim/dom.js";
import { drawFrustum, drawInPlan, drawUpright, gapTo } from "evsim/figures.js";
import { OBLIQUE, Projection, PLAN } from "evsim/projection.js";
import { clamp, entry, lastAt, roundUp } from "evsim/lists.js";
import { INK, MUTED, RULE, font, stroke, write } from "evsim/palette.js";
import { drawField, sceneryOf } from "evsim/scenery.js";
import { drawId, drawNumbered } from "evsim/shapes.js";
import { change, chosenRun, onShow, peakOf, state } from "evsim/state.js";
import { drawStrip, drawWallLines, stripsOf } from "evsim/walls.js";

const MARGIN = 6;
const SEE_THROUGH = 0.55; // How much an upper floor hides of what is under it.
const MOST_STRIPS = 2500; // Beyond this they are too small for their order to show.
const FLAT = 0.1; // Metres. What is no taller is drawn under the rest.
const FEW = 100; // Agents in view. Among more, links would hide the bodies.

export class Environment {
  showsIds = false;
  linksWaiters = true;
  #pictures = new Map();
  #followed = null;

  constructor(run) {
    this.run = run;
    this.scenery = sceneryOf(run.space);
  }

  /** The floors on show, lowest first. */
  get floors() {
    const { floors } = this.scenery;
    return state.floor === null ? floors : [floors[state.floor]];
  }

  /** Here the camera's shift is in shares of the environment's sides. */
  frame({ width, height }) {
    const { scenery } = this;
    const { zoom, x, y } = state.camera;
    const { low, high } = scenery;
    const unit = new Projection(state.in3d ? OBLIQUE : PLAN, { x: 0, y: 0, z: 0 }, 0, 0, 1);
    const [cos, sin] = [unit.cos, unit.sin].map(Math.abs);
    const wide = scenery.width * cos + scenery.height * sin;
    const tall = (scenery.width * sin + scenery.height * cos) * unit.squash;
    this.fit = Math.min(
      (width - 2 * MARGIN) / wide,
      (height - 2 * MARGIN) / (tall + unit.rise * (high - low)),
    );
    const target = { x: scenery.width * (0.5 - x), y: scenery.height * (0.5 - y) };
    target.z = this.#pivot(target, zoom);
    Object.assign(this, { width, height, scale: this.fit * zoom });
    this.projection = new Projection(
      state.in3d ? state.angle : PLAN,
      target,
      width / 2,
      height / 2,
      this.scale,
    );
  }

  /** The height in the middle of the picture. The closer in, the nearer it keeps to the terrain. */
  #pivot({ x, y }, zoom) {
    const { low, high, terrain } = this.scenery;
    const middle = state.floor === null ? (low + high - 1) / 2 : this.floors[0].z + 1;
    return terrain ? middle / zoom + (terrain.at(x, y) + 1) * (1 - 1 / zoom) : middle;
  }

  /** The camera after a shift by shares of the picture, as it is with no zoom. */
  aim(zoom, dx, dy) {
    const { projection, scenery, width, height } = this;
    const reach = this.scale / this.fit;
    // Bisect for the place on the new line of sight that is at its own pivot's height.
    let [below, above, to] = [scenery.low, scenery.high, null];
    for (let step = 0; step < 30; step++) {
      const z = (below + above) / 2;
      to = projection.under(
        projection.x - dx * width * reach,
        projection.y - dy * height * reach,
        z,
      );
      if (this.#pivot(to, zoom) > z) below = z;
      else above = z;
    }
    const within = (axis, side, room) => {
      const most = state.in3d
        ? 0.5
        : Math.max(0, 1 - (room - 2 * MARGIN) / (this.fit * zoom * side)) / 2;
      return clamp(state.camera[axis] - (to[axis] - projection.target[axis]) / side, -most, most);
    };
    return { zoom, x: within("x", scenery.width, width), y: within("y", scenery.height, height) };
  }

  cameraOn([x0, y0, x1, y1]) {
    return {
      zoom: Math.max(1, Math.min(this.width / (x1 - x0), this.height / (y1 - y0)) / this.fit),
      x: 0.5 - (x0 + x1) / 2 / this.scenery.width,
      y: 0.5 - (y0 + y1) / 2 / this.scenery.height,
    };
  }

  /** The part in view and a little more, so that a body is known before it walks in. */
  get region() {
    if (state.in3d || !this.projection) return null;
    const { projection, scenery } = this;
    const spare = 0.1 * Math.max(this.width, this.height);
    const [[x0, y0], [x1, y1]] = [
      projection.under(-spare, this.height + spare, 0),
      projection.under(this.width + spare, -spare, 0),
    ].map(({ x, y }) => [clamp(x, 0, scenery.width), clamp(y, 0, scenery.height)]);
    const area = (x1 - x0) * (y1 - y0);
    return area > 0 && area < scenery.width * scenery.height ? [x0, y0, x1, y1] : null;
  }

  /** A mark for each agent on the floors on show, by id, in the order in which they are drawn. */
  place(time) {
    const { run, projection, scenery, width, height } = this;
    let inView = 0;
    this.#followSelection(time);
    const marks = [];
    for (const presence of onShow(run, time)) {
      const { agent } = presence;
      const pose = agent.poseAt(time);
      if (!pose || agent.owner) continue;
      const z = pose.z ?? this.#heightOf(presence, pose, time);
      if (state.floor !== null && !scenery.reaches(z, state.floor)) continue;
      const { body } = agent;
      const look = run.looks[agent.lookAt(time, presence)];
      const { x, y } = projection.point(pose.x, pose.y, z + (body ? body.height / 2 : 0));
      const size = look.size ?? (look.shape === "cell" ? 1 : null);
      let radius =
        size === null ? clamp(0.3 * projection.scale, 2.5, 8) : (size * projection.scale) / 2;
      if (body)
        radius = Math.max(projection.scale * body.reach, (projection.rise * body.height) / 2.4);
      else radius = Math.max(radius, 1.4);
      const level = state.floor ?? scenery.levelAt(z);
      const depth = projection.depth(pose.x, pose.y);
      const heading = pose.heading - projection.turn;
      const stands = body?.height > FLAT ? 1 : 0;
      const seen = Math.max(-x, -y, x - width, y - height) < 2 * radius + 2;
      marks.push({
        id: agent.id,
        x,
        y,
        radius,
        heading,
        look,
        body,
        pose,
        level,
        depth,
        seen,
        stands,
      });
      if (seen) inView++;
    }
    const within = projection.rise ? (a, b) => b.depth - a.depth : (a, b) => b.radius - a.radius;
    marks.sort((a, b) => a.level - b.level || a.stands - b.stands || within(a, b));
    projection.least = clamp(
      Math.sqrt((width * height) / inView) / 12,
      1,
      projection.rise ? 1.5 : 2,
    );
    this.crowded = inView > FEW;
    const byId = new Map();
    for (const mark of marks) byId.set(mark.id, mark);
    return byId;
  }

  /** Of an agent that is not a body. */
  #heightOf(presence, { x, y }, time) {
    const { scenery } = this;
    if (scenery.floors.length === 1) return scenery.elevation(x, y);
    const fields = presence.agent.fieldsAt(time, presence);
    const z = presence.family.door ? scenery.doorways.get(fields.get("name")) : fields.get("z");
    return typeof z === "number" ? z : scenery.low;
  }

  /** When the selected body is new or has changed floors, the chosen floor goes with it. */
  #followSelection(time) {
    const z = this.run === chosenRun() && this.run.agents.get(state.agent)?.track?.poseAt(time).z;
    const level = typeof z === "number" ? this.scenery.levelAt(z) : null;
    const key = `${state.agent} ${level}`;
    const away = level !== null && state.floor !== null && !this.scenery.reaches(z, state.floor);
    if (away && this.#followed !== null && key !== this.#followed) change({ floor: level });
    this.#followed = key;
  }

  /** The nearest agent within a fingertip. Of two under the point, the one in front. */
  pick(marks, x, y) {
    let [found, least] = [null, 7];
    for (const mark of marks.values()) {
      const gap = mark.body
        ? gapTo(this.projection, mark, x, y)
        : Math.max(0, Math.hypot(mark.x - x, mark.y - y) - mark.radius);
      if (gap <= least) [found, least] = [mark.id, gap];
    }
    return found;
  }

  linkSegments(from, to) {
    return [[from, to]];
  }

  clip() {}

  /** Make a path of a circle on the ground. */
  disc(pen, x, y, radius) {
    this.projection.flat(pen, this.scenery.elevation(x, y), () =>
      pen.arc(x, y, radius, 0, 2 * Math.PI),
    );
  }

  drawGround(pen, _marks, time) {
    pen.drawImage(this.#picture(this.floors[0], time).canvas, 0, 0, this.width, this.height);
  }

  /** Each floor's walls and agents, with the next floor laid over them. */
  drawAgents(pen, marks, time) {
    const { projection, floors, width, height } = this;
    const hills = projection.rise ? this.scenery.terrain : null;
    for (const floor of floors) {
      const { canvas, strips } = this.#picture(floor, time);
      if (floor !== floors[0]) pen.drawImage(canvas, 0, 0, width, height);
      let next = 0;
      for (const mark of marks.values()) {
        if (mark.level !== floor.level || !mark.seen) continue;
        while (mark.stands && strips[next]?.depth > mark.depth) drawStrip(pen, strips[next++]);
        const nearest = mark.depth - (mark.body?.reach ?? 0);
        if (!hills?.hides(mark.x, mark.y - mark.radius, nearest)) this.drawAgent(pen, mark);
      }
      while (next < strips.length) drawStrip(pen, strips[next++]);
    }
    const mark = this.run === chosenRun() && marks.get(state.agent);
    const sight = mark && this.run.agent(mark.id).sightAt(time);
    if (sight) drawFrustum(pen, projection, mark.pose, sight);
    if (mark) this.drawAgent(pen, mark); // Through whatever hides it.
    this.scenery.drawNames(pen, projection, floors);
    this.#drawScale(pen);
  }

  drawAgent(pen, mark) {
    const { projection } = this;
    if (!mark.body) return drawNumbered(pen, this, mark);
    if (projection.rise && mark.body.flies) {
      // Without a line to the ground, higher and farther look the same.
      const { x, y, z } = mark.pose;
      pen.beginPath();
      projection.trace(
        pen,
        [z, this.scenery.elevation(x, y, mark.level)].map((end) => [x, y, end]),
      );
      stroke(pen, `${MUTED}88`, 1);
    }
    if (projection.rise) return drawUpright(pen, projection, mark);
    drawInPlan(pen, projection, mark);
    const room =
      0.6 * projection.scale * (Math.min(mark.body.length, mark.body.width) / 2 + mark.body.radius);
    if (room > 8) drawId(pen, this, { ...mark, radius: room });
  }

  /** For speed: a floor is painted again only when the view or something on it changes. */
  #picture(floor, time) {
    const { run, projection, scenery, width, height } = this;
    const [shut, region] = [run.shutAt(time), run.regionAt(time)];
    const fields = [...run.fields].flatMap(([id, field]) => {
      const picture = field.pictures[lastAt(field.pictures, time)];
      const presence = run.agent(id).presenceAt(time);
      if (!picture || !presence || scenery.levelAt(picture.z) !== floor.level) return [];
      return [[picture, run.looks[presence.agent.lookAt(time, presence)].colour, peakOf(id)]];
    });
    const shown = fields.map(([{ at }, ...rest]) => [at, rest]);
    const key = JSON.stringify([{ ...projection, least: 0 }, shut, region, shown, state.floor]);
    const kept = entry(this.#pictures, floor, () => ({ canvas: document.createElement("canvas") }));
    if (kept.key === key) return kept;
    const pen = context(kept.canvas, width, height);
    const paint = (pen, projection) => {
      pen.save();
      pen.globalAlpha = floor === this.floors[0] ? 1 : SEE_THROUGH;
      scenery.drawFloor(pen, projection, floor);
      pen.globalAlpha = 1;
      projection.flat(pen, floor.z, () => pen.rect(0, 0, scenery.width, scenery.height));
      pen.clip();
      for (const field of fields) drawField(pen, projection, ...field);
      if (region && floor === this.floors[0]) this.#dimOutside(pen, projection, floor, region);
      pen.restore();
    };
    if (projection.rise && scenery.terrain) scenery.terrain.drape(pen, projection, scenery, paint);
    else paint(pen, projection);
    scenery.drawStairs(pen, projection, floor, state.floor !== null || !projection.rise);
    if (!projection.rise) drawWallLines(pen, projection, floor.walls, shut);
    const strips = projection.rise ? stripsOf(scenery, projection, floor.walls, shut, this) : [];
    if (strips.length > MOST_STRIPS) for (const strip of strips.splice(0)) drawStrip(pen, strip);
    return Object.assign(kept, { key, strips });
  }

  /** Grey over all that was not recorded. */
  #dimOutside(pen, projection, { z }, [x0, y0, x1, y1]) {
    projection.flat(pen, z, () => {
      pen.rect(0, 0, this.scenery.width, this.scenery.height);
      pen.rect(x0, y0, x1 - x0, y1 - y0);
    });
    pen.fillStyle = `${RULE}c0`;
    pen.fill("evenodd");
  }

  #drawScale(pen) {
    const metres = roundUp(30 / this.scale);
    const [y, right] = [this.height - 10, 10 + metres * this.scale];
    const text = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
    pen.font = font(11);
    pen.fillStyle = "#ffffffc0";
    pen.fillRect(6, y - 8, right + pen.measureText(text).width + 3, 15);
    pen.beginPath();
    for (const [x, up] of [
      [10, 3],
      [10, -2],
      [right, -2],
      [right, 3],
    ])
      pen.lineTo(x, y - up);
    stroke(pen, MUTED, 1);
    write(pen, text, right + 5, y, INK);
  }
}
