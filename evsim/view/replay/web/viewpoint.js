// Choosing how the space is seen: its room, and in an Environment the view, angle and floor.

import { h } from "evsim/dom.js";
import { clamp } from "evsim/lists.js";
import { floorName } from "evsim/panes.js";
import { change, state } from "evsim/state.js";

const scenery = () => state.document.space?.scenery;
const floors = () => scenery()?.ground?.floors ?? [];

export function set3d(in3d) {
  change({ in3d: in3d && scenery()?.dimensions === 3 });
}

export function setFloor(floor) {
  change({ floor: floors().length > 1 && floors()[floor] ? floor : null });
}

/** From all the floors to each in turn, and back. */
export const nextFloor = () => setFloor((state.floor ?? -1) + 1);

export const setAlone = (alone) => change({ alone });

export function setAngle(turn, tilt) {
  change({ angle: { turn: turn - 360 * Math.round(turn / 360), tilt: clamp(tilt, 8, 88) } });
}

/** By degrees. */
export function orbit(round, up) {
  if (state.in3d) setAngle(state.angle.turn + round, state.angle.tilt + up);
}

/** The controls over a picture, and a function that brings them up to date. */
export function viewControls() {
  const toggle = (label, in3d) =>
    h("button", { onclick: () => set3d(in3d), "aria-keyshortcuts": "V" }, label);
  const buttons = scenery()?.dimensions === 3 ? [toggle("Plan", false), toggle("3D", true)] : [];
  const chooser =
    floors().length > 1 &&
    h(
      "select",
      { "aria-label": "Floor", onchange: ({ target }) => setFloor(target.selectedIndex - 1) },
      h("option", null, "All floors"),
      floors().map((floor) => h("option", null, floorName(floor))),
    );
  const enlarge = h(
    "button",
    { onclick: () => setAlone(!state.alone), "aria-keyshortcuts": "E" },
    "Enlarge",
  );
  const press = (button, pressed) => {
    if (button.ariaPressed !== `${pressed}`) button.ariaPressed = pressed;
  };
  const update = () => {
    for (const [i, button] of buttons.entries()) press(button, i === Number(state.in3d));
    press(enlarge, state.alone);
    enlarge.hidden = !state.runs.some((run) => run.has_events); // Then there is no ledger.
    const chosen = (state.floor ?? -1) + 1;
    if (chooser && chooser.selectedIndex !== chosen) chooser.selectedIndex = chosen;
  };
  return [h("span.viewpoint", null, buttons, chooser, enlarge), update];
}
