// Following the selected agent: the camera stays on it, and it leaves a trail.

import { offset } from "evsim/agent.js";
import { memberOf } from "evsim/frames.js";
import { SELECTED, inkOn, stroke } from "evsim/palette.js";
import { change, chosenRun, state } from "evsim/state.js";

const STEPS = 240; // Of a trail.
const SHADES = 4;

export const following = { on: false };
let begins = false;

export function setFollowing(on) {
  begins = on && !following.on;
  following.on = on && Boolean(state.document.space);
  change();
}

/** How far back in time a trail goes. */
export const trailSpan = () => (state.document.space?.scenery ? 60 : 20 * state.typical);

/** Where an agent is drawn, or undefined. In a crowd it glides from one frame to the next. */
function poseOf(run, id, time) {
  const agent = run.agents.get(id);
  if (agent?.presenceAt(time)) return agent.poseAt(time);
  const frame = run.crowdAt(time);
  const here = frame && memberOf(frame, id)?.pose;
  const next = here && run.frames.after(frame);
  const there = next?.groups && memberOf(next, id)?.pose;
  if (!there) return here ?? undefined;
  const { width, height, wraps } = run.space;
  const share = (time - frame.at) / (next.at - frame.at);
  const along = (from, to, side) => {
    const place = from + share * offset(from, to, side, wraps);
    return wraps ? (place + side) % side : place;
  };
  return { x: along(here.x, there.x, width), y: along(here.y, there.y, height) };
}

/** From a view of the whole space it closes in first. Any other zoom is the reader's, and stays. */
export function centreOnAgent(run, layout) {
  const pose = poseOf(run, state.agent, state.time);
  if (!pose) return;
  const body = run.agents.get(state.agent)?.body;
  if (begins && state.camera.zoom === 1) {
    const whole = Math.max(run.space.width, run.space.height);
    const half = Math.min(whole / 6, body ? Math.min(60 * body.reach, 70) : 20);
    const { x, y } = pose;
    change({ camera: layout.cameraOn([x - half, y - half, x + half, y + half]) });
    layout.frame(layout);
  }
  begins = false;
  const camera = layout.centredOn(body ? { ...pose, z: pose.z + body.height / 2 } : pose);
  const moves = ["x", "y"].some((axis) => Math.abs(camera[axis] - state.camera[axis]) > 1e-9);
  if (moves) change({ camera });
}

/** Its places at even times up to now. The times stay the same as the run plays, so it is steady. */
export function trailOf(run, id, time) {
  const step = trailSpan() / STEPS;
  const times = Array.from(
    { length: STEPS },
    (_, i) => (Math.ceil(time / step) - STEPS + i) * step,
  );
  return [...times, time].map((at) => (at >= run.from ? poseOf(run, id, at) : undefined));
}

export function strokeTrail(pen) {
  stroke(pen, inkOn(SELECTED), 4);
  stroke(pen, SELECTED, 2.2);
}

/** A layer. The older a part of the trail is, the fainter. */
export function trail(pen, { run, time, layout }) {
  if (!following.on || !run.space || run !== chosenRun() || state.agent === null) return;
  const { width, height, wraps } = run.space;
  const poses = trailOf(run, state.agent, time);
  const points = poses.map((pose) => pose && layout.point(pose));
  const wrapped = (a, b) =>
    wraps && (Math.abs(a.x - b.x) > width / 2 || Math.abs(a.y - b.y) > height / 2);
  pen.lineJoin = "round";
  for (let shade = 0; shade < SHADES; shade++) {
    const [first, last] = [shade, shade + 1].map((n) => (n * STEPS) / SHADES);
    pen.beginPath();
    for (let i = first; i <= last; i++) {
      const joined = i > first && points[i] && points[i - 1] && !wrapped(poses[i], poses[i - 1]);
      if (points[i]) pen[joined ? "lineTo" : "moveTo"](points[i].x, points[i].y);
    }
    pen.globalAlpha = 0.4 + (0.6 * shade) / (SHADES - 1);
    strokeTrail(pen);
  }
}
