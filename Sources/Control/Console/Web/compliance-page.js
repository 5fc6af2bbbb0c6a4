import { get } from "./api.js";
import { element, setText } from "./dom.js";
import { filterForm } from "./filters.js";
import { ago, moment, NOTHING } from "./format.js";
import { personLink } from "./links.js";
import { Pager } from "./pager.js";
import { registryPage } from "./registry-page.js";
import { Table } from "./table.js";
import { aside, badge } from "./widgets.js";

export const name = "compliance";
export const title = "Compliance";

const LIMIT = 50;
const STATUSES = { violating: "Violating", unknown: "Unknown", compliant: "Compliant", exempt: "Exempt" };
const TONES = { violating: "bad", unknown: "warning", compliant: "good", exempt: "plain" };
const REMARKS = { unknown: "its library can't say", exempt: "it runs no library" };

const FILTERS = [
  { name: "user", label: "User", hint: "the whole name" },
  { name: "app", label: "App" },
  { name: "status", label: "Status", choices: { "": "Any", ...STATUSES } },
];

const COLUMNS = [
  { title: "User", class: "subject", cell: ({ user, app }) => [personLink(user), aside(app)] },
  { title: "Device", cell: (device) => [device.name ?? "Unnamed", aside(system(device), device.id)] },
  { title: "Status", class: "tight", cell: ({ status }) => [badge(TONES[status], status), aside(REMARKS[status])] },
  { title: "Violations", cell: ({ violations }) => (violations.length ? violations.map(violation) : NOTHING) },
  { title: "Last seen", class: "tight", cell: sighting },
];

export function open(parameters, refresh) {
  const pager = new Pager(refresh);
  const table = new Table(title, (device) => device.id, COLUMNS);
  const filters = filterForm(FILTERS, parameters, () => {
    pager.rewind();
    refresh();
  });
  const ruleList = element("p", { class: "muted rules" });
  const content = element("div", {}, ruleList, filters, table.node, pager.node);

  async function list(signal) {
    const query = { ...Object.fromEntries(parameters), after: pager.after, limit: LIMIT };
    const { rules, devices, next } = await get("compliance", signal, query);
    setText(ruleList, describe(rules));
    pager.show(next);
    // The gateway looks through a bounded number of devices for a page, so an empty one need not be the last.
    const isPartial = next && !devices.length;
    table.show(devices, isPartial ? "None so far. Go on to the next page." : pager.summary(devices.length, "device"));
  }

  return registryPage("devices", content, list);
}

function describe(rules) {
  const all = Object.entries(rules).map(([rule, action]) => `${rule} (${action})`);
  if (!all.length) return "No rule is set in registry.compliance.";
  return `Rules: ${all.sort().join(", ")}. They go by what each device says of itself.`;
}

function system({ osId, osVersion }) {
  return [osId, osVersion].filter(Boolean).join(" ");
}

function violation({ rule, action, reason }) {
  return element("div", {}, `${rule} (${action})`, aside(reason));
}

function sighting({ lastSeen }) {
  return lastSeen ? element("span", { title: moment(lastSeen) }, ago(lastSeen)) : NOTHING;
}
