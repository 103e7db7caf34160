// The space's picture, as layers from the bottom up. Each is given the pen and the scene:
// `{run, time, layout, marks, crowd}`, where `layout` is a Plane, an Environment, a Diagram or a
// Network, `marks` are its agents, and a Plane's `crowd` has those known only from frames.

import { drawBottleneck } from "evsim/density.js";
import { display } from "evsim/display.js";
import { drawLines } from "evsim/flows.js";
import { following, trail } from "evsim/following.js";
import { REASONS } from "evsim/format.js";
import {
  INK,
  PAPER,
  SELECTED,
  colourOf,
  font,
  inkOn,
  stroke,
  visible,
  write,
} from "evsim/palette.js";
import { isOffDuty } from "evsim/queues.js";
import { isWaiting, reservedAt, targetRole } from "evsim/run.js";
import { circle, drawForbidden, drawLink, drawNumbered, drawOffDuty } from "evsim/shapes.js";
import { drawQueues } from "evsim/speeds.js";
import { chosenRun, state } from "evsim/state.js";
import { CHOSEN } from "evsim/words.js";

function ground(pen, { layout, marks, time, crowd }) {
  crowd?.draw(pen);
  layout.drawGround(pen, marks, time);
}

/** The zones of localized contexts. */
function zones(pen, { run, time, layout }) {
  if (!run.space || !run.looks.some((look) => look.zone)) return;
  const { width, height, wraps } = run.space;
  const shifts = wraps ? [-1, 0, 1] : [0];
  layout.clip(pen);
  for (const presence of run.presences.at(time)) {
    const { zone, colour } = run.looks[presence.agent.lookAt(time, presence)];
    const pose = zone && presence.agent.poseAt(time);
    for (const [i, j] of pose ? shifts.flatMap((i) => shifts.map((j) => [i, j])) : []) {
      layout.disc(pen, pose.x + i * width, pose.y + j * height, zone);
      pen.fillStyle = `${visible(colour)}10`;
      pen.fill();
      stroke(pen, `${visible(colour)}88`, 1, [4, 3]);
    }
  }
}

/** A waiter has no target yet, so it is linked to what it has reserved, or else waits for. */
function awaited(run, record) {
  if (record.row.when_busy === "queue") return []; // It waits for anybody.
  const candidates = run.decisionOf(record)?.candidates ?? [];
  return candidates.filter(([, , reason]) => reason === CHOSEN).map(([, target]) => target);
}

function outline(pen, { x, y, radius, ground }, margin) {
  if (!ground) return circle(pen, x, y, 1.2 * radius + margin);
  pen.beginPath();
  pen.rect(x - radius, y - radius, 2 * radius, 2 * radius);
}

function links(pen, { run, time, layout, marks }) {
  layout.clip(pen);
  // In a crowd, only the selected agent's.
  const own = () => (run === chosenRun() && run.agents.get(state.agent)?.records) || [];
  // What takes no time is linked at its instant.
  const open = ({ from, start, to }) => from <= time && (time < to || start === time);
  for (const record of (layout.crowded ? own() : run.records.touching(time, time)).filter(open)) {
    const from =
      record.row.target !== null && marks.get(run.agent(record.source).owner?.id ?? record.source);
    const waiting = isWaiting(record, time);
    if (!from) continue;
    const role = waiting ? "waiting" : targetRole(record);
    const colour = colourOf(record.row);
    const reserved = reservedAt(record, time);
    const many = record.kept || layout.projection || reserved.length > 3;
    pen.globalAlpha = many ? 0.5 : 1; // They would dominate.
    const sought = () =>
      reserved.length || !layout.linksWaiters ? reserved : awaited(run, record);
    for (const id of waiting ? sought() : record.targets) {
      const to = marks.get(id);
      if (!to) continue;
      if (to.ground) {
        outline(pen, to);
        stroke(pen, colour, 1.5, role === "exclusive" ? [] : [2, 2]);
      }
      for (const [a, b] of layout.linkSegments(from, to)) {
        // Neighbours leave no room for an arrow, so a band binds them.
        if (role === "exclusive" && !to.ground && !layout.showsIds && !layout.projection)
          drawBand(pen, colour, a, b);
        drawLink(pen, role, colour, a, b);
      }
    }
  }
}

function drawBand(pen, colour, from, to) {
  pen.beginPath();
  pen.moveTo(from.x, from.y);
  pen.lineTo(to.x + 0.01, to.y);
  pen.lineCap = "round";
  stroke(pen, `${colour}55`, 2 * Math.min(from.radius, to.radius) + 5);
  pen.lineCap = "butt";
}

