// What all the views share: the runs, the clock and the selection. Views only read it and draw.

import { withIsolatedWords } from "evsim/bidi.js";
import { OBLIQUE } from "evsim/projection.js";
import { clamp, lastAt, roundUp } from "evsim/lists.js";
import { Run } from "evsim/run.js";

export const state = {
  document: null,
  runs: [],
  notices: [],
  time: 0,
  playing: false,
  speed: 1, // Units of time a second.
  typical: 1, // How long an interaction usually lasts.
  side: 0, // The run that the selection and the pending events belong to.
  agent: null, // An id.
  why: null, // One of its decisions, or the same for a `wait`.
  window: { from: 0, span: 10 }, // Of the ledgers.
  follow: true,
  filter: { lanes: "active", family: "", interaction: "", ids: null },
  camera: { zoom: 1, x: 0, y: 0 }, // The shift is in shares of the picture's size.
  in3d: false, // Whether an Environment is seen in 3D, from `angle`.
  angle: OBLIQUE,
  floor: null, // The only one on show.
  alone: false, // Whether it takes the ledger's room too.
  growing: false, // In live mode, more of the run can be had.
  computing: "", // What live mode is waiting for, as a sentence.
  lost: null, // "taken" or "gone", once the server no longer has this run.
  stepFrom: null, // The time after which an event is looked for, while the run has none yet.
  unwatched: new Set(), // Measures that live mode does not ask for.
};

/** The playhead can go back to `firstTime`, which is later once live mode has dropped events. */
export const startTime = () => Math.max(...state.runs.map((run) => run.start ?? 0));
export const firstTime = () => Math.max(...state.runs.map((run) => run.from ?? 0));
export const lastTime = () => Math.max(...state.runs.map((run) => run.to));
export const revision = () => state.runs.map((run) => run.revision).join();
export const chosenRun = () => state.runs[state.side];
export const usualSpan = () => (innerWidth < 680 ? 5 : 8) * state.typical;

/** A field's highest value in any run, so that runs side by side share one scale. */
export const peakOf = (id) => Math.max(...state.runs.map((run) => run.fields.get(id)?.peak ?? 0));

/** The presences on show. A decision is explained among those removed at its instant too. */
export function onShow(run, time) {
  const explaining = state.why?.at === time;
  const stays = ({ to, agent }) => to > time || (explaining && agent.removed === time);
  const drawn = (presence) => !run.looks[presence.agent.lookAt(time, presence)].hidden;
  return run.presences
    .touching(time, time)
    .filter((presence) => stays(presence) && drawn(presence));
}

let painter = null;
let requested = false;

export function paintWith(paint) {
  painter = paint;
  change();
}

/** Update the state, and draw a frame soon. */
export function change(patch) {
  Object.assign(state, patch);
  if (requested || !painter) return;
  requested = true;
  requestAnimationFrame((now) => {
    requested = false;
    painter(now);
  });
}

export function load({ runs, ...document }) {
  const built = runs.map((run) => new Run(run, document.space));
  const notices = document.notices.map(withIsolatedWords);
  change({ document, runs: built, notices, side: 0, agent: null, why: null });
  change({ time: firstTime(), stepFrom: null, follow: true, floor: null });
  change({ in3d: state.in3d && document.space?.scenery?.dimensions === 3 });
}

/** Choose a speed and a window in which one interaction can be watched. */
export function setDefaultSpeed() {
  const usual = state.runs.map((run) => {
    const lengths = run.records.all
      .slice(0, 5000)
      .map((record) => (record.kept || record.due === null ? 0 : record.due - record.start))
      .filter((length) => length > 0)
      .sort((a, b) => a - b);
    const betweenFrames = run.crowdAt(run.to) ? state.document.live.every : 0;
    return lengths[Math.floor(0.6 * lengths.length)] ?? betweenFrames;
  });
  let typical = Math.max(...usual) || (lastTime() - firstTime()) / (state.growing ? 5 : 50) || 1;
  // Bodies move in seconds, however long or short their interactions are.
  if (state.document.space?.scenery) typical = clamp(typical, 1, 5);
  change({ typical });
  const length = state.growing ? Infinity : lastTime() - firstTime() || Infinity;
  const window = { from: firstTime(), span: Math.min(usualSpan(), length) };
  change({ speed: roundUp(0.7 * typical), window });
}

