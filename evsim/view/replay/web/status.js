// Live mode's status line, and the label that says how far back the slider goes.

import { isolated } from "evsim/bidi.js";
import { byId, h, setText } from "evsim/dom.js";
import { unapplied } from "evsim/settings.js";
import { firstTime, lastTime, startTime, state } from "evsim/state.js";
import { when } from "evsim/words.js";

const STEADY = 1000; // Milliseconds. A slow model would else flicker between two states.
let stalledAt = -Infinity;
const [title, detail, pending] = [h("b"), h("span"), h("span.unapplied")];
const line = h("p", { id: "status", role: "status" }, title, " ", detail, " ", pending);
const earliest = h("span.quiet", { id: "earliest", hidden: true });

export function showStatus() {
  byId("transport").after(line);
  byId("scrub").before(earliest);
}

/** Its name, its title and a sentence. */
function status() {
  const { lost, computing, playing, growing, time, document } = state;
  const kept = `This tab still replays it up to ${when(lastTime())}.`;
  if (lost === "gone")
    return ["gone", "The server has gone.", `${kept} For more, run evsim view --live again.`];
  if (lost === "taken")
    return ["taken", "Another tab has taken over the run.", `${kept} Restart takes it back.`];
  if (computing) return ["computing", "Computing.", computing];
  if (growing && time >= lastTime() && time !== document.live.until) stalledAt = performance.now();
  if (playing && growing && performance.now() - stalledAt < STEADY)
    return ["computing", "Computing.", "The model is slower than this speed."];
  if (playing) return ["playing", "Playing.", ""];
  if (!growing && time >= lastTime())
    return ["ended", "Ended.", `An error stopped the run at ${when(lastTime())}.`];
  if (state.stepFrom !== null) return ["computing", "Computing.", "Looking for the next event."];
  if (time === document.live.until)
    return ["ended", "Ended.", `The run has reached ${when(time)}. Play goes on beyond that.`];
  return ["paused", "Paused.", ""];
}

export function writeStatus() {
  const [name, heading, sentence] = status();
  const changed = unapplied().map(isolated).join(", ");
  const verb = byId("mistake").textContent ? "was refused" : "is not applied until you Restart";
  line.dataset.state = name;
  setText(title, heading);
  setText(detail, sentence);
  setText(pending, changed && `The change to ${changed} ${verb}.`);
  setText(byId("live-status"), changed && "Not applied");
  earliest.hidden = firstTime() <= startTime();
  setText(earliest, `back to ${when(firstTime())}`);
  earliest.title = "Earlier events were dropped to save memory. The charts and counts keep them.";
}
