import { actionButtons } from "./action-buttons.js";
import { address } from "./address.js";
import { access, get, getIfKept } from "./api.js";
import { actionForUser, actionsForDevice, actionsForDevicesOf, keyActionFor } from "./device-actions.js";
import { ACTIVATED, APP, DEVICE, LAST_SEEN, STATE } from "./device-columns.js";
import { element, setChildren } from "./dom.js";
import { moment } from "./format.js";
import { latestIncidents } from "./history.js";
import { incidentTable, NO_ERRORS, NOTHING_SLOW } from "./incident-table.js";
import { keyTable, newestFirst } from "./key-columns.js";
import { linkRow, nobodyNamed } from "./links.js";
import { machineTable } from "./machine-table.js";
import { SLOW_INTERVAL_MS } from "./poller.js";
import { Table } from "./table.js";
import { sourceOf, stateBadge } from "./user-columns.js";
import { aside, badge, facts, section } from "./widgets.js";

export const name = "person";
export const title = "Person";
export const isUnlisted = true;

const LIMIT = 8;
const ORIGINS = {
  activation: "an access key",
  local: "an administrator",
  csv: "a CSV list",
  scim: "the directory, by SCIM",
  ldap: "the directory, by LDAP",
  oidc: "the last sign-in",
  configuration: "the configuration file",
  token: "a token",
  certificate: "a certificate",
};
const PROTECTED = "This person is protected from the helpdesk. A block or a key needs an administrator.";

const GROUP_COLUMNS = [
  { title: "Group", class: "subject", cell: groupName },
  { title: "Comes from", cell: ({ origin }) => origin },
];

export function open(parameters, refresh) {
  const user = parameters.get("user") ?? "";
  const { result, buttons } = actionButtons(refresh);
  let isProtected = true;
  const offer = (actions) => buttons(actions, { isInReach: !isProtected });
  const orders = { title: "Actions", class: "tight action", cell: (device) => offer(actionsForDevice(device)) };
  const tables = {
    devices: new Table("Devices", (device) => device.id, [DEVICE, APP, STATE, LAST_SEEN, ACTIVATED, orders]),
    groups: new Table("Groups", (each) => `${each.group}\n${each.source}\n${each.device}`, GROUP_COLUMNS),
    refusals: incidentTable("Refusals and errors", "Person"),
    slow: incidentTable("Slow requests", "Person"),
    keys: keyTable(buttons, "User"),
  };
  const machines = machineTable(offer, { showsUser: false });
  const card = element("div", { class: "card user" });
  const unknown = element("div", { class: "notice plain unknown", role: "status" });
  const devices = section("devices", "Devices", tables.devices.node);
  const keys = section("keys", "Unused keys", tables.keys.node);
  const groups = section("groups", "Groups", tables.groups.node);
  const refusals = section("refusals", "Latest refusals and errors", tables.refusals.node);
  const slow = section("slow", "Latest slow requests", tables.slow.node);
  const columns = element("div", { class: "columns" }, groups, element("div", {}, refusals, slow));
  const parts = [card, result.node, machines.node, devices, keys, columns];
  const content = element("div", { class: "person", hidden: "" }, parts);

  // The history may be busy with a long report, and a lost device's block does not wait for that.
  async function load(signal) {
    const [{ person, lastTask }, refused, delayed] = await Promise.all([
      loadPerson(signal),
      latestIncidents(signal, ["refused", "failed"], { user }, LIMIT),
      latestIncidents(signal, ["slow"], { user }, LIMIT),
    ]);
    const isKnown = isListed(person) || lastTask || refused.length + delayed.length > 0;
    content.hidden = !isKnown;
    setChildren(unknown, !isKnown && nobodyNamed(user));
    tables.refusals.show(refused, refused.length ? "" : NO_ERRORS);
    tables.slow.show(delayed, delayed.length ? "" : NOTHING_SLOW);
  }

  async function loadPerson(signal) {
    const [person, unused, { transactions }] = await Promise.all([
      get("person", signal, { user }),
      getIfKept("access-keys", signal, { user, state: "unused" }),
      get("transactions", signal, { user, limit: 1 }),
    ]);
    if (isListed(person)) content.hidden = false;
    isProtected = person.isProtected;
    setChildren(card, cardOf(person, unused !== null, offer));
    devices.hidden = !person.account;
    const owned = lastSeenFirst(person.account?.devices ?? []);
    machines.show(owned);
    tables.devices.show(owned, owned.length ? "" : "This person has no device.");
    keys.hidden = !unused?.accessKeys.length;
    tables.keys.show(newestFirst(unused?.accessKeys ?? []), "");
    const memberships = groupsOf(person, transactions[0]);
    tables.groups.show(memberships, memberships.length ? "" : "This person is in no group.");
    return { person, lastTask: transactions[0] };
  }

  return { heading: user || title, nodes: [unknown, content], load, interval: () => SLOW_INTERVAL_MS };
}

