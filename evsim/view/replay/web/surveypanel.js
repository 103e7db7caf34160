// The panel "Flow and congestion": its controls, and its figures with their window and scope.

import { isolated } from "evsim/bidi.js";
import { crowdingOf, heldBelow, squareSide } from "evsim/density.js";
import { byId, fill, h } from "evsim/dom.js";
import { doorsOf, flowsOf, shapeOf } from "evsim/flows.js";
import { total } from "evsim/lists.js";
import { floorName } from "evsim/panes.js";
import { sceneryOf } from "evsim/scenery.js";
import { STANDING, nearestJunction, queueAt, trafficOf } from "evsim/speeds.js";
import { change, chosenRun, revision, state } from "evsim/state.js";
import { junctionName } from "evsim/streets.js";
import { BOTTLENECK, addLine, layersOnOffer, setSurvey, survey, windowOf } from "evsim/survey.js";
import { set3d } from "evsim/viewpoint.js";
import { count, number } from "evsim/words.js";

const MOST_QUEUES = 5;
const NEAR = 2.5; // Squares from a door, for a place to be named after it.

function readLine(box) {
  const ends = (box.value.match(/[^\s,;()]+/g) ?? []).map(Number);
  const [x0, y0, x1, y1] = ends;
  if (ends.length !== 4 || !ends.every(Number.isFinite) || (x0 === x1 && y0 === y1)) {
    box.setCustomValidity("Give two different ends in metres, such as 10, 0, 10, 5.5");
    box.reportValidity();
    return;
  }
  addLine({ ends, level: state.floor ?? 0 });
  box.value = "";
  box.blur();
}

export function wireSurvey() {
  byId("survey").ontoggle = () => change();
  for (const layer of ["density", "speeds"])
    byId(layer).onchange = ({ target }) => setSurvey({ [layer]: target.checked });
  byId("seconds").onchange = ({ target }) => setSurvey({ seconds: Number(target.value) });
  byId("draw-line").onclick = () => {
    set3d(false);
    setSurvey({ drawing: !survey.drawing });
    if (survey.drawing) document.querySelector(".space").scrollIntoView({ block: "nearest" });
  };
  const box = byId("line-ends");
  box.oninput = () => box.setCustomValidity("");
  box.onkeydown = ({ key }) => key === "Enter" && readLine(box);
}

const row = (tag, ...cells) =>
  h(
    "tr",
    null,
    cells.map((cell) => h(tag, null, cell)),
  );
const note = (text) => h("p.quiet", null, text);

function onFloor(run, level) {
  const { floors } = sceneryOf(run.space);
  return floors.length > 1 ? `, ${floorName(floors[level]).toLowerCase()}` : "";
}

function squareName(run, { x, y, level }) {
  const gap = (door) => Math.hypot(shapeOf(door).x - x, shapeOf(door).y - y);
  const [door] = doorsOf(run.space)
    .filter((each) => each.level === level && gap(each) < NEAR * squareSide())
    .sort((a, b) => gap(a) - gap(b));
  const by = door ? `, by ${isolated(door.name)}` : "";
  return `(${number(x, 6)}, ${number(y, 6)})${by}${onFloor(run, level)}`;
}

function crowding(run, link) {
  const { densest, bottleneck } = crowdingOf(run);
  const place = (key, square) =>
    link(key, squareName(run, square), { ...square, half: 6 * squareSide() });
  return [
    densest &&
      h(
        "p.densest",
        null,
        h("b", null, "Densest: "),
        `a mean of ${number(densest.density, 3)} bodies/m² at `,
        place("densest", densest),
      ),
    h(
      "p.bottleneck",
      null,
      h("b", null, "Bottleneck: "),
      bottleneck
        ? [`a mean of ${number(bottleneck.held, 3)} bodies held up at `, place("held", bottleneck)]
        : `none, as no square has a mean of ${BOTTLENECK} body held up`,
    ),
  ];
}

/** The junction that the selected agent stands for, if any. */
function selectedJunction(run) {
  const agent = run === chosenRun() ? run.agents.get(state.agent) : null;
  const pose = agent?.family?.junction && agent.poseAt(state.time);
  return pose ? nearestJunction(run.space.scenery.roads, pose)[0] : null;
}

const showsQueues = (run) => survey.speeds || selectedJunction(run) !== null;

function traffic(run, link) {
  const { roads } = run.space.scenery;
  const { speed, queues, bottleneck, to } = trafficOf(run);
  const [listed, selected] = [queues.slice(0, MOST_QUEUES), selectedJunction(run)];
  if (selected !== null && !listed.some(({ junction }) => junction === selected))
    listed.push(queueAt(run, selected));
  const place = (key, junction) => {
    const [x, y] = roads.meetings[junction];
    return link(key, junctionName(roads, junction), { x, y, level: 0, half: 100 });
  };
  const line = ({ junction, mean, latest }) =>
    row(
      "td",
      [place(`junction ${junction}`, junction), junction === selected && " (selected)"],
      number(mean, 3),
      count(latest),
    );
  return [
    speed !== null &&
      h("p.speed", null, h("b", null, "Mean speed: "), `${number(speed, 3)} km/h, on all streets`),
    h(
      "p.bottleneck",
      null,
      h("b", null, "Bottleneck: "),
      bottleneck
        ? place("worst", bottleneck.junction)
        : `none, as no junction has a mean of ${BOTTLENECK} vehicle queued`,
    ),
    listed.length > 0 &&
      h(
        "table.queues",
        null,
        row("th", "vehicles queued", "mean", `at\u00a0${to}\u00a0s`),
        listed.map(line),
      ),
  ];
}

