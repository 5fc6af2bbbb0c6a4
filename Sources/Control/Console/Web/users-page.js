import { actionButtons } from "./action-buttons.js";
import { get } from "./api.js";
import { actionForUser } from "./device-actions.js";
import { element } from "./dom.js";
import { filterForm } from "./filters.js";
import { Pager } from "./pager.js";
import { registryPage } from "./registry-page.js";
import { Table } from "./table.js";
import { USER_COLUMNS } from "./user-columns.js";

export const name = "users";
export const title = "Users";

const LIMIT = 50;
const FILTERS = [{ name: "search", label: "Filter", hint: "a part of the name" }];

export function open(parameters, refresh) {
  const { result, buttons } = actionButtons(refresh);
  const pager = new Pager(refresh);
  const toggle = ({ user, state }) => buttons([actionForUser(user, state === "disabled")]);
  const table = new Table(title, (user) => user.id, [
    ...USER_COLUMNS,
    { title: "Actions", class: "tight action", cell: toggle },
  ]);
  const filters = filterForm(FILTERS, parameters, () => {
    pager.rewind();
    refresh();
  });
  const content = element("div", { class: "users" }, filters, result.node, table.node, pager.node);

  async function list(signal) {
    const query = { ...Object.fromEntries(parameters), after: pager.after, limit: LIMIT };
    const { users, next } = await get("users", signal, query);
    pager.show(next);
    table.show(users, pager.summary(users.length, "user"));
  }

  return registryPage("users", content, list);
}
