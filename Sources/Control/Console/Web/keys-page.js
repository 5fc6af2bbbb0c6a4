import { accessKeyForm } from "./access-key-form.js";
import { actionButtons } from "./action-buttons.js";
import { access, get } from "./api.js";
import { element } from "./dom.js";
import { filterForm } from "./filters.js";
import { keyTable, newestFirst } from "./key-columns.js";
import { Pager } from "./pager.js";
import { registryPage } from "./registry-page.js";

export const name = "keys";
export const title = "Keys";

const LIMIT = 50;
const STATES = { "": "Unused", used: "Used", revoked: "Revoked", expired: "Expired", any: "Any" };

const FILTERS = [
  { name: "user", label: "User", hint: "the whole name" },
  { name: "state", label: "State", choices: STATES },
];

export function open(parameters, refresh) {
  const { result, buttons, attempt } = actionButtons(refresh);
  const pager = new Pager(refresh);
  const table = keyTable(buttons);
  const filters = filterForm(FILTERS, parameters, () => {
    pager.rewind();
    refresh();
  });
  const keyForm = accessKeyForm(attempt);
  const hint = element("p", { class: "muted", hidden: "" }, "To issue a key, open the page of its user.");
  const content = element("div", {}, keyForm, hint, filters, result.node, table.node, pager.node);

  async function list(signal) {
    const state = parameters.get("state") ?? "unused";
    const query = { user: parameters.get("user") ?? "", state: state === "any" ? "" : state };
    const { accessKeys, next } = await get("access-keys", signal, { ...query, after: pager.after, limit: LIMIT });
    keyForm.hidden = access !== "full";
    hint.hidden = access !== "helpdesk";
    pager.show(next);
    table.show(newestFirst(accessKeys), pager.summary(accessKeys.length, "key"));
  }

  return registryPage("access keys", content, list);
}