function remove(line) {
  const onclick = () => setSurvey({ lines: survey.lines.filter((other) => other !== line) });
  return h("button.link", { onclick, "aria-label": `Remove ${line.name}` }, "✕");
}

function flows(run, link) {
  const { seconds } = windowOf(run);
  const doors = flowsOf(run, doorsOf(run.space));
  const used = doors.filter(({ ways }) => total(ways, "total") > 0);
  const listed = [...flowsOf(run, survey.lines), ...used];
  const earliest = Math.min(...listed.map(({ since }) => since));
  const rows = ({ line, since, ways }) => {
    const shape = shapeOf(line);
    const place = { ...shape, level: line.level, half: Math.max(shape.length, 4 * squareSide()) };
    const ends = line.ends
      ? `, (${line.ends.slice(0, 2).join(", ")}) to (${line.ends.slice(2).join(", ")})`
      : "";
    const name = [
      link(`line ${line.name}`, isolated(line.name), place),
      line.ends && [" ", remove(line)],
      // On a line of its own, or "gate 1" and "1.6 m" would read as one number.
      h(
        "div.quiet",
        null,
        `${number(shape.length, 3)}\u00a0m\u00a0wide${ends}${onFloor(run, line.level)}`,
      ),
    ];
    const counted = ways
      .map((way, i) => ({ ...way, name: shape.ways[i] }))
      .filter((way) => way.total);
    const later = since > earliest ? ` since ${since} s` : "";
    return (counted.length ? counted : [{ ...ways[0], name: "either" }]).map((way, i) =>
      row(
        "td",
        i === 0 && name,
        way.name,
        count(way.crossed),
        number((60 * way.crossed) / seconds, 3),
        count(way.total) + later,
      ),
    );
  };
  const unused = doors.length - used.length;
  return [
    listed.length > 0 &&
      h(
        "table.flows",
        null,
        row(
          "th",
          "crossings",
          "going",
          `in ${seconds}\u00a0s`,
          "a minute",
          `since ${earliest}\u00a0s`,
        ),
        listed.map(rows),
      ),
    unused > 0 &&
      note(
        `No crossing of ${count(unused, used.length ? "other door" : "door")} since ${doors[0].since} s.`,
      ),
  ];
}

function figures(run, link) {
  const { from, to } = windowOf(run);
  const parts = from < to && [
    survey.density && crowding(run, link),
    showsQueues(run) && traffic(run, link),
    flows(run, link),
  ];
  if (parts && !parts.flat().some(Boolean)) return null;
  const region = run.regionAt(state.time)?.map((edge) => number(edge));
  const where = region ? `, only in the recorded region (${region.join(", ")})` : "";
  const label = state.runs.length > 1 ? `${run.label}: from` : "From";
  return parts
    ? [h("h3", null, `${label} ${from} to ${to} s${where}`), parts]
    : note("The figures begin after a whole second.");
}

function method() {
  const [side, queues] = [number(squareSide()), state.runs.some(showsQueues)];
  return [
    survey.density &&
      `Squares are ${side} × ${side} m, walls included. A body is held up if it tries to move and gains under ${number(heldBelow())} m in a second.`,
    queues &&
      `A queue is the vehicles on the streets into a junction that gain under ${STANDING} m in a second.`,
    (survey.density || queues) && "Means are of a count at each whole second.",
    "Fixed and flying bodies are left out.",
  ];
}

/** `show(place, side)` takes the camera to a place. */
export function writeSurvey(show) {
  const offered = layersOnOffer();
  byId("survey").hidden = !state.document.space?.scenery;
  for (const [layer, isOffered] of Object.entries(offered)) {
    byId(layer).parentElement.hidden = !isOffered;
    byId(layer).checked = survey[layer];
  }
  if (byId("survey").hidden || !byId("survey").open || state.runs[0].from === null) return;
  if (byId("seconds").value !== `${survey.seconds}`) byId("seconds").value = survey.seconds;
  byId("draw-line").ariaPressed = survey.drawing;
  const { density, speeds, lines, drawing } = survey;
  const scopes = state.runs.map((run) => [windowOf(run), run.regionAt(state.time)]);
  const key = JSON.stringify([
    density,
    speeds,
    lines,
    drawing,
    scopes,
    state.agent,
    state.side,
    revision(),
  ]);
  fill(byId("figures"), key, () => {
    const shown = state.runs.map((run, side) =>
      figures(run, (key, text, place) =>
        h(
          "button.link",
          { "data-key": `${side} ${key}`, title: "Show it", onclick: () => show(place, side) },
          text,
        ),
      ),
    );
    return [
      drawing && h("p", null, "Drag across the plan. Esc cancels."),
      shown,
      shown.some(Array.isArray) && note(method().filter(Boolean).join(" ")),
    ];
  });
}
