// The keyboard. The help in index.html lists these keys.

import { changeSpeed } from "evsim/controls.js";
import { byId } from "evsim/dom.js";
import { sides } from "evsim/sides.js";
import {
  change,
  firstTime,
  goTo,
  goToEvent,
  goToOverlap,
  lastTime,
  select,
  state,
  togglePlay,
} from "evsim/state.js";
import { nextFloor, orbit, setAlone, set3d } from "evsim/viewpoint.js";
import { explainLatest } from "evsim/why.js";

function actionFor({ key, shiftKey, target }) {
  const focused = sides
    .flatMap((side) => [side.space, side.ledger])
    .find((view) => view.element.contains(target));
  const view = focused ?? sides[state.side][state.alone ? "space" : "ledger"];
  const step = (direction) => () =>
    shiftKey ? goTo(state.time + (direction * state.window.span) / 2) : goToEvent(direction);
  const lane = (direction) => focused?.selectLane && (() => focused.selectLane(direction));
  const overlapping = [state.side, ...state.runs.keys()].find(
    (side) => state.runs[side].overlaps.size,
  );
  return {
    " ": togglePlay,
    arrowleft: step(-1),
    arrowright: step(1),
    arrowup: lane(-1),
    arrowdown: lane(1),
    home: () => goTo(firstTime()),
    end: () => goTo(lastTime()),
    "[": () => changeSpeed(-1),
    "]": () => changeSpeed(1),
    o: () => goToOverlap(overlapping ?? 0, shiftKey ? -1 : 1),
    "/": () => byId("find").focus(),
    y: explainLatest,
    escape: () => (state.why ? change({ why: null }) : select(state.side, null)),
    "+": () => view.zoom(1.6),
    "=": () => view.zoom(1.6),
    "-": () => view.zoom(1 / 1.6),
    0: () => view.reset(),
    w: () => view.pan(0, -0.2),
    a: () => view.pan(-0.2, 0),
    s: () => view.pan(0, 0.2),
    d: () => view.pan(0.2, 0),
    v: () => set3d(!state.in3d),
    j: () => orbit(15, 0),
    l: () => orbit(-15, 0),
    i: () => orbit(0, 10),
    k: () => orbit(0, -10),
    g: nextFloor,
    e: () => setAlone(!state.alone),
    f: () => change({ follow: !state.follow }),
    "?": () => byId("help").showModal(),
  }[key.toLowerCase()];
}

/** Whether the focused control has its own use for this key. */
function belongsToControl({ key, target }) {
  if (target.matches("#scrub")) return key.startsWith("Arrow");
  if (target.matches("button, summary, [type=checkbox]")) return key === " ";
  return target.matches("input, select");
}

export function wireKeys() {
  addEventListener("keydown", (event) => {
    // AltGr, which types brackets on many keyboards, counts as Ctrl and Alt together.
    if (event.metaKey || event.ctrlKey !== event.altKey || !event.key) return;
    if (byId("help").open || belongsToControl(event) || !sides.length) return;
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
  // After a click on a button, the space bar should still play and pause.
  addEventListener("click", ({ detail, target }) => {
    if (detail) target.closest("button, summary")?.blur();
  });
}
