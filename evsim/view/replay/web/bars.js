// How a bar of the ledger looks. Its colour is its interaction, and its pattern is its role.

import { FORBIDDEN, INK, PAPER, hatch, inkOn, stroke } from "evsim/palette.js";

export const ROLES = {
  source: "source",
  exclusive: "exclusive target",
  parallel: "parallel target",
  waiting: "waiting",
  reserved: "reserved",
  kept: "kept",
  off: "off duty",
};

/** The signs at the end of a bar. One that is done, or still open, has none. */
export const OUTCOMES = {
  interrupted: "↯",
  failed: "✕",
  aborted: "†",
  expired: "◷",
  cancelled: "–",
};

/** The sign at the start of a bar that goes on from an interruption. */
export const RESUMED = "↻";

/** Returns the colour for a label on it. */
export function drawBar(pen, role, colour, x, y, width, height) {
  if (width < 4 || height < 4) {
    pen.fillStyle = role === "source" || role === "exclusive" ? colour : `${colour}77`;
    pen.fillRect(x, y, Math.max(width - 0.5, 0.7), height);
    return INK;
  }
  const inset = { source: 0, exclusive: 1, off: 0 }[role] ?? 0.5;
  pen.beginPath();
  pen.roundRect(
    x + inset,
    y + inset,
    width - 1 - 2 * inset,
    height - 2 * inset,
    role === "parallel" ? 9 : 2,
  );
  const fills = {
    source: colour,
    exclusive: `${colour}38`,
    parallel: `${colour}1c`,
    waiting: PAPER,
  };
  pen.fillStyle = fills[role] ?? hatch(pen, `${colour}${role === "off" ? "40" : "55"}`);
  pen.fill();
  if (role === "source") return inkOn(colour);
  if (role === "off") return INK;
  stroke(pen, colour, 2 * inset, { waiting: [5, 3], reserved: [5, 3], parallel: [1.5, 1.5] }[role]);
  return INK;
}

/** An interaction that takes no time. */
export function drawInstant(pen, colour, x, y) {
  pen.beginPath();
  for (const [dx, dy] of [
    [0, -6],
    [4.5, 0],
    [0, 6],
    [-4.5, 0],
  ])
    pen.lineTo(x + dx, y + dy);
  pen.closePath();
  pen.fillStyle = colour;
  pen.fill();
  stroke(pen, PAPER, 1);
}

export function drawOverlap(pen, x, y, width, height) {
  pen.beginPath();
  pen.rect(x, y, Math.max(width - 1, 1), height);
  pen.fillStyle = hatch(pen, `${FORBIDDEN}66`);
  pen.fill();
  stroke(pen, FORBIDDEN, width > 5 ? 2 : 1);
}
