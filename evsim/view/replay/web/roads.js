// Roads, with their lanes and junctions.

import { groupBy } from "evsim/lists.js";
import { stroke, themed } from "evsim/palette.js";

const TARMAC = ["#c9ced6", "#3b4350"];
const KERB = ["#a6adb8", "#566070"];
const PAINT = ["#ffffff", "#8b95a3"];
const BRIDGE = 3; // Metres of height that part one layer of roads from the next.

/** The line that runs `aside` metres to the left of this one. */
function beside(points, aside) {
  const headings = points
    .slice(1)
    .map(([x, y], i) => Math.atan2(y - points[i][1], x - points[i][0]));
  return points.map(([x, y, z], i) => {
    const [before, after] = [headings[i - 1] ?? headings[i], headings[i] ?? headings[i - 1]];
    const half = Math.atan2(Math.sin(after - before), Math.cos(after - before)) / 2;
    const reach = aside / Math.max(0.5, Math.cos(half));
    return [x - reach * Math.sin(before + half), y + reach * Math.cos(before + half), z];
  });
}

export function drawRoads(pen, projection, { segments, junctions }) {
  const layerOf = (z) => Math.round(z / BRIDGE);
  const highest = ({ points }) => points.reduce((most, [, , z]) => Math.max(most, z), -Infinity);
  const layers = groupBy(segments, (segment) => layerOf(highest(segment)));
  pen.lineJoin = "round";
  for (const [, layer] of [...layers].sort((a, b) => a[0] - b[0])) {
    for (const [colour, margin] of [
      [KERB, 1.4 / projection.scale],
      [TARMAC, 0],
    ]) {
      for (const [width, alike] of groupBy(layer, (segment) => segment.width)) {
        projection.flat(pen, 0, () => {
          for (const { points } of alike) trace(pen, projection, points);
          pen.lineCap = "round";
          stroke(pen, themed(colour), Math.max(width, 2 / projection.scale) + margin);
        });
      }
    }
    drawLanes(pen, projection, layer);
  }
  projection.flat(pen, 0, () => {
    for (const { at, radius } of junctions) {
      const [x, y] = projection.shadow(at);
      pen.moveTo(x + radius, y);
      pen.arc(x, y, radius, 0, 2 * Math.PI);
    }
  });
  pen.fillStyle = themed(TARMAC);
  pen.fill();
}

/** Dashed between lanes that go the same way, and solid between the two ways. */
function drawLanes(pen, projection, segments) {
  for (const middle of [false, true]) {
    projection.flat(pen, 0, () => {
      for (const { points, width, lanes, two_way: twoWay, left } of segments) {
        if ((projection.scale * width) / lanes < 3) continue;
        for (let lane = 1; lane < lanes; lane++) {
          if ((twoWay && lane === left) === middle)
            trace(pen, projection, beside(points, width * (0.5 - lane / lanes)));
        }
      }
      stroke(pen, themed(PAINT), Math.max(0.15, 0.7 / projection.scale), middle ? [] : [3, 4]);
    });
  }
}

function trace(pen, projection, points) {
  for (const [i, point] of points.entries())
    pen[i ? "lineTo" : "moveTo"](...projection.shadow(point));
}
