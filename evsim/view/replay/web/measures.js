// A small chart for each measure, with the playhead. Side by side, both runs share each chart.

import { byId, context, h, setText, sizeOf } from "evsim/dom.js";
import { gestures } from "evsim/gestures.js";
import { lastAt } from "evsim/lists.js";
import { MUTED, RULE, font, lineOf, stroke, write } from "evsim/palette.js";
import { lineSwatch } from "evsim/sides.js";
import { change, firstTime, lastTime, revision, seek, state } from "evsim/state.js";
import { number } from "evsim/words.js";

const LABELS = 38; // The width of the axis.
const plottable = (value) => typeof value === "number" || typeof value === "boolean";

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
    const plot = h("div.plot", null, this.canvas, this.playhead);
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
      seek(firstTime() + ((x - LABELS) / (this.size.width - LABELS)) * (lastTime() - firstTime()));
      change({ follow: true });
    };
    gestures(this.canvas, { tap: go, drag: ({ x }) => go(x) });
  }

  #scale() {
    const [first, room] = [firstTime(), this.size.width - LABELS - 1];
    const length = lastTime() - first || 1;
    return (time) => LABELS + (Math.max(time - first, 0) / length) * room;
  }

  update() {
    const series = state.runs.map((run) => run.series.get(this.name) ?? []);
    for (const [side, samples] of series.entries())
      setText(this.values[side], number(samples[lastAt(samples, state.time)]?.value));
    this.playhead.style.transform = `translateX(${this.#scale()(state.time)}px)`;
    const key = `${revision()} ${this.size.width} ${this.size.height}`;
    if (key !== this.#drawn && this.size.width) this.#draw(series);
    this.#drawn = key;
  }

  #draw(series) {
    const { width, height } = this.size;
    const pen = context(this.canvas, width, height);
    let [low, high] = [0, -Infinity];
    for (const { value } of series.flat()) {
      if (plottable(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
    const xOf = this.#scale();
    const yOf = (value) => height - 2 - ((value - low) / (high - low || 1)) * (height - 5);
    pen.fillStyle = RULE;
    pen.fillRect(LABELS, height - 2, width, 1);
    if (high === -Infinity) return;
    pen.font = font(10);
    const brief = (value) =>
      Math.abs(value) < 1e4
        ? number(value, Math.abs(value) < 1000 ? 3 : 4)
        : value.toLocaleString("en", { notation: "compact" });
    write(pen, brief(low), LABELS - 4, height - 5, MUTED, "right");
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
}
