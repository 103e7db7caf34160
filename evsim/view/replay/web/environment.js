// Where things are drawn, for a model in an Environment: in the plan, or in 3D.

import { describeSquare, drawDensity } from "evsim/density.js";
import { display } from "evsim/display.js";
import { context } from "evsim/dom.js";
import { drawFrustum, drawInPlan, drawUpright, gapTo } from "evsim/figures.js";
import { OBLIQUE, Projection, PLAN } from "evsim/projection.js";
import { clamp, entry, lastAt, roundUp } from "evsim/lists.js";
import { INK, MUTED, PAPER, RULE, font, stroke, write } from "evsim/palette.js";
import { floorName, paneAt, panesFor } from "evsim/panes.js";
import { drawField, sceneryOf } from "evsim/scenery.js";
import { drawId, drawNumbered } from "evsim/shapes.js";
import { describeStreet, drawSpeeds } from "evsim/speeds.js";
import { change, chosenRun, onShow, peakOf, state } from "evsim/state.js";
import { drawStreetNames } from "evsim/streets.js";
import { survey } from "evsim/survey.js";
import { drawStrip, drawWallLines, stripsOf } from "evsim/walls.js";

const MARGIN = 6;
const SEE_THROUGH = 0.88; // How much an upper floor hides of what is under it, in 3D.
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

  /** In the plan each floor has a pane of its own, as one laid over another cannot be read. */
  #panesFor({ width, height }) {
    const { floors } = this.scenery;
    const shown = state.floor === null ? floors : [floors[state.floor]];
    if (shown.length > 1 && !state.in3d) return panesFor(this.scenery, { width, height });
    return [{ floors: shown, left: 0, top: 0, width, height }];
  }

  /** Make `projection` and `floors` those of a pane. Except while painting, it is the first. */
  #enter(pane) {
    Object.assign(this, { pane, projection: pane.projection, floors: pane.floors });
  }

  /** Here the camera's shift is in shares of the environment's sides. */
  frame(size) {
    const { scenery } = this;
    const { zoom, x, y } = state.camera;
    const { low, high } = scenery;
    const unit = new Projection(state.in3d ? OBLIQUE : PLAN, { x: 0, y: 0, z: 0 }, 0, 0, 1);
    const [cos, sin] = [unit.cos, unit.sin].map(Math.abs);
    const wide = scenery.width * cos + scenery.height * sin;
    const tall = (scenery.width * sin + scenery.height * cos) * unit.squash;
    this.panes = this.#panesFor(size);
    const { width, height } = this.panes[0];
    this.fit = Math.min(
      (width - 2 * MARGIN) / wide,
      (height - 2 * MARGIN) / (tall + unit.rise * (high - low)),
    );
    const target = { x: scenery.width * (0.5 - x), y: scenery.height * (0.5 - y) };
    target.z = this.#pivot(target, zoom);
    Object.assign(this, { width: size.width, height: size.height, scale: this.fit * zoom });
    for (const pane of this.panes) {
      const middle = [pane.left + width / 2, pane.top + height / 2];
      pane.projection = new Projection(
        state.in3d ? state.angle : PLAN,
        target,
        ...middle,
        this.scale,
      );
    }
    this.#enter(this.panes[0]);
  }

  /** Where a point would be if its pane were in the middle of the picture. */
  inMiddlePane(point) {
    const { x, y } = paneAt(this.panes, point).projection;
    return { x: point.x - x + this.width / 2, y: point.y - y + this.height / 2 };
  }

  /** The place under a point of the picture, and its floor. */
  #placeAt(point, { projection, floors } = paneAt(this.panes, point)) {
    return { ...projection.under(point.x, point.y, floors[0].z), level: floors[0].level };
  }

  /** From one point of the plan to another, on the floor of the first. */
  lineBetween(from, to) {
    const [a, b] = [from, to].map((point) => this.#placeAt(point, paneAt(this.panes, from)));
    return { ends: [a.x, a.y, b.x, b.y], level: a.level };
  }

  /** What the layers know of the place at a point of the plan. */
  describe(x, y) {
    if (state.in3d || !this.panes) return null;
    const place = this.#placeAt({ x, y });
    return [...describeStreet(this.run, place, 5 / this.scale), ...describeSquare(this.run, place)];
  }

  /** Where a place is in the pane that is being painted, or null if it is on another floor. */
  point({ x, y, z = this.scenery.elevation(x, y) }) {
    const here = this.floors.some(({ level }) => this.scenery.reaches(z, level));
    return here ? this.projection.point(x, y, z) : null;
  }

  /** The height in the middle of the picture. The closer in, the nearer it keeps to the terrain. */
  #pivot({ x, y }, zoom) {
    const { low, high, terrain, floors } = this.scenery;
    const middle = state.floor === null ? (low + high - 1) / 2 : floors[state.floor].z + 1;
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
    const { pane } = this;
    return {
      zoom,
      x: within("x", scenery.width, pane.width),
      y: within("y", scenery.height, pane.height),
    };
  }

  cameraOn([x0, y0, x1, y1]) {
    const { width, height } = this.pane;
    return {
      zoom: Math.max(1, Math.min(width / (x1 - x0), height / (y1 - y0)) / this.fit),
      x: 0.5 - (x0 + x1) / 2 / this.scenery.width,
      y: 0.5 - (y0 + y1) / 2 / this.scenery.height,
    };
  }

  /** The camera that has this place in the middle, at the same zoom. */
  centredOn({ x, y, z = this.scenery.elevation(x, y) }) {
    const { zoom } = state.camera;
    const [across, along] = this.projection.shadow([x, y, z - this.#pivot({ x, y }, zoom)]);
    return { zoom, x: 0.5 - across / this.scenery.width, y: 0.5 - along / this.scenery.height };
  }

  /** The part in view and a little more, so that a body is known before it walks in. */
  get region() {
    if (state.in3d || !this.projection) return null;
    const { projection, scenery } = this;
    const { left, top, width, height } = this.pane;
    const spare = 0.1 * Math.max(width, height);
    const [[x0, y0], [x1, y1]] = [
      projection.under(left - spare, top + height + spare, 0),
      projection.under(left + width + spare, top - spare, 0),
    ].map(({ x, y }) => [clamp(x, 0, scenery.width), clamp(y, 0, scenery.height)]);
    const area = (x1 - x0) * (y1 - y0);
    return area > 0 && area < scenery.width * scenery.height ? [x0, y0, x1, y1] : null;
  }

  /** A mark for each agent on the floors on show, by id, in the order in which they are drawn. */
  place(time) {
    const { run, scenery, panes, width, height } = this;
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
      const level = state.floor ?? scenery.levelAt(z);
      const pane = panes[level] ?? panes[0];
      const { projection } = pane;
      const look = run.looks[agent.lookAt(time, presence)];
      const { x, y } = projection.point(pose.x, pose.y, z + (body ? body.height / 2 : 0));
      const size = look.size ?? (look.shape === "cell" ? 1 : null);
      let radius =
        size === null ? clamp(0.3 * projection.scale, 2.5, 8) : (size * projection.scale) / 2;
      if (body)
        radius = Math.max(projection.scale * body.reach, (projection.rise * body.height) / 2.4);
      else radius = Math.max(radius, 1.4);
      const depth = projection.depth(pose.x, pose.y);
      const heading = pose.heading - projection.turn;
      const stands = body?.height > FLAT ? 1 : 0;
      const beyond = Math.max(
        Math.abs(x - projection.x) - pane.width / 2,
        Math.abs(y - projection.y) - pane.height / 2,
      );
      const seen = beyond < 2 * radius + 2;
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
    const { rise } = this.projection;
    const within = rise ? (a, b) => b.depth - a.depth : (a, b) => b.radius - a.radius;
    marks.sort((a, b) => a.level - b.level || a.stands - b.stands || within(a, b));
    const most = (rise ? 1.5 : 2) * display.scale;
    const least = clamp(Math.sqrt((width * height) / inView) / 12, 1, most);
    this.crowded = inView > FEW;
    const byId = new Map();
    for (const pane of panes) {
      pane.projection.least = least;
      pane.marks = panes.length > 1 ? new Map() : byId;
    }
    for (const mark of marks) {
      byId.set(mark.id, mark);
      if (panes.length > 1) panes[mark.level].marks.set(mark.id, mark);
    }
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
  pick(x, y) {
    const { marks, projection } = paneAt(this.panes ?? [{}], { x, y });
    let [found, least] = [null, 7];
    for (const mark of marks?.values() ?? []) {
      const gap = mark.body
        ? gapTo(projection, mark, x, y)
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

  /** Call `paint` with each pane's marks, and the pen kept within it. */
  paintPanes(pen, paint) {
    for (const pane of this.panes) {
      const { left, top, width, height, marks, floors, projection } = pane;
      this.#enter(pane);
      pen.save();
      pen.beginPath();
      pen.rect(left, top, width, height);
      pen.clip();
      paint(marks);
      pen.restore();
      if (this.panes.length === 1) continue;
      const corner = projection.point(0, this.scenery.height, 0);
      const [x, y] = [Math.max(corner.x, left), Math.max(corner.y, top) - 8 * display.scale];
      pen.font = font(12 * display.scale, 600);
      write(pen, floorName(floors[0]), x, y, INK);
    }
    this.#enter(this.panes[0]);
    this.#drawScale(pen);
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
      drawDensity(pen, this, floor);
      drawSpeeds(pen, this, floor);
      // From afar the bodies would hide those layers.
      pen.globalAlpha = (survey.density || survey.speeds) && this.crowded ? 0.4 : 1;
      let next = 0;
      for (const mark of marks.values()) {
        if (mark.level !== floor.level || !mark.seen) continue;
        while (mark.stands && strips[next]?.depth > mark.depth) drawStrip(pen, strips[next++]);
        const nearest = mark.depth - (mark.body?.reach ?? 0);
        if (!hills?.hides(mark.x, mark.y - mark.radius, nearest)) this.drawAgent(pen, mark);
      }
      while (next < strips.length) drawStrip(pen, strips[next++]);
      pen.globalAlpha = 1;
    }
    const mark = this.run === chosenRun() && marks.get(state.agent);
    const sight = mark && this.run.agent(mark.id).sightAt(time);
    if (sight) drawFrustum(pen, projection, mark.pose, sight);
    if (mark) this.drawAgent(pen, mark); // Through whatever hides it.
  }

  drawTitles(pen) {
    this.scenery.drawNames(pen, this.pane);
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
      const [, pictures = []] =
        [...field.floors].find(([z]) => scenery.levelAt(z) === floor.level) ?? [];
      const picture = pictures[lastAt(pictures, time)];
      const presence = run.agent(id).presenceAt(time);
      if (!picture || !presence) return [];
      return [[picture, run.looks[presence.agent.lookAt(time, presence)].colour, peakOf(id)]];
    });
    const shown = fields.map(([{ at }, ...rest]) => [at, rest]);
    const view = [{ ...projection, least: 0 }, width, height, state.floor, display.revision];
    const key = JSON.stringify([view, shut, region, shown]);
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
    if (!floor.level) drawStreetNames(pen, this);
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
    pen.font = font(11 * display.scale);
    pen.fillStyle = `${PAPER}c0`;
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
