// The picture of the space: its camera, and picking agents in it.

import { Crowd } from "evsim/crowd.js";
import { Diagram } from "evsim/diagram.js";
import { context, h, sizeOf } from "evsim/dom.js";
import { centreOnAgent, following, setFollowing } from "evsim/following.js";
import { gestures, wheelZoom } from "evsim/gestures.js";
import { LAYERS, ENVIRONMENT_LAYERS } from "evsim/layers.js";
import { OBLIQUE } from "evsim/projection.js";
import { clamp } from "evsim/lists.js";
import { Network } from "evsim/network.js";
import { Plane } from "evsim/plane.js";
import { Environment } from "evsim/environment.js";
import { change, chosenRun, select, state } from "evsim/state.js";
import { addLine, setSurvey, survey } from "evsim/survey.js";
import { orbit, setFloor } from "evsim/viewpoint.js";
import { doing } from "evsim/words.js";

function layoutOf(run) {
  if (run.space) return new (run.space.scenery ? Environment : Plane)(run);
  return new (state.document.network ? Network : Diagram)(run);
}

export class Space {
  marks = new Map();
  #aimed = false;
  #explained = null;
  #cameraBefore = null;

  constructor(run, side) {
    this.run = run;
    this.layout = layoutOf(run);
    this.crowd = this.layout instanceof Plane ? new Crowd(run, this.layout) : null;
    this.canvas = h("canvas", {
      tabindex: 0,
      role: "img",
      "aria-label": `The agents on ${run.label}`,
    });
    const button = (sign, label, onclick) =>
      h("button", { onclick, title: label, "aria-label": label }, sign);
    this.element = h(
      "div.space",
      null,
      this.canvas,
      h(
        "div.zoom",
        null,
        button("+", "Zoom the space in", () => this.zoom(1.6)),
        button("−", "Zoom the space out", () => this.zoom(1 / 1.6)),
      ),
    );
    this.size = sizeOf(this.element, change);
    gestures(this.canvas, {
      tap: (x, y) => select(side, this.#pick(x, y)),
      drag: ({ dx, dy, x, y, origin, event }) => {
        if (survey.drawing) setSurvey({ sketch: this.layout.lineBetween(origin, { x, y }) });
        else if (state.in3d && !event.shiftKey) orbit(-0.4 * dx, 0.3 * dy);
        else this.pan(-dx / this.size.width, -dy / this.size.height);
      },
      drop: () => survey.sketch && addLine(survey.sketch),
      zoom: (...how) => this.zoom(...how),
      tip: (x, y) => {
        const id = this.#pick(x, y);
        const agent = id === null ? [] : [doing(run, id, state.time)];
        return [...agent, ...(this.layout.describe?.(x, y) ?? [])];
      },
    });
    this.canvas.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        this.zoom(wheelZoom(event), event.offsetX, event.offsetY);
      },
      { passive: false },
    );
  }

  focus() {
    this.canvas.focus({ preventScroll: true });
  }

  /** Zoom about a point; by default the selected agent, or else the middle. */
  zoom(factor, x, y) {
    const { width, height } = this.size;
    const { camera } = state;
    const point = x === undefined ? this.marks.get(state.agent) : { x, y };
    const about = point && (this.layout.inMiddlePane?.(point) ?? point);
    const zoom = clamp(camera.zoom * factor, 1, 2000);
    const shift = (place, side) => (place / side - 0.5) * (1 / zoom - 1 / camera.zoom);
    this.#aim(zoom, about ? shift(about.x, width) : 0, about ? shift(about.y, height) : 0);
  }

  /** By shares of the picture's size. */
  pan(dx, dy) {
    const { zoom } = state.camera;
    setFollowing(false);
    this.#aim(zoom, -dx / zoom, -dy / zoom);
  }

  reset() {
    setFollowing(false);
    change({ camera: { zoom: 1, x: 0, y: 0 }, angle: OBLIQUE });
  }

  /** Close in on a place of an Environment, with `half` metres round it. */
  show({ x, y, level, half }) {
    setFollowing(false);
    setFloor(level);
    this.layout.frame(this.size);
    change({ camera: this.layout.cameraOn([x - half, y - half, x + half, y + half]) });
    this.element.scrollIntoView({ block: "nearest" });
  }

  /** Keep the camera on the selected agent, if the reader has asked for that. */
  follow() {
    if (!following.on || !this.run.space || this.#explained || !this.#isReady) return;
    this.layout.frame(this.size);
    centreOnAgent(this.run, this.layout);
  }

  get #isReady() {
    return this.size.width >= 10 && this.size.height >= 10 && this.run.from !== null;
  }

  #aim(zoom, dx, dy) {
    if (this.layout.aim) return change({ camera: this.layout.aim(zoom, dx, dy) });
    const [x, y] = [state.camera.x + dx, state.camera.y + dy];
    const { fills } = this.layout;
    const within = (shift, share) => {
      const most = Math.max(0, share - 1 / zoom) / 2;
      return clamp(shift, -most, most);
    };
    change({ camera: { zoom, x: within(x, fills.x), y: within(y, fills.y) } });
  }

  /** The nearest agent within a fingertip, or else the cell underneath. */
  #pick(x, y) {
    if (this.layout.pick) return this.layout.pick(x, y);
    let [found, least] = [null, 7];
    for (const mark of this.marks.values()) {
      const [dx, dy] = [Math.abs(mark.x - x), Math.abs(mark.y - y)];
      const inCell = Math.max(dx, dy) <= mark.radius ? 6 : Infinity;
      const gap = mark.ground ? inCell : Math.hypot(dx, dy) - mark.radius;
      if (gap < least) [found, least] = [mark.id, gap];
    }
    const inCrowd = found === null || !this.run.agents.get(found)?.presenceAt(state.time);
    return inCrowd && this.run.crowdAt(state.time) ? this.crowd.pick(x, y) : found;
  }

  /** While a decision is explained, the camera frames the agent and its candidates. */
  #closeIn() {
    const { run, layout } = this;
    const why = run === chosenRun() ? state.why : null;
    if (why === this.#explained) return;
    this.#explained = why;
    const centre = why && run.agent(why.agent).poseAt(why.at);
    if (centre) {
      this.#cameraBefore ??= state.camera;
      const { x, y } = centre;
      const others = why.candidates.map(([, id]) => run.agents.get(id)?.poseAt(why.at) ?? centre);
      const gaps = others.map((other) => Math.max(Math.abs(other.x - x), Math.abs(other.y - y)));
      const half = Math.max(4, ...gaps.map((gap) => 1.3 * gap));
      const camera = layout.cameraOn([x - half, y - half, x + half, y + half]);
      if (camera.zoom > 1) change({ camera });
      else change({ camera: { zoom: 1, x: 0, y: 0 } });
    } else if (this.#cameraBefore) {
      change({ camera: this.#cameraBefore });
      this.#cameraBefore = null;
    }
    layout.frame(this.size);
  }

  draw() {
    const { run, layout, size } = this;
    const { time } = state;
    if (!this.#isReady) return;
    layout.frame(size);
    const { live } = state.document;
    const region = live && this.crowd ? live.region : run.regionAt(time);
    if (!this.#aimed && region && !(layout.projection && state.camera.zoom > 1)) {
      change({ camera: layout.cameraOn(region) });
      layout.frame(size);
    }
    this.#aimed = true;
    if (run.space) this.#closeIn();
    this.element.classList.toggle("zoomed", state.camera.zoom > 1 || state.in3d);
    this.element.classList.toggle("drawing", survey.drawing);
    this.marks = layout.place(time);
    this.crowd?.place(time);
    const unmarked = run === chosenRun() && state.agent !== null && !this.marks.has(state.agent);
    const selected = unmarked && this.crowd?.markOf(state.agent);
    if (selected) this.marks.set(selected.id, selected);
    const pen = context(this.canvas, size.width, size.height);
    const paint = (marks) => {
      for (const layer of layout.projection ? ENVIRONMENT_LAYERS : LAYERS) {
        pen.save();
        layer(pen, { run, time, layout, marks, crowd: this.crowd });
        pen.restore();
      }
    };
    if (layout.panes) layout.paintPanes(pen, paint);
    else paint(this.marks);
  }
}