/** Whether the registry or the configuration has the name. An outside certificate's is known only by its traffic. */
function isListed({ account, hasToken, isDisabled, groups }) {
  return Boolean(account) || hasToken || isDisabled || groups.length > 0;
}

function cardOf({ user, account, groups, isDisabled, isProtected }, hasRegistry, offer) {
  const state = account?.state ?? (isDisabled ? "disabled" : "active");
  const summary = facts({
    State: stateBadge({ state }),
    Source: sourceOf(account ?? {}),
    "End date": account?.until && moment(account.until),
    "Known since": account && moment(account.created),
  });
  const actions = [
    account && state === "active" && keyActionFor(user, groupsOfDevicesOnly(groups)),
    hasRegistry && actionForUser(user, state === "disabled"),
  ];
  const live = account?.devices.filter((device) => !device.state.startsWith("wipe")) ?? [];
  const links = linkRow({
    "Recent transactions": address("transactions", { user }),
    "Open tunnels": address("tunnels", { user }),
    "Device logs": hasRegistry && address("logs", { user }),
    "Audit log": hasRegistry && address("audit", { search: user }),
  });
  return [
    element("div", {}, summary, offer(actions.filter(Boolean))),
    element("div", {}, links, live.length > 1 && offer(actionsForAll(user, live))),
    isProtected && access === "helpdesk" && element("p", { class: "notice warning protected" }, PROTECTED),
    account?.notes.map((note) => element("p", { class: "muted" }, note)),
  ];
}

/** Returns those orders for all of a person's devices that would change one of them. */
function actionsForAll(user, devices) {
  const useful = new Set(devices.flatMap(actionsForDevice).map((action) => action.name));
  const actions = actionsForDevicesOf(user).filter((action) => useful.has(action.name));
  // An action with a `verb` has a label that is plain enough.
  return actions.map((each) => (each.verb ? each : { ...each, verb: each.label, label: `${each.label} all devices` }));
}

function groupsOfDevicesOnly(groups) {
  const inherited = groups.filter(({ source, hasEnded }) => !["device", "token"].includes(source) && !hasEnded);
  const own = new Set(groups.filter(({ source }) => source === "device").map(({ group }) => group));
  for (const { group } of inherited) own.delete(group);
  return [...own];
}

function lastSeenFirst(devices) {
  const time = (device) => device.lastSeen ?? device.activated;
  return devices.toSorted((one, other) => time(other).localeCompare(time(one)));
}

/** Only a task shows what an outside certificate names. */
function groupsOf({ groups, account }, lastTask) {
  const named = lastTask?.device ? [] : (lastTask?.certificateGroups ?? []);
  const granted = named.filter((group) => lastTask.groups.includes(group));
  return [...groups, ...granted.map((group) => ({ group, source: "certificate" }))].map((each) => {
    const device = account?.devices.find(({ id }) => id === each.device);
    return { ...each, origin: device ? `only the device ${device.name ?? device.id}` : ORIGINS[each.source] };
  });
}

function groupName({ group, until, hasEnded }) {
  const link = element("a", { href: address("rules", { search: `group:${group}` }) }, group);
  return [link, hasEnded && [" ", badge("plain", "ended")], aside(until && `until ${moment(until)}`)];
}
