import { address } from "./address.js";
import { get } from "./api.js";
import { element, setChildren, setText } from "./dom.js";
import { filterForm } from "./filters.js";
import { count, moment, NOTHING } from "./format.js";
import { serverLink } from "./links.js";
import { Table } from "./table.js";
import { isDeprecated, versionBadge, VERSIONS } from "./tls-versions.js";
import { aside, badge } from "./widgets.js";

export const name = "servers";
export const title = "Servers";

const LIMIT = 200;

const FILTERS = [
  { name: "server", label: "Server", hint: "part of a name" },
  { name: "tls", label: "TLS version", choices: { "": "Any", ...Object.fromEntries(VERSIONS.map((v) => [v, v])) } },
];

const COLUMNS = [
  { title: "Server", class: "subject", cell: serverAndRule },
  { title: "Health", class: "tight", cell: healthBadge },
  { title: "TLS versions", cell: versionList },
  { title: "Answers", class: "tight number", cell: (each) => tally(each.answers, each.lastAnswer) },
  { title: "Failures", class: "tight number", cell: (each) => tally(each.failures, each.lastFailure?.time) },
  { title: "Last failure", cell: ({ lastFailure: last }) => (last ? [last.outcome, aside(last.cause)] : NOTHING) },
];

export function open(parameters, refresh) {
  const setAside = element("p", { class: "notice warning", role: "status" });
  const tiles = element("div", { class: "tiles" });
  const table = new Table(title, (each) => each.server, COLUMNS);

  async function load(signal) {
    const { servers, membersSetAside: members } = await get("servers", signal);
    const part = parameters.get("server")?.toLowerCase() ?? "";
    const version = parameters.get("tls");
    const matches = servers.filter((each) => each.server.includes(part) && (!version || uses(each, version)));
    setText(setAside, members.length ? `Cluster members set aside after failures: ${members.join(", ")}` : "");
    setChildren(tiles, VERSIONS.map((each) => versionTile(each, servers)));
    const all = `${count(matches.length, "server")} lately reached or tried`;
    table.show(matches.sort(byUrgency).slice(0, LIMIT), matches.length > LIMIT ? `${LIMIT} of ${all}` : all);
  }
  return { nodes: [tiles, filterForm(FILTERS, parameters, refresh), setAside, table.node], load };
}

function uses(server, version) {
  return server.tlsVersions.some((each) => each.version === version);
}

function byUrgency(one, other) {
  const oldest = (server) => [...VERSIONS.map((version) => uses(server, version)), true].indexOf(true);
  return one.isHealthy - other.isHealthy || oldest(one) - oldest(other) || one.server.localeCompare(other.server);
}

function versionTile(version, servers) {
  const users = servers.filter((each) => uses(each, version)).length;
  const tone = users && isDeprecated(version) ? " warning" : "";
  return element(
    "a",
    { class: `card${tone}`, href: address(name, { tls: version }) },
    element("span", {}, version),
    element("b", {}, count(users)),
    aside(users === 1 ? "server" : "servers"),
  );
}

function serverAndRule({ server, rule }) {
  return [serverLink(server), aside(rule && `rule ${rule}`)];
}

function healthBadge({ isHealthy }) {
  return isHealthy ? badge("good", "healthy") : badge("bad", "failing");
}

function versionList({ tlsVersions }) {
  const entry = (use) =>
    element("div", {}, versionBadge(use.version), aside(count(use.count, "time"), `last ${moment(use.lastSeen)}`));
  return tlsVersions.length ? tlsVersions.map(entry) : "none seen";
}

function tally(times, last) {
  return [count(times), aside(last && `last ${moment(last)}`)];
}
