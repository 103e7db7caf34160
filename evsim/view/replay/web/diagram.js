// Where things are drawn, for a model with no space. Each family has a panel in which its agents
// keep their places. A source goes and stands by its target, and waiters line up in a queue.

import { entry, groupBy } from "evsim/lists.js";
import { INK, PANEL, MUTED, font, shorten, stroke, write } from "evsim/palette.js";
import { inQueueOrder } from "evsim/queues.js";
import { hasWaiters, isWaiting } from "evsim/run.js";
import { circle } from "evsim/shapes.js";
import { change, onShow, state } from "evsim/state.js";
import { count } from "evsim/words.js";

const [GAP, PAD, TITLE] = [6, 6, 20];
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

/** Rows that differ only in their source wait for one service, and share a panel. */
const queueOf = (row) => `${row.targets} ${row.interaction}`;

/** How far from the front a waiter stands. In a long queue, only the first few are spaced out. */
function alongQueue(place, length, room, pitch) {
  const spaced = (length - 1) * pitch <= room ? length : Math.floor((0.6 * room) / pitch);
  if (place <= spaced) return place * pitch;
  return spaced * pitch + ((place - spaced) / (length - 1 - spaced)) * (room - spaced * pitch);
}

export class Diagram {
  showsIds = true;
  fills = { x: 1, y: 1 };
  linksWaiters = false; // The queue shows them. Only what they have reserved is linked.
  region = null;
  #key = null;
  #shown = new Map(); // Where each agent was last drawn.
  #vacated = []; // The places of those who are away.
  #drawnAt = 0;

  constructor(run) {
    this.run = run;
  }

  frame({ width, height }) {
    const key = [
      width,
      height,
      ...state.runs.flatMap((run) => run.families.map((f) => f.slots.length)),
      this.run.rows.length,
    ].join();
    if (key === this.#key) return;
    Object.assign(this, { width, height });
    this.#key = key;
    this.#shown.clear();
    this.unit = 40;
    while (this.#arrange() > height && this.unit > 0.5) this.unit *= 0.95;
  }

  /** The families that are targets, then the queues, then the other families. */
  #listPanels() {
    const { families, rows } = this.run;
    const panels = [];
    const add = (family, visited) => {
      // Side by side, both pictures make room for the larger crowd, and so look alike.
      const sameName = state.runs
        .flatMap((run) => run.families)
        .filter((f) => f.name === family.name);
      const size = Math.max(...sameName.map((other) => other.slots.length));
      if (size && !panels.some((panel) => panel.family === family))
        panels.push({ family, size, visited });
    };
    const targeted = rows.filter((row) => row.target !== null);
    for (const target of targeted.flatMap((row) => row.targets)) {
      for (const family of families) {
        if (family.number === target || family.parents.includes(target)) add(family, true);
      }
    }
    for (const [queue, [row]] of groupBy(targeted.filter(hasWaiters), queueOf))
      panels.push({ row, queue, size: 4 });
    for (const family of families) add(family, false);
    return panels;
  }

  /** Flow the panels into lines, and return the height that they need. */
  #arrange() {
    const { unit, width } = this;
    const lines = [];
    this.panels = this.#listPanels();
    for (const panel of this.panels) {
      const cell = (panel.visited ? (panel.size > 6 ? 1.4 : 2) : 1.2) * unit;
      panel.columns = Math.max(1, Math.min(panel.size, Math.floor((width - 2 * PAD) / cell)));
      panel.pitch = (panel.visited ? 3.1 : 1.25) * unit;
      const title = panel.row
        ? 7 * panel.row.interaction.length + 104
        : 7 * panel.family.name.length + 40;
      panel.width = Math.min(width, Math.max(panel.columns * cell + 2 * PAD, title));
      panel.depth = panel.row ? 1 : Math.ceil(panel.size / panel.columns);
      const used = lines.at(-1)?.reduce((sum, other) => sum + other.width + GAP, 0) ?? Infinity;
      if (used + panel.width > width) lines.push([]);
      lines.at(-1).push(panel);
    }
    const heights = lines.map(
      (line) => TITLE + PAD + Math.max(...line.map((p) => p.depth * p.pitch)),
    );
    const needed = heights.reduce((sum, height) => sum + height + GAP, -GAP);
    const spare = Math.max(0, this.height - needed) / lines.length;
    let top = 0;
    lines.forEach((line, i) => {
      const stretch = (width - GAP * (line.length - 1)) / line.reduce((sum, p) => sum + p.width, 0);
      let left = 0;
      for (const panel of line) {
        Object.assign(panel, {
          left,
          top,
          width: panel.width * stretch,
          height: heights[i] + spare,
        });
        left += panel.width + GAP;
      }
      top += heights[i] + spare + GAP;
    });
    return needed;
  }