/** For a new run in place of another. The speeds on offer follow from `typical`. */
export function keepSpeed() {
  const { speed, typical } = state;
  setDefaultSpeed();
  const isOffered = state.typical / 30 <= speed && speed <= 100 * state.typical;
  change(isOffered ? { speed } : { speed, typical });
}

export function seek(time) {
  change({ time: clamp(time, firstTime(), lastTime()), stepFrom: null });
}

/** Stop at a moment, and bring it into view. */
export function goTo(time) {
  seek(time);
  change({ playing: false, follow: true });
}

export function togglePlay() {
  if (!state.playing && !state.growing && state.time >= lastTime()) seek(firstTime());
  change({ playing: !state.playing, why: state.why?.wait ? state.why : null });
}

export function goToEvent(direction, from = state.time) {
  const times = state.runs.map(({ instants }) => {
    const i = lastAt(instants, from, (time) => time);
    if (direction > 0) return instants[i + 1] ?? Infinity;
    return instants[instants[i] === from ? i - 1 : i] ?? firstTime();
  });
  const time = direction > 0 ? Math.min(...times) : Math.max(...times);
  goTo(time);
  // It looks no further than the length of a run, as nothing may ever happen again.
  if (time === Infinity && state.growing && lastTime() < from + state.document.live.until)
    change({ stepFrom: from });
}

/** The event that a time from a message or a file stands for, or else that time. */
export function eventNear(time) {
  for (const { instants, resolution } of [chosenRun(), ...state.runs]) {
    const i = lastAt(instants, time, (instant) => instant);
    const [before, after] = [time - instants[i], instants[i + 1] - time];
    const nearest = instants[before <= after || Number.isNaN(after) ? i : i + 1];
    // Messages give twelve digits.
    if (Math.abs(nearest - time) <= resolution / 2 + 1e-11 * time) return nearest;
  }
  return time;
}

/** The next or previous forbidden overlap of a run, going round at the ends. */
export function goToOverlap(side, direction) {
  const { all } = state.runs[side].overlaps;
  const here = side === state.side ? (state.agent ?? -1) : -1;
  const order = (o) => Math.max(o.from, firstTime()) - state.time || o.agent - here;
  const found =
    direction > 0
      ? (all.find((o) => order(o) > 0) ?? all[0])
      : (all.findLast((o) => order(o) < 0) ?? all.at(-1));
  if (!found) return;
  select(side, found.agent);
  goTo(found.from);
}

export function select(side, agent) {
  change({ side, agent, why: null });
}

export function explain(decision) {
  const isOwn = chosenRun().agents.get(state.agent)?.decisions.includes(decision);
  change({ agent: isOwn ? state.agent : decision.agent, why: decision });
  goTo(decision.at);
}

export function setWindow(from, span) {
  const length = Math.max(lastTime() - firstTime(), state.growing ? 100 * state.typical : 0) || 1;
  span = clamp(span, Math.min(state.typical / 1000, length), length);
  const latest = state.growing ? lastTime() : lastTime() - span;
  change({ window: { from: clamp(from, firstTime(), latest), span } });
}

export function zoomWindow(factor, about) {
  const { from, span } = state.window;
  const inView = state.time >= from && state.time <= from + span;
  about ??= inView ? state.time : from + span / 2;
  setWindow(about - (about - from) / factor, span / factor);
  const now = state.window;
  if (state.time < now.from || state.time > now.from + now.span) change({ follow: false });
}

export function panWindow(share) {
  setWindow(state.window.from + share * state.window.span, state.window.span);
  change({ follow: false });
}

/** The ledger turns a page at a time, because bars that stand still are easier to read. */
export function followPlayhead() {
  const { from, span } = state.window;
  if (!state.follow || (state.time >= from && state.time <= from + span)) return;
  setWindow(state.time - (state.playing ? 0.1 : 0.4) * span, span);
}
