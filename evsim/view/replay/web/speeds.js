// The speed on each street, and the queue at each junction. A queue is the vehicles that stand on
// the streets that lead into it.

import { isolated } from "evsim/bidi.js";
import { markBottleneck } from "evsim/density.js";
import { display } from "evsim/display.js";
import { entry, groupBy } from "evsim/lists.js";
import { INK, PAPER, font, stroke, themed, write } from "evsim/palette.js";
import { circle } from "evsim/shapes.js";
import { junctionName, streetAt } from "evsim/streets.js";
import { BOTTLENECK, classOf, sampled, survey } from "evsim/survey.js";
import { count, number } from "evsim/words.js";

export const STANDING = 0.5; // Metres in a second.
const BOUNDS = [0, 5, 15, 30, 50]; // km/h.
const TINTS = [
  ["#8c0d25", "#e0582a", "#f2b950", "#74add1", "#2f5fa8"],
  ["#ff4d6d", "#ff9350", "#f2d68a", "#6fa8cc", "#3d6fc0"],
];
const MOST_BADGES = 40;

/** `[least speed, colour]` for each tint. */
export const speedClasses = () => BOUNDS.map((bound, i) => [bound, themed(TINTS)[i]]);

const sample = sampled((run, { presence, pose, moved }, add) => {
  if (!presence.family.vehicle || moved === null) return;
  const street = streetAt(run.space.scenery.roads, pose);
  if (street !== null) add(street, [1, moved, Number(moved < STANDING)]);
});

/**
 * Over the window: the `speeds` of the streets that were used and the `speed` of all, in km/h, as
 * the distance driven over the time spent; `queues`, as `{junction, mean, latest}`, longest first;
 * and the `bottleneck` among them.
 */
export function trafficOf(run) {
  const result = sample(run);
  if (!result.speeds) {
    const { streets } = run.space.scenery.roads;
    const [speeds, queues, all] = [new Map(), new Map(), { vehicles: 0, metres: 0 }];
    for (const [street, [vehicles, metres, standing]] of result.means) {
      speeds.set(street, (3.6 * metres) / vehicles);
      all.vehicles += vehicles;
      all.metres += metres;
      const junction = streets[street].into;
      if (junction === null || !standing) continue;
      const queue = entry(queues, junction, () => ({ junction, mean: 0, latest: 0 }));
      queue.mean += standing;
      queue.latest += result.latest.get(street)?.[2] ?? 0;
    }
    result.speeds = speeds;
    result.speed = all.vehicles ? (3.6 * all.metres) / all.vehicles : null;
    result.queues = [...queues.values()].sort((a, b) => b.mean - a.mean || a.junction - b.junction);
    result.bottleneck = result.queues[0]?.mean >= BOTTLENECK ? result.queues[0] : null;
  }
  return result;
}

export const queueAt = (run, junction) =>
  trafficOf(run).queues.find((queue) => queue.junction === junction) ?? {
    junction,
    mean: 0,
    latest: 0,
  };

/** The number of the junction nearest to a place, and how far it is. */
export function nearestJunction({ meetings }, { x, y }) {
  const gaps = meetings.map((at) => Math.hypot(at[0] - x, at[1] - y));
  const junction = gaps.reduce((nearest, gap, i) => (gap < gaps[nearest] ? i : nearest), 0);
  return [junction, gaps[junction]];
}

/** Of the street or the junction within `slack` metres of a place. */
export function describeStreet(run, { x, y }, slack) {
  const { roads } = run.space.scenery;
  if (!roads) return [];
  const [nearest, gap] = nearestJunction(roads, { x, y });
  const street = gap < 2 * slack ? null : streetAt(roads, { x, y }, slack);
  const { segment, into = gap < 10 + 2 * slack ? nearest : null } = roads.streets[street] ?? {};
  const name = roads.segments[segment]?.name;
  const lines = name ? [isolated(name)] : [];
  if (street === null && into === null) return lines;
  const { speeds, from, to } = trafficOf(run);
  if (from === to) return lines;
  const span = `from ${from} to ${to} s`;
  if (speeds.has(street))
    lines.push(`${number(speeds.get(street), 3)} km/h in this direction, ${span}`);
  if (into === null) return lines;
  const { mean, latest } = queueAt(run, into);
  const queue = `${count(latest, "vehicle")} queued at ${to} s, and a mean of ${number(mean, 3)} ${span}`;
  return [...lines, `${junctionName(roads, into)}: ${queue}`];
}

export function drawSpeeds(pen, { run, projection, scenery }, { level }) {
  if (!survey.speeds || level) return;
  const { streets } = scenery.roads;
  const alike = groupBy(trafficOf(run).speeds, ([street, speed]) =>
    [classOf(BOUNDS, speed), streets[street].width].join(),
  );
  pen.lineJoin = "round";
  // The slowest last, as from afar the two directions of a road cover each other.
  for (const [, group] of [...alike].sort().reverse()) {
    pen.beginPath();
    for (const [street] of group) projection.trace(pen, streets[street].points);
    const [[street, speed]] = group;
    const width = Math.max(streets[street].width * projection.scale, 2);
    stroke(pen, themed(TINTS)[classOf(BOUNDS, speed)], width);
  }
}

/** A layer: how many queue at each junction, the most first, wherever there is room. */
export function drawQueues(pen, { run, layout }) {
  if (!survey.speeds || layout.floors[0].level) return;
  const { queues, bottleneck } = trafficOf(run);
  const radius = 8.5 * display.scale;
  const others = queues.filter((queue) => queue !== bottleneck);
  const longest = others.filter(({ latest }) => latest).sort((a, b) => b.latest - a.latest);
  const placed = [];
  for (const queue of bottleneck ? [bottleneck, ...longest] : longest) {
    const { x, y } = layout.projection.point(...layout.scenery.roads.meetings[queue.junction]);
    const inView = x > 0 && y > 0 && x < layout.width && y < layout.height;
    const clear = placed.every((other) => Math.hypot(other.x - x, other.y - y) > 5 * radius);
    if (inView && clear && placed.length < MOST_BADGES) placed.push({ x, y, queue });
  }
  for (const { x, y, queue } of placed.reverse()) {
    circle(pen, x, y, radius);
    pen.fillStyle = PAPER;
    pen.fill();
    if (queue === bottleneck) markBottleneck(pen, x, y - radius, layout.pane);
    else stroke(pen, INK, 0.8);
    pen.font = font(10.5 * display.scale, 600);
    write(pen, queue.latest, x, y + 0.5, INK, "center");
  }
}
