// The ledger as a timeline. Only the lanes in view are drawn, and only when they change: the
// playhead is an element that slides over them.

import { OUTCOMES, ROLES, drawBar, drawInstant, drawOverlap } from "evsim/bars.js";
import { context, h, sizeOf } from "evsim/dom.js";
import { gestures, wheelZoom } from "evsim/gestures.js";
import { layOutLanes } from "evsim/lanes.js";
import { clamp, lastAt, roundUp } from "evsim/lists.js";
import * as palette from "evsim/palette.js";
import { drawBadge } from "evsim/shapes.js";
import {
  change,
  chosenRun,
  panWindow,
  seek,
  select,
  setWindow,
  state,
  usualSpan,
  zoomWindow,
} from "evsim/state.js";
import { awaited, count, describeOverlap, names, noEvents, part, when } from "evsim/words.js";

const { FORBIDDEN, INK, PANEL, MUTED, RULE, SELECTED, colourOf, font, shorten, write } = palette;
const [AXIS, NAMES] = [20, 98];

export class Ledger {
  lanes = [];
  #folded = new Set();
  #scroll = 0;
  #laid = null;
  #drawn = null;
  #revealed = null;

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
        onscroll: () => this.#scrollTo(this.scroller.scrollTop),
      },
      this.canvas,
      this.spacer,
    );
    this.element = h("div.ledger", null, this.scroller, this.future);
    this.size = sizeOf(this.scroller, change);
    gestures(this.canvas, {
      tap: (x, y) => this.#tap(x, y),
      drag: ({ dx, dy, x, origin }) => {
        if (origin.y < AXIS) return seek(this.#timeAt(x));
        if (Math.abs(x - origin.x) > 8) panWindow(-dx / this.#width);
        this.#scrollTo(this.#scroll - dy);
      },
      zoom: (factor, x) => zoomWindow(factor, this.#timeAt(x)),
      tip: (x, y) => this.#tip(x, y),
    });
    this.canvas.addEventListener(
      "wheel",
      (event) => {
        const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
        if (event.ctrlKey || event.metaKey)
          zoomWindow(wheelZoom(event), this.#timeAt(event.offsetX));
        else if (sideways) panWindow((event.deltaX || event.deltaY) / this.#width);
        else return;
        event.preventDefault();
      },
      { passive: false },
    );
  }

  zoom(factor) {
    zoomWindow(factor);
  }

  pan(dx, dy) {
    if (dx) panWindow(dx);
    this.#scrollTo(this.#scroll + dy * this.size.height);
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

  get #width() {
    return this.size.width - NAMES - 8;
  }

  get #whyEmpty() {
    return this.run.hasEventsAt(state.time) ? "No lane to show here." : noEvents(this.run);
  }

  #xOf(time) {
    return NAMES + ((time - state.window.from) / state.window.span) * this.#width;
  }

  #timeAt(x) {
    return state.window.from + ((x - NAMES) / this.#width) * state.window.span;
  }

  /** Left edge and width, cut to the picture. */
  #extent({ from, to }) {
    const left = Math.max(this.#xOf(from), NAMES - 6);
    return [left, Math.min(this.#xOf(Math.min(to, this.run.to)), this.size.width + 6) - left];
  }

  #scrollTo(top) {
    if (this.scroller.scrollTop !== top) this.scroller.scrollTop = top;
    this.#scroll = this.scroller.scrollTop;
    change();
  }

  #laneAt(y) {
    const depth = y - AXIS + this.#scroll;
    const lane = this.lanes[lastAt(this.lanes, depth, (l) => l.top)];
    return y >= AXIS && lane && depth < lane.top + lane.height ? [lane, depth - lane.top] : [];
  }

  #tap(x, y) {
    const [lane] = this.#laneAt(y);
    if (y < AXIS) seek(this.#timeAt(x));
    else if (lane?.id !== null) select(this.side, lane?.id ?? null);
    else if (!this.#folded.delete(lane.family)) this.#folded.add(lane.family);
    change();
  }

  #tip(x, y) {
    const [lane, depth] = this.#laneAt(y);
    const under = (item) => {
      const [left, width] = this.#extent(item);
      return x >= NAMES && x >= left - (width < 4 ? 4 : 0) && x <= left + Math.max(width, 4);
    };
    const bar = lane?.bars?.findLast(
      (b) => under(b) && depth >= b.top && depth <= b.top + b.height,
    );
    if (!bar) return null;
    const { run } = this;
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
    if (size.width <= NAMES + 8) return;
    const selected = run === chosenRun() ? state.agent : null;
    const laid = JSON.stringify([
      run.revision,
      state.window,
      state.filter,
      state.agent,
      state.side,
      this.#folded.size,
      size,
    ]);
    if (laid !== this.#laid) this.#lay(selected);
    const drawn = `${laid} ${this.#scroll} ${this.#whyEmpty}`;
    if (drawn !== this.#drawn) this.#paint(selected);
    [this.#laid, this.#drawn] = [laid, drawn];
    const x = this.#xOf(state.time);
    this.future.style.transform = `translateX(${clamp(x, NAMES, size.width + 20) - 1}px)`;
    this.future.classList.toggle("behind", x < NAMES - 0.5);
  }

  /** The selected lane stays where it was on the screen, or else is brought into view. */
  #lay(selected) {
    const find = () => (selected === null ? null : this.lanes.find((lane) => lane.id === selected));
    const before = find();
    const room = this.size.height - AXIS;
    const { lanes, height } = layOutLanes(this.run, this.#folded, room);
    this.lanes = lanes;
    this.canvas.style.height = `${this.size.height}px`;
    this.spacer.style.height = `${Math.max(0, height - room)}px`;
    const lane = find();
    if (lane) {
      const was = before ? before.top - this.#scroll : Infinity;
      const inView = was >= 0 && was + lane.height <= room;
      if (inView) this.#scrollTo(lane.top - was);
      else if (selected !== this.#revealed) this.#scrollTo(lane.top - (room - lane.height) / 2);
    }
    this.#revealed = selected;
  }

  #paint(selected) {
    const { width, height } = this.size;
    const pen = context(this.canvas, width, height);
    const first = Math.max(
      0,
      lastAt(this.lanes, this.#scroll, (lane) => lane.top),
    );
    const last = lastAt(this.lanes, this.#scroll + height, (lane) => lane.top);
    const ticks = this.#ticks();
    pen.fillStyle = "#eceff3";
    for (const time of ticks) pen.fillRect(Math.round(this.#xOf(time)) - 1, AXIS, 1, height);
    for (const lane of this.lanes.slice(first, last + 1)) {
      const y = AXIS + lane.top - Math.round(this.#scroll);
      if (lane.id === null) this.#paintHeading(pen, lane, y);
      else this.#paintLane(pen, lane, y, lane.id === selected);
    }
    pen.fillStyle = "#fff";
    pen.fillRect(0, 0, width, AXIS);
    pen.fillStyle = RULE;
    pen.fillRect(0, AXIS - 1, width, 1);
    pen.font = font(11);
    for (const time of ticks) {
      const x = this.#xOf(time);
      const text = Number(time.toPrecision(12));
      if (x + pen.measureText(text).width / 2 < width) write(pen, text, x, 9, MUTED, "center");
    }
    pen.font = font(12, 600);
    write(pen, "Ledger", 6, 10, INK);
    pen.font = font(13);
    if (!this.lanes.length) write(pen, this.#whyEmpty, width / 2, height / 2, MUTED, "center");
  }

  #ticks() {
    const { from, span } = state.window;
    const gap = roundUp((span * (30 + 6 * when(from + span).length)) / this.#width / 1.4);
    const first = Math.ceil(from / gap - 1e-9);
    const length = Math.floor((from + span) / gap + 1e-9) - first + 1;
    return Array.from({ length }, (_, i) => (first + i) * gap);
  }

  #paintHeading(pen, { family, members, height }, y) {
    pen.fillStyle = PANEL;
    pen.fillRect(0, y, this.size.width, height);
    pen.font = font(11, 600);
    const text = `${this.#folded.has(family) ? "▸" : "▾"} ${family.name} (${count(members)})`;
    write(pen, text, 6, y + height / 2, MUTED);
  }

  #paintLane(pen, lane, y, selected) {
    pen.fillStyle = selected ? `${SELECTED}33` : "#eceff3";
    if (selected) pen.fillRect(0, y, this.size.width, lane.height);
    else pen.fillRect(0, y + lane.height - 1, this.size.width, 1);
    const drawn = lane.bars.map((bar) => {
      const [x, width] = this.#extent(bar);
      const ink =
        bar.to > bar.from &&
        drawBar(pen, bar.role, colourOf(bar.record.row), x, y + bar.top, width, bar.height);
      return { bar, x, width, ink, middle: y + bar.top + bar.height / 2 };
    });
    for (const overlap of merged(lane.overlaps)) {
      const [x, width] = this.#extent(overlap);
      drawOverlap(pen, x, y + 1.5, width, lane.held);
    }
    pen.font = font(11);
    for (const item of drawn)
      if (item.width > 24 && item.bar.height > 11) this.#label(pen, lane, item);
    const roomy = lane.bars.length < this.#width / 8;
    for (const { bar, x, width, middle } of roomy ? drawn : []) {
      if (bar.to === bar.from && bar.record.outcome !== "open")
        drawInstant(pen, colourOf(bar.record.row), x, middle);
      const sign = bar.last && bar.height > 7 && OUTCOMES[bar.record.outcome];
      if (sign) drawBadge(pen, x + width - 4, middle, sign, INK);
    }
    pen.fillStyle = selected ? SELECTED : "#fff";
    pen.fillRect(0, y, NAMES - 1, lane.height);
    pen.font = font(11.5, selected || lane.overlaps.length ? 600 : 400);
    const { owner, label } = this.run.agent(lane.id);
    const id = owner ? ` of ${owner.id}` : ` ${lane.id}`;
    const name =
      shorten(pen, label ?? lane.family.name, NAMES - 9 - pen.measureText(id).width) + id;
    write(pen, name, 6, y + lane.height / 2, lane.overlaps.length && !selected ? FORBIDDEN : INK);
  }

  /** The longest label that fits. */
  #label(pen, lane, { bar, x, width, ink, middle }) {
    const { record, role } = bar;
    const { interaction } = record.row;
    const [source, targets] = [[record.source], record.targets].map((ids) =>
      names(this.run, ids, bar.from),
    );
    const choices = {
      source: [targets && `${interaction} → ${targets}`, interaction],
      waiting: [`waiting to ${awaited(record)}`, "waiting"],
      reserved: [`reserved for ${source}`, "reserved"],
      off: [part(this.run, record, lane.id), "off duty", "off"],
      kept: [`kept by ${source}`, "kept"],
    }[role] ?? [`${interaction} ← ${source}`, `← ${source}`, interaction, `← ${record.source}`];
    const left = Math.max(x, NAMES) + 4;
    const room = Math.min(x + width, this.size.width) - left - (OUTCOMES[record.outcome] ? 11 : 2);
    const text =
      choices.find((choice) => choice && pen.measureText(choice).width <= room) ??
      (!["waiting", "kept", "reserved", "off"].includes(role) &&
        room > 28 &&
        shorten(pen, interaction, room));
    if (!text) return;
    if (lane.overlaps.length && role === "exclusive") {
      pen.fillStyle = "#ffffffc0"; // Or the hatching would hide it.
      pen.fillRect(left - 1, middle - 6, pen.measureText(text).width + 2, 12);
    }
    write(pen, text, left, middle + 0.5, ink);
  }
}

/** The stretches of time that these overlaps cover. They are in the order of their beginnings. */
function merged(overlaps) {
  const stretches = [];
  for (const { from, to } of overlaps) {
    const last = stretches.at(-1);
    if (last && from < last.to) last.to = Math.max(last.to, to);
    else stretches.push({ from, to });
  }
  return stretches;
}
