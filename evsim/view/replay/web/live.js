// Live mode: the settings, and pulling the run from the server a little ahead of the playhead.

import { byId, h, setText } from "evsim/dom.js";
import { unpackReply } from "evsim/frames.js";
import { sides } from "evsim/sides.js";
import { change, firstTime, lastTime, load, state, setDefaultSpeed } from "evsim/state.js";

/** How many rows of its past a run may hold before the older half is dropped. */
export const memory = { rows: 150_000 };

let busy = false;
let shownNotices = new Set();

/** Gives the reply, and the bytes of its columns. */
async function post(path, request) {
  const headers = {
    "Content-Type": "application/json",
    "X-Evsim-Token": state.document.live.token,
  };
  const response = await fetch(path, {
    method: "POST",
    headers,
    body: JSON.stringify(request),
  }).catch(() => {
    throw new Error("The server has stopped. Start evsim view --live again.");
  });
  const [reply, data] = unpackReply(await response.arrayBuffer());
  if (!response.ok) throw new Error(reply.error);
  return [reply, data];
}

function field(label, name, value, choices, hint) {
  const input = choices?.length
    ? h(
        "select",
        { name },
        [...new Set([...choices, value])].map((choice) =>
          h("option", { value: choice, selected: choice === value }, choice || "none"),
        ),
      )
    : h("input", { name, value, autocomplete: "off" });
  return h("label", { title: hint }, h("span", null, label), input);
}

function showSettings({ parameters, engines: labels, choices, seed, step, effects }) {
  // Unless --effects says otherwise, that is what "event" means.
  const engines = labels.map((label) => (label === "event(end)" && !effects ? "event" : label));
  byId("controls").replaceChildren(
    field("engine", "engine", engines[0], choices),
    field("beside", "engine", engines[1] ?? "", ["", ...choices], "A second engine, side by side"),
    field("seed", "seed", seed),
    field("step", "step", step, null, "Of the stepped engines"),
    ...parameters.map(({ name, value, choices, takes }) =>
      field(name, `set ${name}`, value, choices, takes),
    ),
  );
}

function settings() {
  const form = new FormData(byId("settings"));
  // What is not a number goes as it was typed, for the server to name the mistake.
  const numeric = (text) =>
    text.trim() && Math.abs(text) <= Number.MAX_SAFE_INTEGER ? Number(text) : text;
  const parameters = [...form]
    .filter(([name]) => name.startsWith("set "))
    .map(([name, text]) => [name.slice(4), text]);
  return {
    parameters: Object.fromEntries(parameters),
    engines: form.getAll("engine").filter(Boolean),
    seed: numeric(form.get("seed")),
    step: numeric(form.get("step")),
  };
}

async function start(request, playing) {
  byId("restart").disabled = true;
  setText(byId("live-status"), "Setting up…");
  const grew = state.growing;
  change({ growing: false, playing: false });
  try {
    const [document] = await post("/start", request);
    load(document);
    shownNotices = new Set();
    setText(byId("mistake"), "");
    change({
      growing: true,
      camera: { zoom: 1, x: 0, y: 0 },
      filter: { ...state.filter, family: "", interaction: "" },
    });
    const { until, region } = state.document.live;
    await advance(until / 50, region);
    setDefaultSpeed();
    change({ playing: playing && state.growing });
  } catch (error) {
    setText(byId("mistake"), error.message);
    change({ growing: grew });
  }
  byId("restart").disabled = false;
  setText(byId("live-status"), "");
}

async function advance(until, region) {
  const { runs, document } = state;
  const measures = document.measures.filter((name) => !state.unwatched.has(name));
  const [reply, data] = await post("/advance", {
    session: document.session,
    until,
    measures,
    region,
  }).catch((error) => [{ chunks: [], notices: [error.message], stopped: true, refused: true }]);
  if (runs !== state.runs || (reply.refused && !state.growing)) return;
  for (const [side, chunk] of reply.chunks.entries()) runs[side].add(chunk, data);
  // A warning comes again with each reply, with newer figures.
  const withoutNumbers = (notice) => notice.replace(/[\d.,]+/g, "");
  const unseen = reply.notices.filter((notice) => !shownNotices.has(withoutNumbers(notice)));
  for (const notice of unseen) shownNotices.add(withoutNumbers(notice));
  change({ notices: [...state.notices, ...unseen] });
  if (reply.stopped) change({ growing: false });
  const cut = Math.min((firstTime() + lastTime()) / 2, state.time);
  if (cut > firstTime() && runs.some((run) => run.size > memory.rows)) {
    for (const run of runs) run.dropBefore(cut);
    if (state.why?.at < cut) change({ why: null });
  }
}

/** Called on each frame. The lead lets a move be known before the playhead reaches its start. */
export async function keepAhead() {
  const lead = Math.max(1.5 * state.speed, 4 * state.typical);
  // Stepping from event to event also needs more, once it has come to the end.
  const wanted = state.playing ? lastTime() - state.time < lead : state.time >= lastTime();
  if (busy || !state.growing || !wanted || byId("restart").disabled) return;
  busy = true;
  await advance(Math.max(state.time + 1.5 * lead, lastTime()), sides[0].space.layout.region);
  busy = false;
}

export function startLive() {
  byId("live").hidden = false;
  showSettings(state.document.live);
  byId("settings").onsubmit = (event) => {
    event.preventDefault();
    start(settings(), true);
  };
  // Even after a reload: the server sends each part of a run only once.
  return start({}, false);
}
