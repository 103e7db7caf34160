// The moment and the selection, kept in the address so that it can be shared.

import { OBLIQUE } from "evsim/projection.js";
import { clamp, lastAt } from "evsim/lists.js";
import { change, chosenRun, goTo, select, setWindow, state } from "evsim/state.js";
import { setAlone, setAngle, setFloor, set3d } from "evsim/viewpoint.js";

export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const read = (name) =>
    Number.isFinite(parseFloat(given.get(name))) ? parseFloat(given.get(name)) : null;
  select(clamp(Math.floor(read("side") ?? 0), 0, state.runs.length - 1), read("agent"));
  if (read("t") !== null) goTo(read("t"));
  if (read("span") > 0) setWindow(read("from") ?? state.time - 0.4 * read("span"), read("span"));
  const { scenery, width, height } = state.document.space ?? {};
  if (scenery) {
    set3d(given.get("view") === "3d");
    setAngle(read("turn") ?? OBLIQUE.turn, read("tilt") ?? OBLIQUE.tilt);
    setFloor(read("floor"));
    setAlone(read("large") === 1);
    const shift = (name, side) => 0.5 - clamp((read(name) ?? side / 2) / side, 0, 1);
    const zoom = clamp(read("zoom") ?? 1, 1, 2000);
    change({ camera: { zoom, x: shift("x", width), y: shift("y", height) } });
  }
  const decisions = chosenRun().agents.get(state.agent)?.decisions ?? [];
  if (read("why") !== null)
    change({ why: decisions[lastAt(decisions, read("why")) - (read("back") ?? 0)] ?? null });
}

/** In an Environment: the view, the floor, and the place in the middle of the picture. */
function viewpoint() {
  const { in3d, angle, floor, camera, alone } = state;
  const { scenery, width, height } = state.document.space ?? {};
  const round = (value) => Number(value.toFixed(2));
  const [x, y] = [width * (0.5 - camera.x), height * (0.5 - camera.y)].map(round);
  const aimed = scenery && (camera.zoom > 1 || camera.x || camera.y);
  return {
    ...(in3d && { view: "3d", turn: round(angle.turn), tilt: round(angle.tilt) }),
    ...(floor !== null && { floor }),
    ...(alone && { large: 1 }),
    ...(aimed && { zoom: round(camera.zoom), x, y }),
  };
}

function address() {
  const { time, agent, side, why, window } = state;
  const parts = { t: time };
  if (agent !== null) parts.agent = agent;
  if (side) parts.side = side;
  if (why) {
    // An agent may decide several times at one instant: `back` counts from the last of them.
    const { decisions } = chosenRun().agent(why.agent);
    const back = lastAt(decisions, why.at) - decisions.indexOf(why);
    Object.assign(parts, { why: why.at }, back ? { back } : {});
  }
  Object.assign(parts, viewpoint());
  const short = (value) => Number(value.toPrecision(9));
  return `#${new URLSearchParams({ ...parts, from: short(window.from), span: short(window.span) })}`;
}

let timer = null;

/** Only once things are still, as browsers limit how often an address may change. */
export function writeAddress() {
  clearTimeout(timer);
  if (!state.playing) timer = setTimeout(() => history.replaceState(null, "", address()), 200);
}
