// A run's caption. Its height is steady, so that the picture under it stands still. What does not
// fit is cut with a sign, and a button shows the whole.

import { display } from "evsim/display.js";
import { h, setCutText, setText, sizeOf } from "evsim/dom.js";
import { change, state } from "evsim/state.js";
import { caption } from "evsim/words.js";

export class Caption {
  #measured = null;

  constructor(run) {
    this.run = run;
    this.text = h("p.caption.cut");
    const onclick = () => {
      this.text.classList.toggle("whole");
      change();
    };
    this.more = h("button.link.spare", { onclick });
    this.element = h("div.caption-line", null, this.text, this.more);
    this.size = sizeOf(this.element, change);
  }

  update() {
    const { text, more } = this;
    const [words, forbidden] = caption(this.run);
    setCutText(text, words);
    text.classList.toggle("forbidden", forbidden);
    text.ariaLive = state.playing ? "off" : "polite";
    const whole = text.classList.contains("whole");
    const key = [words, whole, this.size.width, display.revision].join();
    if (key === this.#measured) return;
    this.#measured = key;
    setText(more, whole ? "less" : "more");
    more.ariaExpanded = whole;
    const cut = text.scrollHeight > text.clientHeight + 2;
    more.classList.toggle("spare", !whole && !cut);
  }
}
