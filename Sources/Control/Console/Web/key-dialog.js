import { element } from "./dom.js";
import { aside, showDialog } from "./widgets.js";

/** Shows new keys in a dialog, with which they leave the page. Each of `keys` has a `key` and a `remark`. */
export function showKeys(title, keys) {
  const entry = ({ key, remark }) =>
    element("p", {}, element("code", { class: "secret" }, key.match(/.{1,5}/g).join("-")), aside(remark));
  const warning = element("p", {}, "A key is shown only this once. Letter case and dashes make no difference.");
  return showDialog(title, [keys.map(entry), warning], { done: "Done" });
}
