// The legends of the space and of the ledger. They list only what the runs contain.

import { OUTCOMES, RESUMED, ROLES, drawBar, drawInstant, drawOverlap } from "evsim/bars.js";
import { isolated } from "evsim/bidi.js";
import { densityClasses } from "evsim/density.js";
import { byId, fill, h, swatch } from "evsim/dom.js";
import { drawSight } from "evsim/figures.js";
import { following, strokeTrail, trailSpan } from "evsim/following.js";
import { changesLook } from "evsim/lanes.js";
import { groupBy } from "evsim/lists.js";
import { strokeContacts } from "evsim/network.js";
import { INK, MUTED, stroke, themed, visible } from "evsim/palette.js";
import { isOffDuty } from "evsim/queues.js";
import { targetRole } from "evsim/run.js";
import { drawArea, drawBlocked, drawFlight, sceneryOf } from "evsim/scenery.js";
import { circle, drawAgent, drawBadge, drawLink, drawOffDuty } from "evsim/shapes.js";
import { speedClasses } from "evsim/speeds.js";
import { peakOf, revision, state } from "evsim/state.js";
import { survey } from "evsim/survey.js";
import { CONTOUR } from "evsim/terrain.js";
import { strokeWall } from "evsim/walls.js";
import { number, when } from "evsim/words.js";

const MOST_LOOKS = 8; // Of one family.
const item = (text, width, draw) => h("li", null, swatch(width, 14, draw), text);
const line = (text, draw) =>
  item(text, 16, (pen) => [pen.moveTo(0, 7), pen.lineTo(16, 7), draw(pen)]);

export const lookSwatch = (look) =>
  swatch(14, 14, (pen) => {
    if (!look.hidden || look.field)
      return drawAgent(pen, { x: 7, y: 7, radius: look.shape === "cell" ? 7 : 5.5, look });
    circle(pen, 7, 7, 6);
    stroke(pen, visible(look.colour), 1.5, [3, 2]);
  });

function looks() {
  const named = new Map();
  for (const run of state.runs) {
    for (const family of run.families) {
      for (const look of [...family.looks].sort((a, b) => a - b).map((n) => run.looks[n])) {
        const text = look.label === null ? family.name : `${family.name}: ${isolated(look.label)}`;
        if (!named.has(text) && (!look.hidden || look.zone)) named.set(text, [family.name, look]);
      }
    }
  }
  // A family is named once, before the first of its labels.
  return [...groupBy(named, ([, [family]]) => family).values()].flatMap((entries) => [
    entries
      .slice(0, MOST_LOOKS)
      .map(([text, [, look]], place) =>
        h("li", { title: text }, lookSwatch(look), place ? (look.label ?? text) : text),
      ),
    more(entries.slice(MOST_LOOKS).map(([text]) => text)),
  ]);
}

const more = (texts) =>
  texts.length > 0 &&
  h("li.quiet", { title: texts.slice(0, 100).join("\n") }, `and ${texts.length} more`);

/** The tints of a layer, each with the value from which it is used. */
function scale(unit, classes) {
  const tint = ([least, colour]) => [
    swatch(12, 14, (pen) => Object.assign(pen, { fillStyle: colour }).fillRect(0, 2, 12, 10)),
    h("span", null, `${number(least)}+`),
  ];
  return h("li.scale", null, classes.map(tint), unit);
}

/** What the reader has turned on. */
function layerItems() {
  const unit = state.document.space?.scenery ? " s" : " units of time";
  return [
    survey.density && scale("bodies/m²", densityClasses()),
    survey.speeds && scale("km/h", speedClasses()),
    survey.speeds &&
      item("vehicles queued", 14, (pen) => [circle(pen, 7, 7, 6), stroke(pen, INK, 0.8)]),
    following.on && line(`trail of the last ${when(trailSpan())}${unit}`, strokeTrail),
  ];
}

