import { element } from "./dom.js";
import { count } from "./format.js";

/** Steps through a list that the API gives in pages. A cursor leads only forward, so it keeps those that it passed. */
export class Pager {
  #cursors = [];
  #next;
  #back;
  #forward;

  constructor(refresh) {
    const button = (name, label, turn) => {
      const onclick = () => {
        turn();
        this.show(undefined);
        refresh();
      };
      return element("button", { name, onclick }, label);
    };
    this.#back = button("previous", "Previous", () => this.#cursors.pop());
    this.#forward = button("next", "Next", () => this.#cursors.push(this.#next));
    this.node = element("div", { class: "buttons pager", hidden: "" }, this.#back, this.#forward);
  }

  get after() {
    return this.#cursors.at(-1) ?? "";
  }

  /** The current page's number, or null while the whole list fits one page. */
  get number() {
    return this.#cursors.length || this.#next ? this.#cursors.length + 1 : null;
  }

  show(next) {
    this.#next = next;
    this.#back.disabled = this.#cursors.length === 0;
    this.#forward.disabled = !next;
    this.node.hidden = this.number === null;
  }

  /** The line below a page that has `shown` entries. */
  summary(shown, noun) {
    if (shown === 0) return this.number ? `There are no more ${noun}s.` : `No ${noun} matches.`;
    return this.number ? `Page ${this.number}: ${count(shown, noun)}` : count(shown, noun);
  }

  rewind() {
    this.#cursors = [];
    this.show(undefined);
  }
}