  #spot(panel, x, line) {
    const slack = (panel.height - TITLE - PAD - panel.depth * panel.pitch) / 2;
    return {
      x: panel.left + PAD + x,
      y: panel.top + TITLE + slack + line * panel.pitch + 0.68 * this.unit,
    };
  }

  /** Where each agent belongs at this time. */
  #goals(presences, time) {
    const homes = new Map();
    for (const panel of this.panels) panel.count = 0;
    for (const { agent, family, slot } of presences) {
      const panel = this.panels.find((p) => p.family === family);
      const cell = (panel.width - 2 * PAD) / panel.columns;
      const spot = this.#spot(
        panel,
        ((slot % panel.columns) + 0.5) * cell,
        Math.floor(slot / panel.columns),
      );
      homes.set(agent.id, { ...spot, cell });
      panel.count++;
    }
    const errands = new Map();
    for (const record of this.run.records.at(time)) {
      const away = isWaiting(record, time) || homes.has(record.targets[0]);
      if (away && homes.has(record.source) && !(record.kept && errands.has(record.source))) {
        errands.set(record.source, record);
      }
    }
    const goals = new Map(homes);
    this.#vacated = [...errands.keys()].map((id) => homes.get(id));
    const crowds = groupBy(errands.values(), (r) =>
      isWaiting(r, time) ? queueOf(r.row) : r.targets[0],
    );
    for (const [where, records] of crowds) {
      const [home, queue] = [homes.get(where), this.panels.find((p) => p.queue === where)];
      if (!home && !queue) continue;
      const room = (home?.cell ?? queue.width - 2 * PAD) - 1.2 * this.unit;
      const pitch = Math.min(1.15 * this.unit, room / (records.length - 1 || 1));
      if (queue) queue.count = records.sort(inQueueOrder).length;
      records.forEach(({ source }, i) => {
        const aside = (i - (records.length - 1) / 2) * pitch;
        const goal = home
          ? { x: home.x + aside, y: home.y + 1.8 * this.unit }
          : this.#spot(
              queue,
              0.6 * this.unit + alongQueue(i, records.length, room, 1.15 * this.unit),
              0,
            );
        goals.set(source, goal);
      });
    }
    return goals;
  }

  #view({ x, y }) {
    const { camera } = state;
    const along = (place, side, shift) =>
      side / 2 + (place - side / 2 + shift * side) * camera.zoom;
    return { x: along(x, this.width, camera.x), y: along(y, this.height, camera.y) };
  }

  place(time) {
    const presences = onShow(this.run, time);
    const goals = this.#goals(presences, time);
    const now = performance.now();
    const share = reducedMotion.matches ? 1 : 1 - Math.exp(-Math.min(now - this.#drawnAt, 50) / 60);
    const [marks, shown] = [new Map(), new Map()];
    for (const presence of presences) {
      const { id } = presence.agent;
      const goal = goals.get(id);
      const was = entry(this.#shown, id, () => goal);
      const arrived = Math.hypot(goal.x - was.x, goal.y - was.y) < 1;
      shown.set(
        id,
        arrived
          ? goal
          : { x: was.x + share * (goal.x - was.x), y: was.y + share * (goal.y - was.y) },
      );
      if (!arrived) change();
      const look = this.run.looks[presence.agent.lookAt(time, presence)];
      const radius = 0.5 * this.unit * state.camera.zoom;
      marks.set(id, { id, ...this.#view(shown.get(id)), radius, look });
    }
    [this.#shown, this.#drawnAt] = [shown, now];
    return marks;
  }

  clip() {}

  linkSegments(from, to) {
    return [[from, to]];
  }

  drawGround(pen) {
    const { zoom } = state.camera;
    for (const panel of this.panels) {
      const { x, y } = this.#view({ x: panel.left, y: panel.top });
      const width = panel.width * zoom;
      pen.beginPath();
      pen.roundRect(x + 0.5, y + 0.5, width - 1, panel.height * zoom - 1, 6);
      pen.fillStyle = PANEL;
      if (panel.row) stroke(pen, MUTED, 1, [5, 3]);
      else pen.fill();
      pen.font = font(12, 600);
      const title = panel.row ? `Queue to ${panel.row.interaction}` : panel.family.name;
      write(pen, shorten(pen, title, width - 30), x + PAD + 1, y + 12, INK);
      pen.font = font(12);
      write(pen, count(panel.count), x + width - PAD - 1, y + 12, MUTED, "right");
    }
    for (const { x, y } of this.#vacated.map((home) => this.#view(home))) {
      circle(pen, x, y, 0.42 * this.unit * zoom);
      stroke(pen, `${MUTED}66`, 1, [2, 2]);
    }
  }
}
