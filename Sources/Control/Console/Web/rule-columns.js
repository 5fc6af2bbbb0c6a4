import { element } from "./dom.js";
import { count, NOTHING } from "./format.js";
import { isPattern, serverLink } from "./links.js";
import { Table } from "./table.js";
import { aside, badge } from "./widgets.js";

const SHOWN_ENTRIES = 30;

const COLUMNS = [
  { title: "Server", class: "subject", cell: ({ host }) => (isPattern(host) ? host : serverLink(host)) },
  { title: "Ports", cell: portsOf },
  { title: "Allows", cell: audienceOf },
  { title: "Settings", cell: settingsOf },
];

export function ruleTable() {
  return new Table("Rules", (rule) => `${rule.host} ${portsOf(rule)}`, COLUMNS);
}

export function portsOf({ ports, udpPorts }) {
  return [...ports, ...udpPorts.map((range) => `UDP ${range}`)].join(", ");
}

function audienceOf({ allow, except, paths }) {
  const narrowed = paths.map((path) => `${[path.methods.join("/"), path.prefix].join(" ")} only ${listed(path.allow)}`);
  return [listed(allow), aside(except.length && `except ${listed(except)}`), narrowed.map((text) => aside(text))];
}

function listed(entries) {
  const hidden = entries.length - SHOWN_ENTRIES;
  return (entries.slice(0, SHOWN_ENTRIES).join(", ") || "nobody") + (hidden > 0 ? ` and ${count(hidden)} more` : "");
}

function settingsOf({ isEnforced, isTerminated, isPublished, tls, only }) {
  const badges = [
    !isEnforced && badge("warning", "not enforced"),
    only && badge("plain", `only ${only}`),
    isTerminated && badge("plain", "read by the gateway"),
    isPublished && badge("plain", "published"),
    tls !== "optional" && badge("plain", `TLS ${tls}`),
  ].filter(Boolean);
  return badges.length ? element("span", { class: "badges wrapping" }, badges) : NOTHING;
}
