import { element, setChildren, setText } from "./dom.js";

/** Keeps a row's nodes for as long as its key is listed, so that a refresh takes the focus from no button. */
export class Table {
  #columns;
  #keyOf;
  #rows = new Map();
  #body = element("tbody", {});
  #summary = element("p", { class: "summary muted" }, "Loading…");

  /** A column has a `title`, a `cell(item)` that gives its content, and perhaps a `class`. */
  constructor(label, keyOf, columns) {
    this.#keyOf = keyOf;
    this.#columns = columns;
    const titles = columns.map((column) => element("th", { scope: "col", class: column.class }, column.title));
    const head = element("thead", {}, element("tr", {}, titles));
    const table = element("table", { "aria-label": label }, head, this.#body);
    this.node = element("div", { class: "card listing" }, table, this.#summary);
  }

  show(items, summary) {
    const keys = new Set(items.map(this.#keyOf));
    for (const [key, row] of this.#rows) {
      if (keys.has(key)) continue;
      row.remove();
      this.#rows.delete(key);
    }
    items.forEach((item, position) => {
      const row = this.#rowFor(this.#keyOf(item));
      this.#columns.forEach((column, index) => setChildren(row.cells[index], column.cell(item)));
      if (this.#body.rows[position] !== row) this.#body.insertBefore(row, this.#body.rows[position] ?? null);
    });
    setText(this.#summary, summary);
    this.node.classList.toggle("empty", items.length === 0);
  }

  #rowFor(key) {
    if (!this.#rows.has(key)) {
      const cells = this.#columns.map((column) => element("td", { class: column.class, "data-title": column.title }));
      this.#rows.set(key, element("tr", {}, cells));
    }
    return this.#rows.get(key);
  }
}
