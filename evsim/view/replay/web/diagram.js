// Where things are drawn, for a model with no space. Each family has a panel in which its agents
// keep their places. A source goes and stands by its target, and waiters line up in a queue.

import { display } from "evsim/display.js";
import { clamp, entry, groupBy } from "evsim/lists.js";
import { INK, PANEL, MUTED, font, shorten, stroke, widthOf, writeOver } from "evsim/palette.js";
import { inQueueOrder, isOffDuty } from "evsim/queues.js";
import { hasWaiters, isWaiting, targetRole } from "evsim/run.js";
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

/** Where a point of the picture is drawn, through the camera. */
export function throughCamera({ width, height }, { x, y }) {
  const { camera } = state;
  const along = (place, side, shift) => side / 2 + (place - side / 2 + shift * side) * camera.zoom;
  return { x: along(x, width, camera.x), y: along(y, height, camera.y) };
}

const titleOf = ({ row, family }) => (row ? ["Queue to ", row.interaction] : ["", family.name]);

/** What a panel says of its agents, from the longest way to the shortest. */
function tallies({ count: all, busy, off, size }) {
  const away = off ? `${count(off)} off duty` : "";
  const held = size > 6 && busy ? [`${count(busy)} of ${count(all)} busy`] : [];
  return [
    ...(off ? held.map((text) => `${text}, ${away}`) : held),
    ...(off ? [`${count(off)} of ${count(all)} off duty`] : []),
    count(all),
  ];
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
      display.scale,
      ...state.runs.flatMap((run) => run.families.map((f) => f.slots.length)),
      this.run.rows.length,
    ].join();
    if (key === this.#key) return;
    Object.assign(this, { width, height });
    this.#key = key;
    this.#shown.clear();
    // The titles are as large as the page's text, unless they would leave the agents no room.
    [this.text, this.unit] = [display.scale, 0.01];
    while (this.#arrange() > 0.65 * height && this.text > 0.7) this.text *= 0.95;
    this.unit = 40 * display.scale;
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
    const hasQueues = this.panels.some((panel) => panel.row);
    for (const panel of this.panels) {
      // Those who come to queue are seldom at home, and the queues need the room.
      const away = hasQueues && panel.family && !panel.visited;
      panel.unit = away ? unit * clamp(Math.sqrt(16 / panel.size), 0.4, 1) : unit;
      const cell = (panel.visited ? (panel.size > 6 ? 1.4 : 2) : 1.2) * panel.unit;
      panel.columns = Math.max(1, Math.min(panel.size, Math.floor((width - 2 * PAD) / cell)));
      panel.pitch = (panel.visited ? 3.1 : 1.25) * panel.unit + (panel.row ? 9 * this.text : 0);
      const title = widthOf(titleOf(panel).join(""), font(12, 600)) + 36;
      panel.width = Math.min(width, Math.max(panel.columns * cell + 2 * PAD, title * this.text));
      panel.depth = panel.row ? 1 : Math.ceil(panel.size / panel.columns);
      const used = lines.at(-1)?.reduce((sum, other) => sum + other.width + GAP, 0) ?? Infinity;
      if (used + panel.width > width) lines.push([]);
      lines.at(-1).push(panel);
    }
    const heights = lines.map(
      (line) => TITLE * this.text + PAD + Math.max(...line.map((p) => p.depth * p.pitch)),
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
    const slack = (panel.height - TITLE * this.text - PAD - panel.depth * panel.pitch) / 2;
    return {
      x: panel.left + PAD + x,
      y: panel.top + TITLE * this.text + slack + line * panel.pitch + 0.68 * panel.unit,
      unit: panel.unit,
    };
  }

  /** Where each agent belongs at this time. */
  #goals(presences, time) {
    const homes = new Map();
    for (const panel of this.panels) Object.assign(panel, { count: 0, busy: 0, off: 0, ends: [] });
    for (const { agent, family, slot } of presences) {
      const panel = this.panels.find((p) => p.family === family);
      const cell = (panel.width - 2 * PAD) / panel.columns;
      const spot = this.#spot(
        panel,
        ((slot % panel.columns) + 0.5) * cell,
        Math.floor(slot / panel.columns),
      );
      homes.set(agent.id, { ...spot, cell, panel });
      panel.count++;
    }
    const errands = new Map();
    const records = this.run.records.at(time);
    this.#tally(records, homes, time);
    for (const record of records) {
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
          ? { x: home.x + aside, y: home.y + 1.8 * this.unit, unit: this.unit }
          : this.#spot(
              queue,
              0.6 * this.unit + alongQueue(i, records.length, room, 1.15 * this.unit),
              0,
            );
        goals.set(source, goal);
        if (queue && records.length > 1) queue.ends[Math.min(i, 1)] = goal;
      });
    }
    return goals;
  }

  #tally(records, homes, time) {
    const holds = (record) => !isWaiting(record, time) && targetRole(record) !== "parallel";
    const busy = records.filter(holds).flatMap((record) => record.targets);
    const off = records.filter(({ row }) => isOffDuty(row)).map((record) => record.source);
    for (const [kind, ids] of Object.entries({ busy, off })) {
      for (const id of new Set(ids)) if (homes.has(id)) homes.get(id).panel[kind]++;
    }
  }

  #view(point) {
    return throughCamera(this, point);
  }

  #box({ left, top, width, height }) {
    const { zoom } = state.camera;
    return { ...this.#view({ x: left, y: top }), width: width * zoom, height: height * zoom };
  }

  /** The title of the panel at a point, in full. */
  describe(x, y) {
    const panel = this.panels?.find((each) => {
      const box = this.#box(each);
      return x >= box.x && x < box.x + box.width && y >= box.y && y < box.y + TITLE * this.text;
    });
    return panel && [titleOf(panel).join(""), tallies(panel)[0]];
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
      const radius = 0.5 * goal.unit * state.camera.zoom;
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
      const { x, y, width, height } = this.#box(panel);
      pen.beginPath();
      pen.roundRect(x + 0.5, y + 0.5, width - 1, height - 1, 6);
      pen.fillStyle = PANEL;
      if (panel.row) stroke(pen, MUTED, 1, [5, 3]);
      else pen.fill();
    }
    for (const home of this.#vacated) {
      const { x, y } = this.#view(home);
      circle(pen, x, y, 0.42 * home.unit * zoom);
      stroke(pen, `${MUTED}66`, Math.min(1, (home.unit * zoom) / 12), [2, 2]);
    }
  }

  /** Over the links, which would hide them. */
  drawTitles(pen) {
    const scale = this.text;
    const [bold, plain] = [font(12 * scale, 600), font(12 * scale)];
    for (const panel of this.panels) {
      const { x, y, width } = this.#box(panel);
      const [middle, room] = [y + 12 * scale, width - 2 * PAD - 5];
      const [lead, name] = titleOf(panel);
      const spare = room - widthOf(lead + name, bold);
      const tally =
        tallies(panel).find((text) => widthOf(text, plain) <= spare) ?? count(panel.count);
      pen.font = plain;
      writeOver(pen, tally, x + width - PAD - 1, middle, MUTED, "right");
      const left = room - widthOf(tally, plain) - widthOf(lead, bold);
      pen.font = bold;
      writeOver(pen, lead + shorten(pen, name, left), x + PAD + 1, middle, INK);
      if (panel.ends.length)
        this.#drawEnds(
          pen,
          panel.ends.map((end) => this.#view(end)),
        );
    }
  }

  #drawEnds(pen, [first, last]) {
    const scale = this.text;
    const y = first.y + 0.5 * this.unit * state.camera.zoom + 7 * scale;
    const half = Math.min(0.5 * this.unit * state.camera.zoom, 10 * scale);
    pen.font = font(10 * scale);
    writeOver(pen, "first", first.x - half, y, MUTED);
    if (last.x - first.x + 2 * half > 42 * scale)
      writeOver(pen, "last", last.x + half, y, MUTED, "right");
  }
}
