// Live mode: pulling the run from the server a little ahead of the playhead.

import { address, readAddress, timeIn } from "evsim/address.js";
import { withIsolatedWords } from "evsim/bidi.js";
import { byId } from "evsim/dom.js";
import { unpackReply } from "evsim/frames.js";
import { readSettings, showMistake, showSettings, unapplied } from "evsim/settings.js";
import { sides } from "evsim/sides.js";
import {
  change,
  firstTime,
  goToEvent,
  keepSpeed,
  lastTime,
  load,
  seek,
  setDefaultSpeed,
  state,
} from "evsim/state.js";
import { showStatus } from "evsim/status.js";

/** How many rows of its past a run may hold before the older half is dropped. */
export const memory = { rows: 150_000 };

const CHECK_PERIOD = 2000; // Milliseconds between two checks that the server still has this run.
let [busy, starting] = [false, false];
let goal = null; // `{time, hash, playing}`: where the run is being brought back to.
let shownNotices = new Set();

/** Gives the reply, and the bytes of its columns. */
async function post(path, request) {
  const headers = {
    "Content-Type": "application/json",
    "X-Evsim-Token": state.document.live.token,
  };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(request) })
    .then(async (got) => ({ status: got.status, body: await got.arrayBuffer() }))
    .catch(() => null);
  // A new server on the same port has another token.
  if (!response || response.status === 403) {
    change({ lost: "gone", growing: false });
    throw new Error("The server has gone. Run evsim view --live again.");
  }
  const [reply, data] = unpackReply(response.body);
  if (response.status !== 200) throw new Error(reply.error);
  return [reply, data];
}

async function checkServer() {
  const { document, lost } = state;
  if (starting || lost === "gone") return;
  const [reply] = await post("/session", {}).catch(() => []);
  const isCurrent = !starting && document === state.document;
  if (isCurrent && reply && reply.session !== document.session)
    change({ lost: "taken", growing: false });
}

/** False if the server refuses, and then the run before it stands. */
async function start(request, settleSpeed, accepted) {
  starting = byId("restart").disabled = true;
  change({ computing: "Setting up the model." });
  const started = await post("/start", request).catch((error) => showMistake(error.message));
  if (started) {
    load(started[0]);
    accepted?.();
    [goal, shownNotices] = [null, new Set()];
    change({ growing: true, playing: false, lost: null });
    const { until, region } = state.document.live;
    const reply = await advance(until / 50, region);
    if (reply.again) return start({}, settleSpeed);
    settleSpeed();
  }
  starting = byId("restart").disabled = false;
  change({ computing: "" });
  return Boolean(started);
}

async function restart() {
  const { request, accept } = readSettings();
  const accepted = () => {
    accept();
    const filter = { ...state.filter, family: "", interaction: "" };
    change({ camera: { zoom: 1, x: 0, y: 0 }, filter });
  };
  if (await start(request, keepSpeed, accepted)) change({ playing: state.growing });
}

/** The same settings give the same run, so a moment of it can be had again. */
function returnTo(hash, playing) {
  goal = { time: timeIn(hash) ?? 0, hash, playing };
  change({ playing: false, computing: `Running up to time ${Number(goal.time.toPrecision(6))}.` });
}

async function advance(until, region) {
  const { runs, document } = state;
  const measures = document.measures.filter((name) => !state.unwatched.has(name));
  const request = { session: document.session, until, measures, region };
  const [reply, data] = await post("/advance", request).catch(async (error) => {
    await checkServer();
    return [{ chunks: [], notices: [error.message], stopped: true, refused: true }];
  });
  if (runs !== state.runs || (reply.refused && (state.lost || starting))) return {};
  for (const [side, chunk] of reply.chunks.entries()) runs[side].add(chunk, data);
  // A warning comes again with each reply, with newer figures.
  const withoutNumbers = (notice) => notice.replace(/[\d.,]+/g, "");
  const unseen = reply.notices.filter((notice) => !shownNotices.has(withoutNumbers(notice)));
  for (const notice of unseen) shownNotices.add(withoutNumbers(notice));
  change({ notices: [...state.notices, ...unseen.map(withIsolatedWords)] });
  if (reply.stopped) change({ growing: false });
  const cut = Math.min((firstTime() + lastTime()) / 2, state.time);
  if (cut > firstTime() && runs.some((run) => run.size > memory.rows)) {
    for (const run of runs) run.dropBefore(cut);
    if (state.why?.at < cut) change({ why: null });
  }
  return reply;
}

/** Play gives up the rest of the way. */
function approachGoal() {
  if (!state.playing) seek(goal.time);
  if (state.growing && !state.playing && lastTime() <= goal.time) return;
  const { hash, playing } = goal;
  goal = null;
  change({ computing: "" });
  if (state.playing) return;
  readAddress(hash);
  change({ playing: playing && state.growing });
}

/** Called on each frame. The lead lets a move be known before the playhead reaches its start. */
export async function keepAhead() {
  if (busy || starting) return;
  if (goal) approachGoal();
  if (state.stepFrom !== null) goToEvent(1, state.stepFrom);
  const lead = Math.max(1.5 * state.speed, 4 * state.typical);
  // Stepping from event to event also needs more, once it has come to the end.
  const wanted = state.playing ? lastTime() - state.time < lead : state.time >= lastTime();
  if (!state.growing || !wanted) return;
  busy = true;
  const search = state.stepFrom === null ? 0 : state.document.live.until / 50;
  const until = Math.max((goal?.time ?? state.time) + 1.5 * lead, lastTime() + search);
  const reply = await advance(until, sides[0].space.layout.region);
  if (reply.again) {
    const { hash, playing } = goal ?? { hash: address(), playing: state.playing };
    if (await start({}, keepSpeed)) returnTo(hash, playing);
  }
  busy = false;
  change();
}

export async function startLive() {
  byId("live").hidden = false;
  showSettings(state.document.live);
  showStatus();
  byId("settings").onsubmit = (event) => {
    event.preventDefault();
    if (!starting) restart();
  };
  // A reload could not bring back this run, or what has been typed.
  addEventListener("beforeunload", (event) => {
    if (state.lost || unapplied().length) event.preventDefault();
  });
  addEventListener("hashchange", () => returnTo(location.hash, false));
  setInterval(checkServer, CHECK_PERIOD);
  // Even after a reload: the server sends each part of a run only once.
  if ((await start({}, setDefaultSpeed)) && location.hash) returnTo(location.hash, false);
}
