// How many bodies cross each door, and each line that the reader has drawn, in each direction.

import { display } from "evsim/display.js";
import { entry, groupBy, lastAt } from "evsim/lists.js";
import { INK, PAPER, font, stroke, writeOver } from "evsim/palette.js";
import { sceneryOf } from "evsim/scenery.js";
import { state } from "evsim/state.js";
import { isCounted, regionNow, survey, windowOf } from "evsim/survey.js";

const COMPASS = [
  "east",
  "north-east",
  "north",
  "north-west",
  "west",
  "south-west",
  "south",
  "south-east",
];

const doors = new WeakMap();

/** Each as `{name, level, pieces}`. All the pieces of one point the same way, or nearly. */
export function doorsOf(space) {
  return entry(doors, space, () => {
    const scenery = sceneryOf(space);
    return scenery.floors.flatMap(({ level, walls }) =>
      [
        ...groupBy(
          walls.filter(({ door }) => door >= 0),
          ({ door }) => door,
        ),
      ].map(([door, own]) => {
        const agrees = ({ x0, y0, x1, y1 }) =>
          (x1 - x0) * (own[0].x1 - own[0].x0) + (y1 - y0) * (own[0].y1 - own[0].y0) >= 0;
        const pieces = own.map((w) =>
          agrees(w) ? [w.x0, w.y0, w.x1, w.y1] : [w.x1, w.y1, w.x0, w.y0],
        );
        return { name: scenery.doors[door], level, pieces };
      }),
    );
  });
}

const piecesOf = ({ pieces, ends }) => pieces ?? [ends];

/** Its middle and its length, and the names of the ways to its left and to its right. */
export function shapeOf(line) {
  const pieces = piecesOf(line);
  const sum = (part) => pieces.reduce((total, piece) => total + part(piece), 0);
  const heading = Math.atan2(
    sum(([, y0, , y1]) => y1 - y0),
    sum(([x0, , x1]) => x1 - x0),
  );
  const eighth = Math.round((4 * heading) / Math.PI);
  return {
    x: sum(([x0, , x1]) => x0 + x1) / 2 / pieces.length,
    y: sum(([, y0, , y1]) => y0 + y1) / 2 / pieces.length,
    length: sum(([x0, y0, x1, y1]) => Math.hypot(x1 - x0, y1 - y0)),
    ways: [COMPASS[(eighth + 10) % 8], COMPASS[(eighth + 6) % 8]],
  };
}

/** Add the crossings of (from, to] to each tally, in one pass over the paths. */
function countCrossings(run, tallies, from, to) {
  const scenery = sceneryOf(run.space);
  const pieces = tallies.flatMap((tally) =>
    piecesOf(tally.line).map(([x, y, x1, y1]) => ({ tally, x, y, dx: x1 - x, dy: y1 - y })),
  );
  for (const presence of run.presences.touching(from, to).filter(isCounted)) {
    const { track } = presence.agent;
    const [begins, ends] = [Math.max(from, presence.from), Math.min(to, presence.to)];
    track.eachStretch(begins, ends, (t0, x0, y0, t1, x1, y1) => {
      for (const { tally, x, y, dx, dy } of pieces) {
        // How far to the left of the piece each end is, times its length.
        const before = dx * (y0 - y) - dy * (x0 - x);
        const after = dx * (y1 - y) - dy * (x1 - x);
        if (before > 0 === after > 0) continue;
        const share = before / (before - after);
        const along = (x0 + share * (x1 - x0) - x) * dx + (y0 + share * (y1 - y0) - y) * dy;
        const time = t0 + share * (t1 - t0);
        if (along < 0 || along >= dx * dx + dy * dy || time <= begins || time > ends) continue;
        if (scenery.reaches(track.poseAt(time).z, tally.line.level))
          tally.times[after > 0 ? 0 : 1].push(time);
      }
    });
  }
  for (const tally of tallies) {
    for (const times of tally.times) times.sort((a, b) => a - b);
    tally.upTo = to;
  }
}

const kept = new WeakMap();

/**
 * `{line, since, ways}` for each line, where a way is `{crossed, total}`: in the window, and from
 * the time `since`. A tally outlasts the paths that live mode drops, if it has kept up with them.
 */
export function flowsOf(run, lines) {
  const { from, to, first } = windowOf(run);
  const [own, region] = [entry(kept, run, () => new WeakMap()), regionNow(run)];
  const tallies = lines.map((line) => {
    if (own.get(line)?.region !== region || own.get(line).upTo < run.from)
      own.set(line, { line, region, since: first, upTo: first, times: [[], []] });
    return own.get(line);
  });
  // In live mode it counts ahead of the playhead, before the paths can be dropped.
  const goal = state.growing ? run.to : to;
  for (const [upTo, behind] of groupBy(tallies, (tally) => tally.upTo))
    if (upTo < goal) countCrossings(run, behind, upTo, goal);
  const by = (times, time) => lastAt(times, time, (at) => at) + 1;
  return tallies.map(({ line, since, times }) => ({
    line,
    since,
    ways: times.map((each) => ({ crossed: by(each, to) - by(each, from), total: by(each, to) })),
  }));
}

/** A layer: the reader's lines. */
export function drawLines(pen, { layout }) {
  const { projection, scenery, floors } = layout;
  for (const { name, level, ends } of [
    ...survey.lines,
    ...(survey.sketch ? [survey.sketch] : []),
  ]) {
    if (!floors.some((floor) => floor.level === level)) continue;
    const [a, b] = [ends.slice(0, 2), ends.slice(2)].map(([x, y]) =>
      projection.point(x, y, scenery.elevation(x, y, level)),
    );
    pen.beginPath();
    pen.moveTo(a.x, a.y);
    pen.lineTo(b.x, b.y);
    stroke(pen, PAPER, 5);
    stroke(pen, INK, 2.5, [7, 3]);
    const top = a.y < b.y ? a : b;
    pen.font = font(11 * display.scale, 700);
    if (name) writeOver(pen, name, top.x, top.y - 9 * display.scale, INK, "center");
  }
}
