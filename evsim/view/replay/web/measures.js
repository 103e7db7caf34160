// A small chart for each measure, with the playhead. Side by side, both runs share each chart.

import { isolated } from "evsim/bidi.js";
import { display } from "evsim/display.js";
import { byId, context, h, setText, sizeOf } from "evsim/dom.js";
import { gestures } from "evsim/gestures.js";
import { clamp, lastAt } from "evsim/lists.js";
import { GRID, MUTED, RULE, font, lineOf, stroke, write } from "evsim/palette.js";
import { plottable } from "evsim/series.js";
import { lineSwatch } from "evsim/sides.js";
import { change, firstTime, lastTime, revision, seek, state } from "evsim/state.js";
import { tickText, ticks } from "evsim/ticks.js";
import { number, when } from "evsim/words.js";

const [LABELS, AXIS] = [38, 13]; // The width of the axis of values, and the height of that of time.

class Chart {
  #drawn = null;

  constructor(name) {
    this.name = name;
    this.canvas = h("canvas", { role: "img", "aria-label": `${name} over time` });
    this.playhead = h("div.playhead");
    this.values = state.runs.map(() => h("b"));
    const watch =
      state.document.live &&
      h("input", {
        type: "checkbox",
        checked: !state.unwatched.has(name),
        onchange: (event) => state.unwatched[event.target.checked ? "delete" : "add"](name),
      });
    this.pointer = h("div.playhead.pointer");
    const plot = h("div.plot", null, this.canvas, this.playhead, this.pointer);
    this.element = h(
      "div.measure",
      null,
      h(
        "div.heading",
        null,
        h("label", null, watch, name),
        this.values.map((value, side) =>
          h(
            "span.value",
            { title: state.runs[side].label },
            state.runs.length > 1 && lineSwatch(side),
            value,
          ),
        ),
      ),
      plot,
    );
    this.size = sizeOf(plot, change);
    const go = (x) => {
      seek(this.#timeAt(x));
      change({ follow: true });
    };
    gestures(this.canvas, { tap: go, drag: ({ x }) => go(x), tip: (x) => this.#tip(x) });
  }

  get #series() {
    return state.runs.map((run) => run.series.get(this.name) ?? []);
  }

  /** In live mode the samples may go further back than the playhead can. */
  get #axis() {
    const from = Math.min(firstTime(), ...this.#series.map((all) => all[0]?.at ?? Infinity));
    const room = this.size.width / display.scale - LABELS - 1;
    return { from, span: lastTime() - from || 1, room };
  }

  #timeAt(pixels) {
    const { from, span, room } = this.#axis;
    return from + clamp((pixels / display.scale - LABELS) / room, 0, 1) * span;
  }

  #scale() {
    const { from, span, room } = this.#axis;
    return (time) => LABELS + ((time - from) / span) * room;
  }

  #mark(line, time) {
    line.style.transform = `translateX(${this.#scale()(time) * display.scale}px)`;
  }

  /** The sample nearest to the pointer, and each run's value then. */
  #tip(x) {
    const [time, series] = [this.#timeAt(x), this.#series];
    const [nearest] = series
      .flatMap((samples) => [0, 1].map((after) => samples[lastAt(samples, time) + after]?.at))
      .filter((at) => at !== undefined)
      .sort((a, b) => Math.abs(a - time) - Math.abs(b - time));
    this.#mark(this.pointer, nearest ?? time);
    if (nearest === undefined) return null;
    return [
      `${isolated(this.name)} at time ${when(nearest)}`,
      ...series.map((samples, side) => {
        const value = number(samples[lastAt(samples, nearest)]?.value, 6);
        return series.length > 1 ? `${state.runs[side].label}: ${value}` : value;
      }),
    ];
  }

  update() {
    const series = this.#series;
    for (const [side, samples] of series.entries())
      setText(this.values[side], number(samples[lastAt(samples, state.time)]?.value));
    this.#mark(this.playhead, state.time);
    const key = `${revision()} ${display.revision} ${this.size.width} ${this.size.height}`;
    if (key !== this.#drawn && this.size.width) this.#draw(series);
    this.#drawn = key;
  }

  #drawTimes(pen, width, base) {
    const [{ from, span, room }, xOf] = [this.#axis, this.#scale()];
    for (const time of ticks(from, span, 0.8 * room)) {
      const [x, text] = [xOf(time), tickText(time)];
      pen.fillStyle = GRID;
      pen.fillRect(Math.round(x) - 0.5, 0, 1, base + 3);
      const half = pen.measureText(text).width / 2;
      write(pen, text, Math.min(x, width - half), base + 9, MUTED, "center");
    }
    write(pen, "time", 0, base + 9, MUTED);
    pen.fillStyle = RULE;
    pen.fillRect(LABELS, base, width, 1);
  }

  #draw(series) {
    const [width, height] = [this.size.width, this.size.height].map((n) => n / display.scale);
    const pen = context(this.canvas, width, height, display.scale);
    const base = height - AXIS - 2;
    let [low, high] = [0, -Infinity];
    for (const { value } of series.flat()) {
      if (plottable(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
    const xOf = this.#scale();
    const yOf = (value) => base - ((value - low) / (high - low || 1)) * (base - 3);
    pen.font = font(10);
    this.#drawTimes(pen, width, base);
    if (high === -Infinity) return;
    const brief = (value) =>
      Math.abs(value) < 1e4
        ? number(value, Math.abs(value) < 1000 ? 3 : 4)
        : value.toLocaleString("en", { notation: "compact" });
    write(pen, brief(low), LABELS - 4, base - 3, MUTED, "right");
    if (high > low) write(pen, brief(high), LABELS - 4, 6, MUTED, "right");
    pen.lineJoin = "round";
    series.forEach((samples, side) => {
      pen.beginPath();
      samples.forEach(({ at, value }, i) => {
        if (plottable(value))
          pen[plottable(samples[i - 1]?.value) ? "lineTo" : "moveTo"](xOf(at), yOf(value));
      });
      stroke(pen, lineOf(side).colour, samples.length > width ? 1 : 1.5, lineOf(side).dash);
    });
  }
}

let [built, charts] = [null, []];

export function writeMeasures() {
  if (built !== state.runs) {
    built = state.runs;
    charts = state.document.measures.map((name) => new Chart(name));
    byId("measures").replaceChildren(...charts.map((chart) => chart.element));
    byId("measures").parentElement.hidden = !charts.length;
  }
  for (const chart of charts) chart.update();
  const latest = state.runs
    .flatMap((run) => [...run.series.values()])
    .map((samples) => samples[lastAt(samples, state.time)]?.at ?? -Infinity);
  const at = Math.max(...latest);
  setText(byId("sampled"), at > -Infinity ? `as sampled at ${when(at)}` : "");
}
