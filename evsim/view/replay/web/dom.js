// Building elements. Text goes in only as text nodes, so nothing from a model becomes markup.

const USUAL_TEXT = 13; // Pixels, as in base.css.

export const byId = (id) => document.getElementById(id);

/** How many times its usual size the text is. */
export const textScale = () =>
  parseFloat(getComputedStyle(document.documentElement).fontSize) / USUAL_TEXT;

/** `tag` may carry classes, as in "span.quiet". Attributes named "on…" are listeners. */
export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  element.append(...nodes(children));
  return element;
}

const nodes = (children) => [children].flat(Infinity).filter((c) => c != null && c !== false);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** For an element of the class "cut", which shows the whole on hover or after a click. */
export function setCutText(element, text) {
  setText(element, text);
  if (element.title !== text) element.title = text;
}

let filled = new WeakMap();

/** Rebuild an element if `key` has changed. */
export function fill(element, key, build) {
  if (filled.get(element) === key) return;
  filled.set(element, key);
  element.replaceChildren(...nodes(build()));
}

const nameOf = (control) => control.dataset.key ?? control.ariaLabel ?? control.textContent;
const canFocus = (element) =>
  !element.disabled &&
  element.getClientRects().length > 0 &&
  getComputedStyle(element).visibility === "visible";

/**
 * When the focused control is rebuilt, the focus goes to the one with the same `data-key` or text.
 * If there is none, or it is hidden or disabled, the focus goes to what held it.
 */
export function keepFocus() {
  let [held, ...around] = [null];
  const check = () => {
    if (!held) return;
    if (canFocus(held)) {
      if (document.activeElement !== held) held = null; // The reader clicked elsewhere.
      return;
    }
    const holder = around.find(canFocus);
    if (!holder) return;
    const alike = held.isConnected ? [] : [...holder.querySelectorAll(held.localName)];
    const twin = alike.find((other) => nameOf(other) === nameOf(held) && canFocus(other));
    if (!twin && holder.tabIndex < 0) holder.tabIndex = -1;
    (twin ?? holder).focus({ preventScroll: true });
  };
  addEventListener("focusin", ({ target }) => {
    // A dialog gives the focus back by itself.
    [held, around] = [target.closest("dialog") ? null : target, []];
    for (let up = target.parentElement; up; up = up.parentElement) around.push(up);
  });
  addEventListener("focusout", () => queueMicrotask(check));
  new MutationObserver(check).observe(document.body, {
    subtree: true,
    childList: true,
    attributeFilter: ["hidden", "disabled", "class"],
  });
}

/** A cleared context, sharp on any screen. Its unit is `scale` CSS pixels. */
export function context(canvas, width, height, scale = 1) {
  const ratio = devicePixelRatio * scale;
  const [w, h] = [width, height].map((side) => Math.max(1, Math.round(side * ratio)));
  if (canvas.width !== w || canvas.height !== h) Object.assign(canvas, { width: w, height: h });
  const pen = canvas.getContext("2d");
  pen.setTransform(ratio, 0, 0, ratio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.beginPath();
  pen.textBaseline = "middle";
  return pen;
}

/** An object that holds the element's size, so that no frame has to ask for a layout. */
export function sizeOf(element, changed) {
  const size = { width: 0, height: 0 };
  new ResizeObserver(([{ contentRect }]) => {
    Object.assign(size, { width: contentRect.width, height: contentRect.height });
    changed();
  }).observe(element);
  return size;
}

const painters = new WeakMap();

/** A small picture for a legend. It grows with the text. */
export function swatch(width, height, draw) {
  const style = { width: `${width / USUAL_TEXT}rem`, height: `${height / USUAL_TEXT}rem` };
  const canvas = h("canvas.swatch", { style, "aria-hidden": true });
  painters.set(canvas, () => draw(context(canvas, width, height, textScale())));
  painters.get(canvas)();
  return canvas;
}

/** After a change of the theme or the text's size, which no key of `fill` knows of. */
export function restyle() {
  filled = new WeakMap();
  for (const canvas of document.querySelectorAll(".swatch")) painters.get(canvas)();
}

export function showTip(event, lines) {
  const tip = byId("tooltip");
  tip.hidden = !lines?.length;
  if (tip.hidden) return;
  tip.replaceChildren(...lines.map((line) => h("div", null, line)));
  const left = Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 6));
  const below = event.clientY + 18;
  const top = below + tip.offsetHeight < innerHeight ? below : below - tip.offsetHeight - 30;
  Object.assign(tip.style, { left: `${left}px`, top: `${top}px` });
}
