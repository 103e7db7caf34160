// The playback bar, the ledger's filters, the title and the notices.

import { wireDisplay } from "evsim/display.js";
import { byId, fill, h, keepFocus, setCutText, setText } from "evsim/dom.js";
import { following, setFollowing } from "evsim/following.js";
import { roundUp } from "evsim/lists.js";
import {
  change,
  firstTime,
  goToEvent,
  lastTime,
  seek,
  state,
  togglePlay,
  zoomWindow,
} from "evsim/state.js";
import { wireSurvey } from "evsim/surveypanel.js";
import { decimals, when } from "evsim/words.js";

function speeds() {
  const all = [roundUp(state.typical / 30)];
  while (all.at(-1) < 100 * state.typical) all.push(roundUp(all.at(-1) * 1.5));
  return all;
}

export function changeSpeed(direction) {
  change({ speed: speeds()[speeds().indexOf(state.speed) + direction] ?? state.speed });
}

/** "3, 7-9" as [[3, 3], [7, 9]], or null if it names none. */
function ranges(text) {
  const found = [...text.matchAll(/(\d+)(?:\s*[-–]\s*(\d+))?/g)];
  return found.length ? found.map(([, low, high]) => [Number(low), Number(high ?? low)]) : null;
}

export function wireControls() {
  byId("play").onclick = togglePlay;
  byId("previous").onclick = () => goToEvent(-1);
  byId("next").onclick = () => goToEvent(1);
  byId("scrub").oninput = ({ target }) => {
    seek(target.valueAsNumber);
    change({ follow: true });
  };
  byId("speed").onchange = ({ target }) => change({ speed: Number(target.value) });
  byId("follow").onchange = ({ target }) => change({ follow: target.checked });
  byId("zoom-in").onclick = () => zoomWindow(1.6);
  byId("zoom-out").onclick = () => zoomWindow(1 / 1.6);
  for (const name of ["lanes", "family", "interaction", "ids"]) {
    byId(name).oninput = ({ target: { value } }) => {
      change({ filter: { ...state.filter, [name]: name === "ids" ? ranges(value) : value } });
    };
  }
  byId("open-help").onclick = () => byId("help").showModal();
  byId("close-help").onclick = () => byId("help").close();
  byId("follow-agent").onclick = () => setFollowing(!following.on);
  for (const id of ["title", "summary"])
    byId(id).onclick = () => byId(id).classList.toggle("whole");
  keepFocus();
  wireDisplay();
  wireSurvey();
}

function setOptions(id, choices, chosen) {
  fill(byId(id), JSON.stringify(choices), () =>
    choices.map(([value, text]) => h("option", { value }, text)),
  );
  if (byId(id).value !== String(chosen)) byId(id).value = chosen;
}

export function writeClock() {
  setText(byId("time"), state.time.toFixed(decimals()));
  const scrub = byId("scrub");
  for (const [name, value] of [
    ["min", firstTime()],
    ["max", lastTime()],
    ["value", state.time],
  ]) {
    if (scrub[name] !== String(value)) scrub[name] = value;
  }
}

export function writeControls() {
  const { title, summary } = state.document;
  setCutText(byId("title"), title);
  setCutText(byId("summary"), summary);
  setText(byId("play"), state.playing ? "Pause" : "Play");
  setText(byId("until"), when(lastTime()));
  byId("follow").checked = state.follow;
  byId("follow-agent").hidden = !state.document.space;
  byId("follow-agent").ariaPressed = following.on;
  setOptions(
    "speed",
    speeds().map((speed) => [speed, `${speed} per second`]),
    state.speed,
  );
  const named = (list) => [...new Set(state.runs.flatMap(list))].map((name) => [name, name]);
  const families = named((run) =>
    run.families.filter((family) => family.looks.size).map((family) => family.name),
  );
  setOptions("family", [["", "Families"], ...families], state.filter.family);
  const interactions = named((run) =>
    run.rows.filter((row) => row.spans.length).map((row) => row.interaction),
  );
  setOptions("interaction", [["", "Interactions"], ...interactions], state.filter.interaction);
  fill(byId("notices"), JSON.stringify(state.notices), () =>
    state.notices.map((notice) =>
      h(
        "div.notice",
        null,
        h("p", null, notice),
        h(
          "button",
          {
            "aria-label": "Dismiss",
            onclick: () => change({ notices: state.notices.filter((n) => n !== notice) }),
          },
          "✕",
        ),
      ),
    ),
  );
}