/** What an Environment has. */
function environmentItems() {
  if (!state.document.space?.scenery) return [];
  const { floors, stairs, doors, terrain } = sceneryOf(state.document.space);
  const patch = (text, draw) => item(text, 16, (pen) => [pen.rect(1, 2, 14, 10), draw(pen)]);
  const fields = new Map(
    state.runs.flatMap((run) => [...run.fields.keys()].map((id) => [id, run])),
  );
  const shuts = state.runs.some((run) => run.shut.length);
  return [
    [...fields].slice(0, MOST_LOOKS).map(([id, run]) => {
      const agent = run.agent(id);
      const look = agent.presences[0] && run.looks[agent.lookAt(run.to, agent.presences[0])];
      const text = `${isolated(look?.label ?? run.name(id, run.from))}, up to ${number(peakOf(id), 3)}`;
      return look && h("li", null, lookSwatch(look), text);
    }),
    doors.length > 0 && line("open door", (pen) => strokeWall(pen, "open", 2)),
    shuts && line("shut door", (pen) => strokeWall(pen, "shut", 2)),
    floors.some((floor) => floor.blocked.length) && patch("blocked", drawBlocked),
    floors.some((floor) => floor.areas.length) && patch("area", drawArea),
    stairs.length > 0 && patch("stairs", (pen) => [pen.rect(5, 2, 5, 10), drawFlight(pen)]),
    terrain?.contours.length > 0 &&
      line(`contours ${terrain.interval} m apart`, (pen) => stroke(pen, themed(CONTOUR), 1.5)),
    state.runs.some((run) => run.frustums.length) && patch("frustum", drawSight),
  ];
}

/** The roles that occur, and the other things that a lane may show. */
function rolesFound() {
  const found = new Set(["source"]);
  for (const run of state.runs) {
    for (const record of run.records.all) {
      if (record.targets.length) found.add(targetRole(record));
      if (!record.kept && record.start !== record.from) found.add("waiting");
      if (isOffDuty(record.row)) found.add("off");
      if (record.reserved.length) found.add("reserved");
      if (record.start === record.to) found.add("instant");
      if (record.resumes !== null) found.add("resumed");
    }
    if ([...run.agents.values()].some(changesLook)) found.add("look");
  }
  return found;
}

let [seen, found] = [null, null];

export function writeLegends() {
  if (seen !== revision()) [seen, found] = [revision(), rolesFound()];
  const key = [seen, survey.density, survey.speeds, following.on].join();
  const roles = Object.keys(ROLES).filter((role) => found.has(role));
  const linked = roles.filter(
    (role) =>
      !["source", "reserved", "off"].includes(role) && (role !== "waiting" || state.document.space),
  );
  const ends = [
    { x: 0, y: 7, radius: 0 },
    { x: 22, y: 7, radius: 0 },
  ];
  fill(byId("looks"), key, () => [
    layerItems(),
    looks(),
    environmentItems(),
    state.document.network && [
      line("link", strokeContacts),
      item("the last to act on it", 22, (pen) => drawLink(pen, "last", MUTED, ...ends)),
    ],
    linked.map((role) => item(role, 22, (pen) => drawLink(pen, role, MUTED, ...ends))),
    found.has("reserved") &&
      !state.document.space &&
      item("reserved", 22, (pen) => drawLink(pen, "waiting", MUTED, ...ends)),
    found.has("off") &&
      item(ROLES.off, 14, (pen) => {
        const mark = { x: 7, y: 7, radius: 5.5, look: { colour: MUTED } };
        drawAgent(pen, mark);
        drawOffDuty(pen, mark);
      }),
  ]);
  fill(byId("roles"), key, () => [
    roles.map((role) => item(ROLES[role], 24, (pen) => drawBar(pen, role, MUTED, 0, 1, 24, 12))),
    found.has("instant") && item("no duration", 10, (pen) => drawInstant(pen, MUTED, 5, 7)),
    Object.entries(OUTCOMES)
      .filter(([outcome]) => state.runs.some((run) => run.outcomes.has(outcome)))
      .map(([outcome, sign]) => item(outcome, 14, (pen) => drawBadge(pen, 7, 7, sign, INK))),
    found.has("resumed") && item("resumed", 14, (pen) => drawBadge(pen, 7, 7, RESUMED, INK)),
    found.has("look") && line("its look", (pen) => stroke(pen, MUTED, 3.5)),
    state.runs.some((run) => run.overlaps.size) &&
      item("forbidden overlap", 24, (pen) => drawOverlap(pen, 1, 1, 23, 12)),
  ]);
}
