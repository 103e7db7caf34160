// Mouse, pen and touch on a picture, as taps, drags, zooms and hovers.

import { showTip } from "evsim/dom.js";

const TAP_TOLERANCE = 4; // Pixels that a tap may wander.

/**
 * `tip(x, y)` gives a tooltip's lines. `drag` is given `{dx, dy, x, y, origin, event}`, and `drop`
 * is called at its end.
 */
export function gestures(element, { tap, drag, drop, zoom, tip }) {
  const pointers = new Map();
  let [origin, dragging] = [null, false];
  const place = (event) => {
    const { left, top } = element.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  };
  const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

  element.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    element.setPointerCapture(event.pointerId);
    origin = place(event);
    pointers.set(event.pointerId, origin);
    dragging = pointers.size > 1;
  });
  element.addEventListener("pointermove", (event) => {
    const [before, now] = [pointers.get(event.pointerId), place(event)];
    showTip(event, before ? null : tip?.(now.x, now.y));
    if (before) dragging ||= apart(now, origin) > TAP_TOLERANCE;
    if (!before || !dragging) return;
    const other = [...pointers.values()].find((pointer) => pointer !== before);
    pointers.set(event.pointerId, now);
    if (other) zoom?.((apart(now, other) || 1) / (apart(before, other) || 1), other.x, other.y);
    else drag({ dx: now.x - before.x, dy: now.y - before.y, ...now, origin, event });
  });
  element.addEventListener("pointerup", (event) => {
    if (!pointers.delete(event.pointerId)) return;
    if (dragging) drop?.();
    else tap(origin.x, origin.y);
  });
  element.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  element.addEventListener("pointerleave", (event) => showTip(event, null));
}

export const wheelZoom = (event) => Math.exp(-Math.max(-60, Math.min(event.deltaY, 60)) / 200);
