// The keyboard. The help in index.html lists these keys.

import { changeSpeed } from "evsim/controls.js";
import { changeTextSize, switchTheme } from "evsim/display.js";
import { byId } from "evsim/dom.js";
import { following, setFollowing } from "evsim/following.js";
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
import { setSurvey, survey, toggleLayers } from "evsim/survey.js";
import { nextFloor, orbit, setAlone, set3d } from "evsim/viewpoint.js";
import { explainLatest } from "evsim/why.js";

/** The one that the keys act on, unless another has the focus. */
const usualView = () =>
  sides[state.side][document.body.classList.contains("alone") ? "space" : "ledger"];

function back() {
  if (survey.drawing) setSurvey({ drawing: false, sketch: null });
  else if (state.why) change({ why: null });
  else select(state.side, null);
}

function actionFor({ key, shiftKey, target }) {
  const focused = sides
    .flatMap((side) => [side.space, side.ledger])
    .find((view) => view.element.contains(target));
  const view = focused ?? usualView();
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
    escape: back,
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
    c: () => setFollowing(!following.on),
    h: toggleLayers,
    t: switchTheme,
    "<": () => changeTextSize(-1),
    ">": () => changeTextSize(1),
    "?": () => byId("help").showModal(),
  }[key.toLowerCase()];
}

let clicked = false; // Whether the pointer put the focus where it is, and not the Tab key.

/** Whether the focused control has its own use for this key. */
function belongsToControl({ key, target }) {
  if (target.matches("textarea, input:not([type=range], [type=checkbox])")) return true;
  if (key === "ArrowLeft" || key === "ArrowRight") return false;
  if (byId("help").open || target.matches("select")) return true;
  if (target.matches("[type=checkbox]")) return key === " ";
  // After a click on a button, the space bar should still play and pause.
  return key === " " && !clicked && target.matches("button, summary");
}

export function wireKeys() {
  addEventListener("pointerdown", () => (clicked = true));
  addEventListener("keydown", (event) => {
    if (event.key === "Tab") clicked = false;
    // AltGr, which types brackets on many keyboards, counts as Ctrl and Alt together.
    if (event.metaKey || event.ctrlKey !== event.altKey || !event.key || !sides.length) return;
    // A text box gives up the focus once it has been answered, so that the keys work again.
    if (event.target !== document.body && document.activeElement === document.body)
      usualView().focus();
    if (belongsToControl(event)) return;
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
