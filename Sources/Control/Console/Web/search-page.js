import { get, getIfKept } from "./api.js";
import { APP, DEVICE, LAST_SEEN, STATE, USER } from "./device-columns.js";
import { element, setText } from "./dom.js";
import { count } from "./format.js";
import { tasksWithReference } from "./history.js";
import { incidentTable } from "./incident-table.js";
import { serverLink } from "./links.js";
import { Table } from "./table.js";
import { USER_COLUMNS } from "./user-columns.js";
import { section } from "./widgets.js";

export const name = "search";
export const title = "Search";
export const isUnlisted = true;

const LIMIT = 20;
const NO_MATCH = "No person, device, server or reference matches. Try a shorter part of the name.";
const MORE_MATCHES = "There are more matches. Type more of the name to find them.";
const OLD_REFERENCE = " A reference is kept only while it is among the latest.";

const DEVICE_COLUMNS = [USER, DEVICE, APP, STATE, LAST_SEEN];
const SERVER_COLUMNS = [{ title: "Server", class: "subject", cell: serverLink }];

export function open(parameters) {
  const text = parameters.get("text")?.trim() ?? "";
  const note = element("p", { class: "notice plain", role: "status" });
  const lists = {
    references: resultList("references", "request", incidentTable("References")),
    people: resultList("people", "user", new Table("People", (each) => each.user, USER_COLUMNS)),
    devices: resultList("devices", "device", new Table("Devices", (each) => each.id, DEVICE_COLUMNS)),
    servers: resultList("servers", "server", new Table("Servers", String, SERVER_COLUMNS)),
  };

  // The history may be busy with a long report, so the other results are shown without waiting for it.
  async function load(signal) {
    if (!text) return setText(note, "Type a part of a name, a device, a server or a reference into the box above.");
    const [found, reached, references] = await Promise.all([
      loadNames(signal),
      reachedHosts(withoutURL(text), signal),
      isReference(text) ? tasksWithReference(signal, text.toLowerCase(), LIMIT) : [],
    ]);
    const hosts = [...new Set([...found.servers, ...reached])];
    lists.servers.show(hosts.slice(0, LIMIT));
    lists.references.show(references);
    const isEmpty = Object.values(lists).every(({ node }) => node.hidden);
    const more = found.isComplete && hosts.length <= LIMIT ? "" : MORE_MATCHES;
    setText(note, isEmpty ? NO_MATCH + (isReference(text) ? OLD_REFERENCE : "") : more);
  }

  async function loadNames(signal) {
    const found = await get("search", signal, { text: withoutURL(text) });
    lists.people.show([...found.users, ...found.otherUsers.map((user) => ({ user }))]);
    lists.devices.show(found.devices);
    lists.servers.show(found.servers);
    return found;
  }

  const heading = text ? `Search for “${text}”` : title;
  const { people, devices, servers, references } = lists;
  const nodes = [people, devices, servers, references].map((list) => list.node);
  return { heading, nodes: [...nodes, note], load, interval: () => null };
}

/** The results of one kind under their heading. They are hidden while there are none. */
function resultList(kind, noun, table) {
  const node = section(kind, kind[0].toUpperCase() + kind.slice(1), table.node);
  node.hidden = true;
  function show(items) {
    node.hidden = items.length === 0;
    table.show(items, count(items.length, noun));
  }
  return { node, show };
}

/** Finds the servers under a wildcard that were reached only through another node, or before a restart. */
async function reachedHosts(text, signal) {
  const report = await getIfKept("report", signal, { by: "server", since: "7d" });
  const words = text.toLowerCase().split(/\s+/);
  const hosts = (report?.servers ?? []).map(({ server = "" }) => hostOf(server));
  return hosts.filter((host) => !host.startsWith("(") && words.every((word) => host.includes(word)));
}

function isReference(text) {
  return /^[0-9a-f]{4,16}$/i.test(text);
}

/** People paste the address that they were sent, of which only the host is a server's name. */
function withoutURL(text) {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return hostOf(new URL(text).host);
  const [, host] = /^([^\s:/]+\.[^\s:/]+)(?::\d+)?(?:\/\S*)?$/.exec(text) ?? [];
  return host ?? text;
}

function hostOf(server) {
  return server.replace(/:\d+(\/udp)?$/, "").replace(/^\[(.*)\]$/, "$1");
}
