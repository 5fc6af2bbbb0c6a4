import { element } from "./dom.js";

/** `tone` is good, warning, bad or plain. */
export function badge(tone, text) {
  return element("span", { class: `badge ${tone}` }, text);
}

export function aside(...parts) {
  const text = parts.filter(Boolean).join(" · ");
  return text ? element("small", {}, text) : null;
}

/** Takes an object of terms and their values, and leaves out those without one. */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value != null && value !== "");
  const pairs = known.map(([term, value]) => element("div", {}, element("dt", {}, term), element("dd", {}, value)));
  return element("dl", { class: "facts" }, pairs);
}

/** A part of a page under a heading. `name` is its class. */
export function section(name, heading, ...content) {
  return element("section", { class: `part ${name}` }, element("h2", {}, heading), content);
}

/** A figure that leads to what it counts. */
export function tile(label, value, remark, href) {
  return element("a", { class: "card", href }, element("span", {}, label), element("b", {}, value), aside(remark));
}

/** Says how an action went. */
export class Result {
  node = element("p", { class: "notice", role: "status", tabindex: -1 });

  report(tone, message) {
    this.node.className = `notice ${tone}`;
    this.node.textContent = message;
    // The button that had the focus may be about to go.
    this.node.focus();
  }
}

/** `colour` is a class of theme.css. */
export function swatch(colour) {
  return element("span", { class: `swatch ${colour}` });
}

/** `buttons` has a label for each value, the safest first. Resolves to the value that was chosen, or to "". */
export function showDialog(title, content, buttons) {
  const choices = Object.entries(buttons).map(([value, label]) => element("button", { value }, label));
  const dialog = element(
    "dialog",
    { "aria-labelledby": "dialog-title", closedby: "any" },
    element("h2", { id: "dialog-title" }, title),
    content,
    element("form", { method: "dialog" }, choices),
  );
  document.body.append(dialog);
  dialog.showModal();
  choices[0].focus({ preventScroll: true });
  dialog.scrollTop = 0;
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    });
  });
}
