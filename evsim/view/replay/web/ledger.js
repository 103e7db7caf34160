// The ledger as a timeline. Only the lanes in view are drawn, and only when they change: the
// playhead is an element that slides over them.

import { ROLES } from "evsim/bars.js";
import { display } from "evsim/display.js";
import { context, h, sizeOf } from "evsim/dom.js";
import { gestures, wheelZoom } from "evsim/gestures.js";
import { layOutLanes, looksInWindow } from "evsim/lanes.js";
import { clamp, lastAt } from "evsim/lists.js";
import {
  change,
  chosenRun,
  panWindow,
  revision,
  seek,
  select,
  setWindow,
  state,
  usualSpan,
  zoomWindow,
} from "evsim/state.js";
import { AXIS, Timeline, widthOfNames } from "evsim/timeline.js";
import { describeOverlap, noEvents, part, when } from "evsim/words.js";

/** From CSS pixels to the timeline's unit. */
const scaled = (pixels) => pixels / display.scale;

export class Ledger {
  lanes = [];
  #folded = new Set();
  #scroll = 0;
  #laid = null;
  #drawn = null;
  #revealed = null;
  #names = {};

  constructor(run, side) {
    Object.assign(this, { run, side });
    this.canvas = h("canvas");
    this.spacer = h("div");
    this.future = h("div.future");
    this.scroller = h(
      "div.scroller",
      {
        tabindex: 0,
        role: "group",
        "aria-label": `The ledger on ${run.label}. Up and down select a lane.`,
        onscroll: () => this.#scrolled(),
      },
      this.canvas,
      this.spacer,
    );
    this.element = h("div.ledger", null, this.scroller, this.future);
    this.size = sizeOf(this.scroller, change);
    const timeAt = (x) => this.timeline.timeAt(scaled(x));
    gestures(this.canvas, {
      tap: (x, y) => this.#tap(scaled(x), scaled(y)),
      drag: ({ dx, dy, x, origin }) => {
        if (scaled(origin.y) < AXIS) return seek(timeAt(x));
        if (Math.abs(x - origin.x) > 8) panWindow(-scaled(dx) / this.timeline.room);
        this.#scrollTo(this.#scroll - scaled(dy));
      },
      zoom: (factor, x) => zoomWindow(factor, timeAt(x)),
      tip: (x, y) => this.#tip(scaled(x), scaled(y)),
    });
    this.canvas.addEventListener(
      "wheel",
      (event) => {
        const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
        if (event.ctrlKey || event.metaKey) zoomWindow(wheelZoom(event), timeAt(event.offsetX));
        else if (sideways) panWindow(scaled(event.deltaX || event.deltaY) / this.timeline.room);
        else return;
        event.preventDefault();
      },
      { passive: false },
    );
  }

  focus() {
    this.scroller.focus({ preventScroll: true });
  }

  zoom(factor) {
    zoomWindow(factor);
  }

  pan(dx, dy) {
    if (dx) panWindow(dx);
    this.#scrollTo(this.#scroll + dy * scaled(this.size.height));
  }

  reset() {
    setWindow(state.time - 0.4 * usualSpan(), usualSpan());
    change({ follow: true });
  }

  selectLane(direction) {
    const ids = this.lanes.map((lane) => lane.id).filter((id) => id !== null);
    const here = this.run === chosenRun() ? ids.indexOf(state.agent) : -1;
    if (ids.length) select(this.side, ids[clamp(here + direction, 0, ids.length - 1)]);
  }

