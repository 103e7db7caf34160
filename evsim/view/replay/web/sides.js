// Each run's part of the page: its heading, caption, space and ledger.

import { Caption } from "evsim/caption.js";
import { byId, fill, h, setText, swatch } from "evsim/dom.js";
import { Ledger } from "evsim/ledger.js";
import { lineOf, stroke } from "evsim/palette.js";
import { Space } from "evsim/space.js";
import { goToOverlap, select, state } from "evsim/state.js";
import { fitSurvey } from "evsim/survey.js";
import { writeSurvey } from "evsim/surveypanel.js";
import { viewControls } from "evsim/viewpoint.js";
import { describeEngine, overlapCount } from "evsim/words.js";

export let sides = [];
let built = null;

/** The line that stands for a run in the charts. */
export function lineSwatch(side) {
  return swatch(18, 10, (pen) => {
    pen.moveTo(0, 5);
    pen.lineTo(18, 5);
    stroke(pen, lineOf(side).colour, 2.5, lineOf(side).dash);
  });
}

function build(run, side) {
  const [controls, updateControls] = viewControls();
  const parts = {
    run,
    updateControls,
    space: new Space(run, side),
    ledger: new Ledger(run, side),
    caption: new Caption(run),
    overlaps: h("span.overlaps"),
    next: h(
      "button",
      { onclick: () => goToOverlap(side, 1), "aria-keyshortcuts": "O" },
      "Next overlap",
    ),
  };
  const about = `${describeEngine(run)}; seed ${run.seed}`;
  parts.element = h(
    "section.side",
    { "aria-label": run.label },
    h(
      "div.heading",
      null,
      state.runs.length > 1 && lineSwatch(side),
      h("h2", null, run.label),
      h(
        "span.quiet.about.cut",
        { title: about, onclick: ({ target }) => target.classList.toggle("whole") },
        about,
      ),
      parts.overlaps,
      parts.next,
      controls,
    ),
    parts.caption.element,
    parts.space.element,
    parts.ledger.element,
  );
  return parts;
}

export function drawSides() {
  if (built !== state.runs) {
    built = state.runs;
    sides = state.runs.map(build);
    fitSurvey();
    byId("sides").replaceChildren(...sides.map((side) => side.element));
    document.body.classList.toggle("paired", sides.length > 1);
    document.body.classList.toggle("spaceless", !state.document.space && !state.document.network);
    const { scenery, width, height } = state.document.space ?? {};
    document.body.classList.toggle("environment", Boolean(scenery));
    document.body.classList.toggle("wide", Boolean(scenery) && width > 2.2 * height);
  }
  document.body.classList.toggle("alone", state.alone || !state.runs.some((run) => run.has_events));
  sides[state.side].space.follow(); // First, as all share the camera.
  for (const { space, ledger } of sides) {
    space.draw();
    ledger.draw();
  }
}

export function writeSides() {
  writeSurvey((place, side) => sides[side].space.show(place));
  for (const side of sides) {
    side.updateControls();
    side.caption.update();
    const [text, kind] = overlapCount(side.run);
    setText(side.overlaps, text);
    side.overlaps.className = `overlaps ${kind}`;
    side.next.hidden = !side.run.overlaps.size;
  }
  const labels = sides.length > 1 ? state.runs.map((run) => run.label) : [];
  for (const element of document.querySelectorAll(".switch")) {
    fill(element, `${labels} ${state.side}`, () =>
      labels.map((label, side) =>
        h(
          "button",
          {
            "aria-pressed": String(side === state.side),
            "data-key": side,
            onclick: () => select(side, state.agent),
          },
          label,
        ),
      ),
    );
  }
}
