import { address } from "./address.js";
import { get } from "./api.js";
import { element } from "./dom.js";
import { filterForm } from "./filters.js";
import { count, moment, NOTHING } from "./format.js";
import { personLink } from "./links.js";
import { Pager } from "./pager.js";
import { SLOW_INTERVAL_MS } from "./poller.js";
import { registryPage } from "./registry-page.js";
import { Table } from "./table.js";

export const name = "audit";
export const title = "Audit";

const LIMIT = 50;
const FILTERS = [{ name: "search", label: "Filter", hint: "a name, device or action" }];

const COLUMNS = [
  { title: "When", class: "tight", cell: (entry) => moment(entry.time) },
  { title: "Who", cell: (entry) => entry.actor },
  { title: "Action", class: "tight", cell: (entry) => entry.action },
  { title: "Subject", cell: subjectLink },
  { title: "Detail", class: "subject wide", cell: (entry) => entry.detail ?? NOTHING },
];

export function open(parameters, refresh) {
  const pager = new Pager(refresh);
  const table = new Table(title, (entry) => entry.id, COLUMNS);
  const filters = filterForm(FILTERS, parameters, () => {
    pager.rewind();
    refresh();
  });

  // One call searches only a part of a long log, so the page shows what it has and goes on.
  async function list(signal) {
    const search = parameters.get("search") ?? "";
    const found = [];
    let after = pager.after;
    for (;;) {
      const { entries, next } = await get("audit", signal, { search, after, limit: LIMIT - found.length });
      found.push(...entries);
      after = next;
      if (!next || found.length === LIMIT) break;
      table.show(found, `${count(found.length, "action")} so far. Searching older ones…`);
    }
    pager.show(after);
    table.show(found, pager.summary(found.length, "action"));
  }

  const page = registryPage("audit log", element("div", {}, filters, table.node, pager.node), list);
  return { ...page, interval: () => (parameters.has("search") ? null : SLOW_INTERVAL_MS) };
}

function subjectLink({ action, subject }) {
  if (!subject) return NOTHING;
  if (action.startsWith("user.")) return personLink(subject);
  return action.startsWith("device.") ? element("a", { href: address("search", { text: subject }) }, subject) : subject;
}