  get #whyEmpty() {
    return this.run.hasEventsAt(state.time) ? "No lane to show here." : noEvents(this.run);
  }

  #scrollTo(top) {
    this.scroller.scrollTop = Math.round(top * display.scale);
    this.#scrolled();
  }

  #scrolled() {
    this.#scroll = scaled(this.scroller.scrollTop);
    change();
  }

  #laneAt(y) {
    const depth = y - AXIS + this.#scroll;
    const lane = this.lanes[lastAt(this.lanes, depth, (l) => l.top)];
    return y >= AXIS && lane && depth < lane.top + lane.height ? [lane, depth - lane.top] : [];
  }

  #tap(x, y) {
    const [lane] = this.#laneAt(y);
    if (y < AXIS) seek(this.timeline.timeAt(x));
    else if (lane?.id !== null) select(this.side, lane?.id ?? null);
    else if (!this.#folded.delete(lane.family)) this.#folded.add(lane.family);
    change();
  }

  #tip(x, y) {
    const [lane, depth] = this.#laneAt(y);
    const { run, timeline } = this;
    if (!lane) return null;
    if (lane.id === null) return [lane.family.name];
    if (x < timeline.left) return [run.name(lane.id, state.time)];
    const under = (item) => {
      const [left, width] = timeline.extent(item);
      return x >= left - (width < 4 ? 4 : 0) && x <= left + Math.max(width, 4);
    };
    const bar = lane.bars.findLast((b) => under(b) && depth >= b.top && depth <= b.top + b.height);
    if (!bar) {
      const stretch = lane.strip && looksInWindow(run, run.agent(lane.id)).find(under);
      const label = stretch?.look?.label;
      return stretch && [run.name(lane.id, stretch.from), ...(label ? [label] : [])];
    }
    const { record } = bar;
    const span = `From ${when(bar.from)} to ${when(bar.to)}`;
    if (bar.role === "off")
      return [`${run.name(lane.id, bar.from)}: ${part(run, record, lane.id)}`, span];
    const started = bar.role !== "reserved" || bar.to === record.start;
    const then = started ? "then it started" : "then it was let go";
    const overlap = lane.overlaps.find((o) => under(o) && o.records.includes(record.id));
    const role = record.newborns.includes(lane.id) ? "newborn" : ROLES[bar.role];
    const unheld =
      role === ROLES.exclusive && !record.row.holds ? ", which this engine does not hold" : "";
    return [
      `${run.name(record.source, record.from)}: ${part(run, record, record.source)}`,
      `${run.name(lane.id, bar.from)}: ${role}${unheld}`,
      `${span}; ${bar.last || (bar.to === run.to && record.start === null) ? record.outcome : then}`,
      ...(record.resumes === null ? [] : ["It goes on from an interruption"]),
      ...(overlap ? [`Forbidden: ${describeOverlap(run, overlap)}`] : []),
    ];
  }

  draw() {
    const { run, size } = this;
    if (scaled(size.width) < 120) return;
    const selected = run === chosenRun() ? state.agent : null;
    const laid = JSON.stringify([
      revision(),
      display.revision,
      state.window,
      state.filter,
      state.agent,
      state.side,
      this.#folded.size,
      size,
    ]);
    if (laid !== this.#laid) this.#lay(selected);
    const { timeline } = this;
    const drawn = `${laid} ${this.#scroll} ${this.#whyEmpty}`;
    if (drawn !== this.#drawn) {
      const pen = context(this.canvas, timeline.width, timeline.height, display.scale);
      timeline.paint(pen, this.lanes, this.#scroll, selected);
      if (!this.lanes.length) timeline.say(pen, this.#whyEmpty);
    }
    [this.#laid, this.#drawn] = [laid, drawn];
    const x = timeline.xOf(state.time);
    const shift = clamp(x, timeline.left, timeline.width + 20) * display.scale - 1;
    this.future.style.transform = `translateX(${shift}px)`;
    this.future.classList.toggle("behind", x < timeline.left - 0.5);
  }

  /** The selected lane stays where it was on the screen, or else is brought into view. */
  #lay(selected) {
    const find = () => (selected === null ? null : this.lanes.find((lane) => lane.id === selected));
    const before = find();
    if (this.#names.at !== revision()) this.#names = { at: revision(), width: widthOfNames() };
    const [wide, tall] = [this.size.width, this.size.height].map(scaled);
    this.timeline = new Timeline(this.run, wide, tall, this.#names.width);
    const room = tall - AXIS;
    const { lanes, height } = layOutLanes(this.run, this.#folded, room);
    this.lanes = lanes;
    this.canvas.style.height = `${this.size.height}px`;
    this.spacer.style.height = `${Math.max(0, height - room) * display.scale}px`;
    const lane = find();
    if (lane) {
      const was = before ? before.top - this.#scroll : Infinity;
      const inView = was >= 0 && was + lane.height <= room;
      if (inView) this.#scrollTo(lane.top - was);
      else if (selected !== this.#revealed) this.#scrollTo(lane.top - (room - lane.height) / 2);
    }
    this.#revealed = selected;
  }
}
