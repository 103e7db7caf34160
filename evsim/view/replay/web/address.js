// The moment, the selection and the filter, kept in the address so that it can be shared.

import { isolated, unisolated } from "evsim/bidi.js";
import { byId } from "evsim/dom.js";
import { following, setFollowing } from "evsim/following.js";
import { OBLIQUE } from "evsim/projection.js";
import { clamp, lastAt, roundUp } from "evsim/lists.js";
import { change, chosenRun, eventNear, goTo, select, setWindow, state } from "evsim/state.js";
import { USUAL_WINDOW, addLine, fitSurvey, setSurvey, survey } from "evsim/survey.js";
import { setAlone, setAngle, setFloor, set3d } from "evsim/viewpoint.js";
import { explainWait } from "evsim/wait.js";

const PERIOD = 400; // Milliseconds. Browsers limit how often an address may change.

/** A spreadsheet may have given it a decimal comma. */
function numberIn(hash, name) {
  const value = parseFloat(new URLSearchParams(hash.slice(1)).get(name)?.replace(",", "."));
  return Number.isFinite(value) ? value : null;
}

export const timeIn = (hash) => numberIn(hash, "t") ?? numberIn(hash, "why");

export function readAddress(hash) {
  const given = new URLSearchParams(hash.slice(1));
  const read = (name) => numberIn(hash, name);
  select(clamp(Math.floor(read("side") ?? 0), 0, state.runs.length - 1), read("agent"));
  if (timeIn(hash) !== null) goTo(eventNear(timeIn(hash)));
  if (read("speed") > 0)
    change({ speed: roundUp(clamp(read("speed"), state.typical / 30, 100 * state.typical)) });
  readFilter(given);
  if (read("span") > 0) setWindow(read("from") ?? state.time - 0.4 * read("span"), read("span"));
  setAlone(read("large") === 1);
  setFollowing(read("follow") === 1);
  const { scenery, width, height } = state.document.space ?? {};
  if (scenery) {
    set3d(given.get("view") === "3d");
    setAngle(read("turn") ?? OBLIQUE.turn, read("tilt") ?? OBLIQUE.tilt);
    setFloor(read("floor"));
    readSurvey(given);
    const shift = (name, side) => 0.5 - clamp((read(name) ?? side / 2) / side, 0, 1);
    const zoom = clamp(read("zoom") ?? 1, 1, 2000);
    change({ camera: { zoom, x: shift("x", width), y: shift("y", height) } });
  }
  const decisions = chosenRun().agents.get(state.agent)?.decisions ?? [];
  if (given.get("why") === "wait") explainWait();
  else if (read("why") !== null) {
    const last = lastAt(decisions, eventNear(read("why")));
    change({ why: decisions[last - (read("back") ?? 0)] ?? null });
  }
}

/** A value that this page does not have counts as none. */
function readFilter(given) {
  const known = (name, all) =>
    state.runs.flatMap(all).find((each) => each === isolated(given.get(name) ?? "")) ?? "";
  const family = known("family", (run) => run.families.map(({ name }) => name));
  const interaction = known("interaction", (run) => run.rows.map((row) => row.interaction));
  change({ filter: { ...state.filter, family, interaction } });
  byId("ids").value = given.get("ids") ?? "";
  byId("lanes").value = given.get("lanes");
  byId("lanes").value ||= "active";
  for (const id of ["ids", "lanes"]) byId(id).dispatchEvent(new Event("input"));
}

function readSurvey(given) {
  const seconds = [...byId("seconds").options].find(({ value }) => value === given.get("window"));
  const [density, speeds] = ["density", "speeds"].map((layer) => given.get(layer) === "1");
  setSurvey({ density, speeds, seconds: Number(seconds?.value ?? USUAL_WINDOW), lines: [] });
  for (const line of given.get("lines")?.split(" ") ?? []) {
    const [x0, y0, x1, y1, level = 0] = line.split("_").map(Number);
    const ends = [x0, y0, x1, y1];
    if (ends.every(Number.isFinite) && Number.isInteger(level) && level >= 0)
      addLine({ ends, level });
  }
  fitSurvey();
}

function surveyed() {
  const { density, speeds, seconds, lines } = survey;
  return {
    ...(density && { density: 1 }),
    ...(speeds && { speeds: 1 }),
    ...(seconds !== USUAL_WINDOW && { window: seconds }),
    ...(lines.length && {
      lines: lines.map(({ ends, level }) => [...ends, level].join("_")).join(" "),
    }),
  };
}

function filter() {
  const { lanes, family, interaction, ids } = state.filter;
  const range = ([low, high]) => (low === high ? low : `${low}-${high}`);
  return {
    ...(lanes !== "active" && { lanes }),
    ...(family && { family: unisolated(family) }),
    ...(interaction && { interaction: unisolated(interaction) }),
    ...(ids && { ids: ids.map(range).join(" ") }),
  };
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
    ...(following.on && { follow: 1 }),
    ...(aimed && { zoom: round(camera.zoom), x, y }),
  };
}

export function address() {
  const { time, agent, side, why, window } = state;
  const parts = { t: time };
  if (agent !== null) parts.agent = agent;
  if (side) parts.side = side;
  if (why?.wait) parts.why = "wait";
  else if (why) {
    // An agent may decide several times at one instant: `back` counts from the last of them.
    const { decisions } = chosenRun().agent(agent);
    const back = lastAt(decisions, why.at) - decisions.indexOf(why);
    Object.assign(parts, { why: why.at }, back ? { back } : {});
  }
  Object.assign(
    parts,
    filter(),
    viewpoint(),
    surveyed(),
    state.document.live && { speed: state.speed },
  );
  const short = (value) => Number(value.toPrecision(9));
  return `#${new URLSearchParams({ ...parts, from: short(window.from), span: short(window.span) })}`;
}

let isDue = false;

export function writeAddress() {
  // A page inside a notebook has no address of its own.
  if (isDue || ["about:", "data:"].includes(location.protocol)) return;
  isDue = true;
  setTimeout(() => {
    isDue = false;
    // While a live run is on its way to the address, that must stay.
    if (!state.computing) history.replaceState(null, "", address());
  }, PERIOD);
}
