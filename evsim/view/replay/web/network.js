// Where things are drawn, for a model whose agents reach one another along the links of a graph.
// Each agent stands on its node, and has an arrow from the last one that acted on it.

import { throughCamera } from "evsim/diagram.js";
import { display } from "evsim/display.js";
import { groupBy } from "evsim/lists.js";
import { MUTED, PANEL, colourOf, stroke } from "evsim/palette.js";
import { drawLink } from "evsim/shapes.js";
import { onShow, state } from "evsim/state.js";

const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));

export const strokeContacts = (pen) => stroke(pen, `${MUTED}55`, 0.8);

/** The last record by now that had this agent as a target. */
function lastActOn({ id, records }, time) {
  const acts = records.filter((r) => r.start !== null && r.start <= time && r.targets.includes(id));
  return acts.sort((a, b) => a.start - b.start).at(-1);
}

export class Network {
  showsIds = true;
  fills = { x: 1, y: 1 };
  linksWaiters = true;
  region = null;

  constructor(run) {
    this.run = run;
    this.graph = state.document.network;
    this.numbers = new Map(this.graph.nodes.map(([name], number) => [name, number]));
  }

  /** The nodes lie evenly over a disc, which is stretched to fill the picture. */
  frame({ width, height }) {
    Object.assign(this, { width, height });
    const { nodes } = this.graph;
    const apart = Math.sqrt((width * height) / nodes.length);
    this.radius = Math.min(0.24 * apart, 18 * display.scale);
    const along = (place, side) => side / 2 + place * (side / 2 - 1.6 * this.radius - 2);
    this.points = nodes.map(([, x, y]) =>
      throughCamera(this, { x: along(x, width), y: along(y, height) }),
    );
  }

  #nodeOf(presence, time) {
    const { agent } = presence;
    const { field } = this.graph;
    return this.numbers.get(field === "id" ? agent.id : agent.fieldsAt(time, presence).get(field));
  }

  /** Those on one node crowd round it. Those on none keep to a corner. */
  place(time) {
    const marks = new Map();
    const whole = this.radius * state.camera.zoom;
    const corner = throughCamera(this, { x: 2 * this.radius, y: 2 * this.radius });
    for (const [node, here] of groupBy(onShow(this.run, time), (p) => this.#nodeOf(p, time))) {
      const { x, y } = this.points[node] ?? corner;
      const radius = whole / Math.sqrt(here.length);
      here.forEach((presence, i) => {
        const { agent } = presence;
        const [out, turn] = [
          here.length > 1 ? 1.6 * radius * Math.sqrt(i + 0.5) : 0,
          i * GOLDEN_ANGLE,
        ];
        const look = this.run.looks[agent.lookAt(time, presence)];
        const at = { x: x + out * Math.cos(turn), y: y + out * Math.sin(turn) };
        marks.set(agent.id, { id: agent.id, ...at, radius, look });
      });
    }
    return marks;
  }

  clip() {}

  linkSegments(from, to) {
    return [[from, to]];
  }

  drawGround(pen, marks, time) {
    const { points, graph, run } = this;
    pen.beginPath();
    pen.roundRect(0, 0, this.width, this.height, 6);
    pen.fillStyle = PANEL;
    pen.fill();
    const trace = (links) => {
      pen.beginPath();
      for (const [a, b] of links) {
        pen.moveTo(points[a].x, points[a].y);
        pen.lineTo(points[b].x, points[b].y);
      }
    };
    trace(graph.links);
    strokeContacts(pen);
    const presence = run.agents.get(state.agent)?.presenceAt(time);
    const own = presence && this.#nodeOf(presence, time);
    trace(graph.links.filter(([a, b]) => a === own || (b === own && !graph.directed)));
    stroke(pen, MUTED, 2.5);
    for (const mark of marks.values()) {
      const record = lastActOn(run.agent(mark.id), time);
      const from = marks.get(record?.source);
      if (from) drawLink(pen, "last", colourOf(record.row), from, mark);
    }
  }
}
