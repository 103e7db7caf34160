// Live mode's form: the settings as they are typed, and the server's refusal of them.

import { withIsolatedWords } from "evsim/bidi.js";
import { byId, h, setText } from "evsim/dom.js";
import { change } from "evsim/state.js";

let applied = new Map(); // What each control held when the run began.

const controls = () => [...byId("controls").querySelectorAll("input, select")];
const labelOf = (control) => control.previousSibling.textContent;
const changed = () => controls().filter((control) => control.value !== applied.get(control));

/** The names of the settings that differ from those of the run. */
export const unapplied = () => changed().map(labelOf);

function field(label, name, value, choices, hint) {
  const input = choices?.length
    ? h(
        "select",
        { name },
        [...new Set([...choices, value])].map((choice) =>
          h("option", { value: choice, selected: choice === value }, choice || "none"),
        ),
      )
    : h("input", { name, value, autocomplete: "off" });
  return h("label", { title: hint }, h("span", null, label), input);
}

export function showSettings({ parameters, engines: labels, choices, seed, step, effects }) {
  // Unless --effects says otherwise, that is what "event" means.
  const engines = labels.map((label) => (label === "event(end)" && !effects ? "event" : label));
  byId("controls").replaceChildren(
    field("engine", "engine", engines[0], choices),
    field("beside", "engine", engines[1] ?? "", ["", ...choices], "A second engine, side by side"),
    field("seed", "seed", seed),
    field("step", "step", step, null, "Of the stepped engines"),
    ...parameters.map(({ name, value, choices, takes }) =>
      field(name, `set ${name}`, value, choices, takes),
    ),
  );
  byId("settings").oninput = () => {
    if (!changed().length) showMistake("");
    markChanged();
  };
  readSettings().accept();
}

function markChanged() {
  const differing = changed();
  for (const control of controls())
    control.classList.toggle("unapplied", differing.includes(control));
  change();
}

/** The request to start with what is typed, and what to call once the server has taken it. */
export function readSettings() {
  const form = new FormData(byId("settings"));
  // What is not a number goes as it was typed, for the server to name the mistake.
  const numeric = (text) =>
    text.trim() && Math.abs(text) <= Number.MAX_SAFE_INTEGER ? Number(text) : text;
  const parameters = [...form]
    .filter(([name]) => name.startsWith("set "))
    .map(([name, text]) => [name.slice(4), text]);
  const request = {
    parameters: Object.fromEntries(parameters),
    engines: form.getAll("engine").filter(Boolean),
    seed: numeric(form.get("seed")),
    step: numeric(form.get("step")),
  };
  const typed = new Map(controls().map((control) => [control, control.value]));
  const accept = () => {
    applied = typed;
    showMistake("");
    markChanged();
  };
  return { request, accept };
}

/** It marks the changed settings that the message names, and goes to the first of them. */
export function showMistake(message) {
  setText(byId("mistake"), withIsolatedWords(message.replace(/^Error: /, "")));
  const words = message.split("\n  at ")[0].split(/[^\p{L}\p{M}\p{N}_]+/u);
  const named = changed().filter((control) => words.includes(labelOf(control)));
  for (const control of controls()) {
    control.ariaInvalid = named.includes(control) ? "true" : null;
    if (named.includes(control)) control.setAttribute("aria-describedby", "mistake");
    else control.removeAttribute("aria-describedby");
  }
  named[0]?.focus();
}
