// The theme and the size of the text. Neither is stored, as a page in a sandbox may store nothing.

import { byId, restyle, textScale } from "evsim/dom.js";
import { clamp } from "evsim/lists.js";
import { readTheme } from "evsim/palette.js";
import { change } from "evsim/state.js";

const SIZES = [1, 1.2, 1.45, 1.75];
const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

/** A picture that is kept from frame to frame must be painted again when `revision` changes. */
export const display = { scale: 1, revision: 0 };

let chosenDark = null; // Until the reader chooses, the system does.
let size = 0;

function apply() {
  const dark = chosenDark ?? system.matches;
  root.classList.toggle("dark", dark);
  root.style.setProperty("--text", SIZES[size]);
  byId("theme").ariaPressed = dark;
  byId("smaller").ariaDisabled = size === 0;
  byId("larger").ariaDisabled = size === SIZES.length - 1;
  Object.assign(display, { scale: textScale(), revision: display.revision + 1 });
  readTheme();
  restyle();
  change();
}

export function switchTheme() {
  chosenDark = !root.classList.contains("dark");
  apply();
}

export function changeTextSize(direction) {
  size = clamp(size + direction, 0, SIZES.length - 1);
  apply();
}

export function wireDisplay() {
  byId("theme").onclick = switchTheme;
  byId("smaller").onclick = () => changeTextSize(-1);
  byId("larger").onclick = () => changeTextSize(1);
  system.onchange = apply;
  addEventListener("resize", () => textScale() !== display.scale && apply());
  apply();
}
