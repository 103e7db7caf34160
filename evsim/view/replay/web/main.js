// Unpacks the document, and draws each frame.

import { readAddress, writeAddress } from "evsim/address.js";
import { wireControls, writeClock, writeControls } from "evsim/controls.js";
import { byId } from "evsim/dom.js";
import { wireInspector, writeInspector } from "evsim/inspector.js";
import { wireKeys } from "evsim/keys.js";
import { writeLegends } from "evsim/legend.js";
import { keepAhead, startLive } from "evsim/live.js";
import { writeMatrix } from "evsim/matrix.js";
import { writeMeasures } from "evsim/measures.js";
import { writePending } from "evsim/pending.js";
import { drawSides, writeSides } from "evsim/sides.js";
import {
  change,
  followPlayhead,
  lastTime,
  load,
  paintWith,
  seek,
  state,
  setDefaultSpeed,
} from "evsim/state.js";
import { writeStatus } from "evsim/status.js";

const TEXT_PERIOD = 125; // Milliseconds between updates of the text, while playing.
let [played, written, pressed] = [null, 0, false];

async function unpack() {
  const text = atob(byId("document").textContent);
  byId("document").remove();
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

function play(now) {
  const before = state.time;
  // A tab that was hidden does not leap ahead.
  seek(before + (state.speed * Math.min(now - (played ?? now), 250)) / 1000);
  const pause = state.document.live?.until;
  if (before < pause && state.time >= pause) change({ time: pause, playing: false });
  if (state.time >= lastTime() && !state.growing) change({ playing: false });
}

function paint(now) {
  if (state.playing) play(now);
  played = state.playing ? now : null;
  followPlayhead();
  drawSides();
  writeClock();
  if (state.document.live) keepAhead();
  writeAddress();
  // A button that was rebuilt between press and release would lose the click.
  if (state.playing && (pressed || now - written < TEXT_PERIOD)) return;
  written = now;
  if (state.document.live) writeStatus();
  for (const write of [
    writeControls,
    writeSides,
    writeLegends,
    writeMeasures,
    writeMatrix,
    writePending,
    writeInspector,
  ])
    write();
}

load(await unpack());
setDefaultSpeed();
wireControls();
wireInspector();
wireKeys();
for (const type of ["pointerdown", "pointerup", "pointercancel"]) {
  addEventListener(
    type,
    ({ target }) => (pressed = type === "pointerdown" && target.matches("aside button")),
  );
}
if (state.document.live) await startLive();
else {
  readAddress(location.hash);
  addEventListener("hashchange", () => readAddress(location.hash));
}
document.body.classList.remove("loading");
paintWith(paint);
