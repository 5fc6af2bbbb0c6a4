import { element } from "./dom.js";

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

  /** Null while the whole list fits one page. */
  get number() {
    return this.#cursors.length || this.#next ? this.#cursors.length + 1 : null;
  }

  show(next) {
    this.#next = next;
    [this.#back.disabled, this.#forward.disabled] = [this.#cursors.length === 0, !next];
    this.node.hidden = this.number === null;
  }

  rewind() {
    this.#cursors = [];
    this.show(undefined);
  }
}
