import { get } from "./api.js";
import { element, setText } from "./dom.js";
import { filterForm } from "./filters.js";
import { Pager } from "./pager.js";
import { SLOW_INTERVAL_MS } from "./poller.js";
import { ruleTable } from "./rule-columns.js";

export const name = "rules";
export const title = "Rules";

const LIMIT = 50;
const FILTERS = [{ name: "search", label: "Filter", hint: "a server, group or user" }];

export function open(parameters, refresh) {
  const pager = new Pager(refresh);
  const table = ruleTable();
  const denied = element("p", { class: "notice plain denied" });
  const filters = filterForm(FILTERS, parameters, () => {
    pager.rewind();
    refresh();
  });

  async function load(signal) {
    const query = { search: parameters.get("search") ?? "", after: pager.after, limit: LIMIT };
    const { rules, deny, next } = await get("rules", signal, query);
    setText(denied, deny.length ? `Denied to everybody, whatever the rules say: ${deny.join(", ")}` : "");
    pager.show(next);
    table.show(rules, pager.summary(rules.length, "rule"));
  }
  return { nodes: [filters, table.node, pager.node, denied], load, interval: () => SLOW_INTERVAL_MS };
}
