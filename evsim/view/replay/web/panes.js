// The plans of several floors beside each other, all seen through one camera.

import { display } from "evsim/display.js";

const GAP = 6;

export const floorName = ({ z }) => `Floor at ${z} m`;

/**
 * `{floors, left, top, width, height}` for each floor, in the grid that shows them largest. The
 * lowest is at the bottom left. Each has room above it for its title.
 */
export function panesFor(scenery, { width, height }) {
  const { floors } = scenery;
  const title = 16 * display.scale;
  const grids = floors.map((_, i) => {
    const [columns, rows] = [i + 1, Math.ceil(floors.length / (i + 1))];
    const [wide, tall] = [(width + GAP) / columns - GAP, height / rows - title];
    return {
      columns,
      rows,
      wide,
      tall,
      fit: Math.min(wide / scenery.width, tall / scenery.height),
    };
  });
  const [{ columns, rows, wide, tall }] = grids.sort((a, b) => b.fit - a.fit);
  return floors.map((floor, i) => ({
    floors: [floor],
    left: (i % columns) * (wide + GAP),
    top: (rows - 1 - Math.floor(i / columns)) * (tall + title) + title,
    width: Math.max(wide, 16),
    height: Math.max(tall, 16),
  }));
}

/** The one that a point of the picture is in, or nearest to. */
export function paneAt(panes, { x, y }) {
  const gap = ({ left, top, width, height }) =>
    Math.max(left - x, x - left - width, top - y, y - top - height);
  return panes.reduce((nearest, pane) => (gap(pane) < gap(nearest) ? pane : nearest));
}
