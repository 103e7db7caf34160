// Painting the ledger: its axis, and the lanes in view. Its unit is a pixel of text of the usual
// size, so that all of it grows with the text.

import { OUTCOMES, RESUMED, drawBar, drawInstant, drawOverlap } from "evsim/bars.js";
import { STRIP, looksInWindow } from "evsim/lanes.js";
import { clamp, lastAt } from "evsim/lists.js";
import {
  FORBIDDEN,
  GRID,
  INK,
  MUTED,
  PANEL,
  PAPER,
  RULE,
  SELECTED,
  colourOf,
  colourOfLook,
  font,
  inkOn,
  shorten,
  widthOf,
  write,
} from "evsim/palette.js";
import { drawBadge } from "evsim/shapes.js";
import { state } from "evsim/state.js";
import { ticks, tickText } from "evsim/ticks.js";
import { awaited, count, names, part } from "evsim/words.js";

export const AXIS = 20;
const [LEAST_NAMES, MOST_NAMES] = [98, 0.4]; // Of their column. The most is a share of the width.
const NAME_FONT = 11.5;

/** A lane's name, as the part that may be cut and the part that may not. */
function nameOf(agent, family) {
  const { id, owner, label } = agent;
  return [label ?? family.name, owner ? ` of ${owner.id}` : ` ${id}`];
}

/** The width that the longest name of any run takes, so that their axes line up. */
export function widthOfNames() {
  const longest = new Map();
  for (const run of state.runs) {
    for (const agent of run.agents.values()) {
      for (const { family } of agent.presences) {
        const [name, id] = nameOf(agent, family);
        if (!(longest.get(name)?.length >= id.length)) longest.set(name, id);
      }
    }
  }
  const widths = [...longest].map((parts) => widthOf(parts.join(""), font(NAME_FONT, 600)));
  return widths.reduce((most, width) => Math.max(most, width), 0);
}

export class Timeline {
  constructor(run, width, height, widthOfNames) {
    Object.assign(this, { run, width, height });
    this.left = Math.ceil(clamp(widthOfNames + 12, LEAST_NAMES, MOST_NAMES * width));
    this.room = width - this.left - 8; // For the window.
  }

  xOf(time) {
    return this.left + ((time - state.window.from) / state.window.span) * this.room;
  }

  timeAt(x) {
    return state.window.from + ((x - this.left) / this.room) * state.window.span;
  }

  /** Left edge and width, cut to the picture. */
  extent({ from, to }) {
    const left = Math.max(this.xOf(from), this.left - 6);
    return [left, Math.min(this.xOf(Math.min(to, this.run.to)), this.width + 6) - left];
  }

  paint(pen, lanes, scroll, selected) {
    const { width, height } = this;
    const [first, last] = [scroll, scroll + height].map((y) => lastAt(lanes, y, (l) => l.top));
    const times = ticks(state.window.from, state.window.span, this.room);
    pen.fillStyle = GRID;
    for (const time of times) pen.fillRect(Math.round(this.xOf(time)) - 1, AXIS, 1, height);
    for (const lane of lanes.slice(Math.max(0, first), last + 1)) {
      const y = AXIS + lane.top - Math.round(scroll);
      if (lane.id === null) this.#heading(pen, lane, y);
      else this.#lane(pen, lane, y, lane.id === selected);
    }
    pen.fillStyle = PAPER;
    pen.fillRect(0, 0, width, AXIS);
    pen.fillStyle = RULE;
    pen.fillRect(0, AXIS - 1, width, 1);
    pen.font = font(11);
    for (const time of times) {
      const [x, text] = [this.xOf(time), tickText(time)];
      if (x + pen.measureText(text).width / 2 < width) write(pen, text, x, 9, MUTED, "center");
    }
    pen.font = font(12, 600);
    write(pen, "Ledger", 6, 10, INK);
  }

  /** In the middle, over as many lines as it needs. */
  say(pen, text) {
    pen.font = font(13);
    const lines = [];
    for (const word of text.split(" ")) {
      const longer = `${lines.at(-1)} ${word}`;
      if (lines.length && pen.measureText(longer).width < this.width - 16)
        lines.splice(-1, 1, longer);
      else lines.push(word);
    }
    for (const [i, line] of lines.entries())
      write(
        pen,
        line,
        this.width / 2,
        this.height / 2 + 17 * (i - (lines.length - 1) / 2),
        MUTED,
        "center",
      );
  }

