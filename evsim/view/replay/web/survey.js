// What the figures on flow and congestion share: the reader's choices, the window that they cover,
// the bodies that they count, and sums over samples at whole seconds.

import { entry, lastAt } from "evsim/lists.js";
import { change, state } from "evsim/state.js";

export const USUAL_WINDOW = 30;
export const BOTTLENECK = 1; // The least mean number held up at a place, for it to be called one.
const KEPT = 400; // Seconds either side of the playhead whose samples are remembered.

export const survey = {
  density: false,
  speeds: false,
  seconds: USUAL_WINDOW, // The length of the window.
  lines: [], // That the reader has drawn: `{name, level, ends: [x0, y0, x1, y1]}`.
  drawing: false,
  sketch: null, // The line that is being drawn.
};

export function setSurvey(patch) {
  Object.assign(survey, patch);
  change();
}

/** The layers that suit this page. */
export function layersOnOffer() {
  const scenery = state.document.space?.scenery;
  const walks = (family) => family.built_in && !family.vehicle && family.met > 0;
  const walkers = state.runs.some((run) => run.families.some(walks));
  return {
    density: Boolean(scenery) && (walkers || !scenery.roads),
    speeds: Boolean(scenery?.roads),
  };
}

/** After a restart in live mode, the space may be another. */
export function fitSurvey() {
  const scenery = state.document.space?.scenery;
  const floors = scenery ? (scenery.ground?.floors.length ?? 1) : 0;
  setSurvey({
    density: survey.density && floors > 0,
    speeds: survey.speeds && Boolean(scenery?.roads),
    lines: survey.lines.filter(({ level }) => level < floors),
    drawing: false,
  });
}

export function toggleLayers() {
  setSurvey(survey.density || survey.speeds ? { density: false, speeds: false } : layersOnOffer());
}

/** A line is kept to the centimetre, so that its ends as shown are those that count. */
export function addLine({ ends, level }) {
  const rounded = ends.map((value) => Number(value.toFixed(2)));
  const number = Math.max(0, ...survey.lines.map((line) => line.number)) + 1;
  const line = { number, name: `Line ${number}`, level, ends: rounded };
  const isLine = rounded[0] !== rounded[2] || rounded[1] !== rounded[3];
  setSurvey({
    lines: isLine ? [...survey.lines, line] : survey.lines,
    drawing: false,
    sketch: null,
  });
}

/** The entry of `run.regions` that is in force. A figure never reaches back beyond it. */
export const regionNow = (run) => run.regions[Math.max(0, lastAt(run.regions, state.time))];

/** The whole seconds (from, to] up to the playhead. They cannot begin before `first`. */
export function windowOf(run) {
  const to = Math.floor(Math.min(state.time, run.to));
  const first = Math.ceil(Math.max(run.from, regionNow(run).at));
  const from = Math.min(to, Math.max(first, to - survey.seconds));
  return { from, to, first, seconds: to - from };
}

const counts = new WeakMap();

/** Whether it is a body that can move, and that keeps to the ground. */
export function isCounted(presence) {
  const { agent, from } = presence;
  if (!agent.body || agent.body.flies) return false;
  return entry(counts, presence, () => !agent.fieldsAt(from, presence).get("fixed"));
}

/**
 * Gives a function of a run, whose result has `means` over the window and the `latest` sample, as
 * Maps from a key to numbers. `sample(run, body, add)` is called for each counted body at each
 * whole second, and calls `add(key, numbers)`. A body is `{presence, second, pose, moved}`, where
 * `moved` is how many metres it is from its place a second before, or null if it was not there.
 */
export function sampled(sample) {
  const runs = new WeakMap();
  const addTo = (sums, key, numbers) => {
    const sum = entry(sums, key, () => numbers.map(() => 0));
    for (let i = 0; i < sum.length; i++) sum[i] += numbers[i];
  };
  const take = (run, second) => {
    const sums = new Map();
    const add = (key, numbers) => addTo(sums, key, numbers);
    for (const presence of run.presences.at(second).filter(isCounted)) {
      const { agent } = presence;
      const before = agent.presenceAt(second - 1) && agent.poseAt(second - 1);
      const pose = agent.poseAt(second);
      const moved = before ? Math.hypot(pose.x - before.x, pose.y - before.y) : null;
      sample(run, { presence, second, pose, moved }, add);
    }
    return sums;
  };
  return (run) => {
    const kept = entry(runs, run, () => ({ samples: new Map() }));
    const { from, to, seconds } = windowOf(run);
    if (kept.result?.from === from && kept.result.to === to) return kept.result;
    const { samples } = kept;
    const means = new Map();
    for (let second = from + 1; second <= to; second++) {
      for (const [key, numbers] of entry(samples, second, () => take(run, second)))
        addTo(means, key, numbers);
    }
    for (const [key, sums] of means)
      means.set(
        key,
        sums.map((sum) => sum / seconds),
      );
    for (const second of samples.keys()) if (Math.abs(second - to) > KEPT) samples.delete(second);
    kept.result = { from, to, means, latest: (seconds && samples.get(to)) || new Map() };
    return kept.result;
  };
}

/** The place of a value among `bounds`: -1 below the first. */
export const classOf = (bounds, value) => lastAt(bounds, value, (bound) => bound);