function agents(pen, { layout, marks, time }) {
  if (layout.drawAgents) return layout.drawAgents(pen, marks, time);
  for (const mark of marks.values()) {
    const { x, y, radius } = mark;
    const beyond = Math.max(-x, -y, x - layout.width, y - layout.height);
    if (!mark.ground && beyond < radius) drawNumbered(pen, layout, mark);
  }
}

function titles(pen, { layout }) {
  layout.drawTitles?.(pen);
}

function redraw(pen, layout, mark) {
  if (mark.body) layout.drawAgent(pen, mark);
  else if (!mark.ground) drawNumbered(pen, layout, mark);
}

function offDuty(pen, { run, time, marks }) {
  if (!run.rows.some(isOffDuty)) return;
  for (const { row, source } of run.records.at(time)) {
    if (isOffDuty(row) && marks.has(source)) drawOffDuty(pen, marks.get(source));
  }
}

function overlaps(pen, { run, time, marks }) {
  for (const id of new Set(run.overlaps.at(time).map((overlap) => overlap.agent))) {
    if (marks.has(id)) drawForbidden(pen, marks.get(id));
  }
}

/** The decision being explained: all else fades, and each candidate shows its reason. */
function candidates(pen, { run, time, layout, marks }) {
  const { why } = state;
  const source = why?.at === time && run === chosenRun() && marks.get(why.agent);
  if (!source) return;
  pen.fillStyle = `${PAPER}b0`;
  pen.fillRect(0, 0, layout.width, layout.height);
  const reasons = new Map();
  for (const [, target, reason] of why.candidates) {
    if (marks.has(target)) reasons.set(target, Math.min(reason, reasons.get(target) ?? reason));
  }
  const listed = [...reasons]
    .sort((a, b) => a[1] - b[1])
    .map(([id, reason]) => [marks.get(id), reason]);
  for (const [mark, reason] of listed) {
    redraw(pen, layout, mark);
    outline(pen, mark, 2);
    stroke(pen, INK, reason === CHOSEN ? 2.5 : 1.2, reason === CHOSEN ? [] : [3, 2]);
  }
  redraw(pen, layout, source);
  const taken = [source, ...listed.map(([mark]) => mark)].map((mark) => ({
    ...mark,
    half: mark.radius,
  }));
  for (const [mark, reason] of listed.slice(0, 8)) label(pen, layout, taken, mark, reason);
}

/** A reason, in the nearest place above or below its mark that is not `taken`. */
function label(pen, { width, height }, taken, mark, reason) {
  const text = `${mark.id}: ${REASONS[reason]}`;
  const { scale } = display;
  pen.font = font(11 * scale, 600);
  const half = pen.measureText(text).width / 2 + 4;
  const x = Math.max(half + 2, Math.min(mark.x, width - half - 2));
  const y = [0, 1, 2, 3, 4, 5]
    .flatMap((n) =>
      [-1, 1].map((sign) => mark.y + sign * (1.2 * mark.radius + (16 + 19 * n) * scale)),
    )
    .filter((y) => y > 9 * scale && y < height - 9 * scale)
    .find((y) =>
      taken.every((o) => Math.abs(o.y - y) >= 18 * scale || Math.abs(o.x - x) > half + o.half),
    );
  if (y === undefined || mark.x < 0 || mark.x > width) return;
  taken.push({ x, y, half });
  pen.beginPath();
  pen.moveTo(mark.x, mark.y + Math.sign(y - mark.y) * mark.radius);
  pen.lineTo(x, y);
  stroke(pen, INK, 0.7);
  pen.beginPath();
  pen.roundRect(x - half, y - 8 * scale, 2 * half, 16 * scale, 4);
  pen.fillStyle = reason === CHOSEN ? INK : PAPER;
  pen.fill();
  stroke(pen, INK, 0.7);
  write(pen, text, x, y + 0.5, reason === CHOSEN ? PAPER : INK, "center");
}

function selection(pen, { run, layout, marks }) {
  const mark = run === chosenRun() && marks.get(state.agent);
  if (!mark) return;
  if (following.on && mark.body) layout.drawAgent(pen, mark); // Over its trail.
  outline(pen, mark, 8);
  stroke(pen, inkOn(SELECTED), 4.5);
  stroke(pen, SELECTED, 2.5);
}

export const LAYERS = [
  ground,
  zones,
  trail,
  links,
  agents,
  titles,
  offDuty,
  overlaps,
  candidates,
  selection,
];
// Upper floors are drawn with the agents, and would cover the links.
export const ENVIRONMENT_LAYERS = [
  ground,
  zones,
  agents,
  trail,
  links,
  drawLines,
  drawBottleneck,
  drawQueues,
  titles,
  offDuty,
  overlaps,
  candidates,
  selection,
];