  #heading(pen, { family, members, folded, height }, y) {
    pen.fillStyle = PANEL;
    pen.fillRect(0, y, this.width, height);
    pen.font = font(11, 600);
    const [sign, size] = [folded ? "▸ " : "▾ ", ` (${count(members)} listed)`];
    const room = this.width - 12 - pen.measureText(sign + size).width;
    write(pen, sign + shorten(pen, family.name, room) + size, 6, y + height / 2, MUTED);
  }

  #lane(pen, lane, y, selected) {
    const agent = this.run.agent(lane.id);
    pen.fillStyle = selected ? `${SELECTED}33` : GRID;
    if (selected) pen.fillRect(0, y, this.width, lane.height);
    else pen.fillRect(0, y + lane.height - 1, this.width, 1);
    if (lane.strip) this.#strip(pen, agent, y + lane.height - STRIP - 1.5);
    this.#bars(pen, lane, y);
    pen.fillStyle = selected ? SELECTED : PAPER;
    pen.fillRect(0, y, this.left - 1, lane.height);
    if (lane.alone && lane.top) {
      // Or it would seem to belong to the family above.
      pen.fillStyle = `${MUTED}66`;
      pen.fillRect(0, y - 1, this.width, 1);
    }
    pen.font = font(NAME_FONT, selected || lane.overlaps.length ? 600 : 400);
    const [name, id] = nameOf(agent, lane.family);
    const text = shorten(pen, name, this.left - 9 - pen.measureText(id).width) + id;
    const ink = selected ? inkOn(SELECTED) : lane.overlaps.length ? FORBIDDEN : INK;
    write(pen, text, 6, y + lane.height / 2, ink);
  }

  #strip(pen, agent, y) {
    for (const stretch of looksInWindow(this.run, agent)) {
      const [x, width] = this.extent(stretch);
      pen.fillStyle = colourOfLook(stretch.look);
      pen.fillRect(x, y, width, STRIP - 0.5);
    }
  }

  #bars(pen, lane, y) {
    const drawn = lane.bars.map((bar) => {
      const [x, width] = this.extent(bar);
      const ink =
        bar.to > bar.from &&
        drawBar(pen, bar.role, colourOf(bar.record.row), x, y + bar.top, width, bar.height);
      const resumed = bar.record.resumes !== null && bar.last && bar.role !== "waiting";
      return { bar, x, width, ink, resumed, middle: y + bar.top + bar.height / 2 };
    });
    for (const overlap of merged(lane.overlaps)) {
      const [x, width] = this.extent(overlap);
      drawOverlap(pen, x, y + 1.5, width, lane.held);
    }
    pen.font = font(11);
    for (const item of drawn)
      if (item.width > 24 && item.bar.height > 11) this.#label(pen, lane, item);
    const roomy = lane.bars.length < this.room / 8;
    for (const { bar, x, width, middle, resumed } of roomy ? drawn : []) {
      if (bar.to === bar.from && bar.record.outcome !== "open")
        drawInstant(pen, colourOf(bar.record.row), x, middle);
      if (bar.height <= 7) continue;
      if (resumed) drawBadge(pen, x + 4, middle, RESUMED, INK);
      const sign = bar.last && OUTCOMES[bar.record.outcome];
      if (sign) drawBadge(pen, x + width - 4, middle, sign, INK);
    }
  }

  /** The longest label that fits. */
  #label(pen, lane, { bar, x, width, ink, middle, resumed }) {
    const { record, role } = bar;
    const { interaction } = record.row;
    const [source, targets] = [[record.source], record.targets].map((ids) =>
      names(this.run, ids, bar.from),
    );
    const choices = {
      source: [targets && `${interaction} → ${targets}`, interaction],
      waiting: [`waiting to ${awaited(record)}`, "waiting"],
      reserved: [`reserved for ${source}`, "reserved"],
      off: [part(this.run, record, lane.id), "off duty", "off"],
      kept: [`kept by ${source}`, "kept"],
    }[role] ?? [`${interaction} ← ${source}`, `← ${source}`, interaction, `← ${record.source}`];
    const left = Math.max(x + 9 * resumed, this.left) + 4;
    const room = Math.min(x + width, this.width) - left - (OUTCOMES[record.outcome] ? 11 : 2);
    const text =
      choices.find((choice) => choice && pen.measureText(choice).width <= room) ??
      (!["waiting", "kept", "reserved", "off"].includes(role) &&
        room > 28 &&
        shorten(pen, interaction, room));
    if (!text) return;
    if (lane.overlaps.length && role === "exclusive") {
      pen.fillStyle = `${PAPER}c0`; // Or the hatching would hide it.
      pen.fillRect(left - 1, middle - 6, pen.measureText(text).width + 2, 12);
    }
    write(pen, text, left, middle + 0.5, ink);
  }
}

/** The stretches of time that these overlaps cover. They are in the order of their beginnings. */
function merged(overlaps) {
  const stretches = [];
  for (const { from, to } of overlaps) {
    const last = stretches.at(-1);
    if (last && from < last.to) last.to = Math.max(last.to, to);
    else stretches.push({ from, to });
  }
  return stretches;
}
