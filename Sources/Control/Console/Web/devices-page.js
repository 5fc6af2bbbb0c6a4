import { accessKeyForm } from "./access-key-form.js";
import { actionButtons } from "./action-buttons.js";
import { address } from "./address.js";
import { get, getAll, isReadOnly } from "./api.js";
import { actionForUser, actionsForDevice, actionsForDevicesOf } from "./device-actions.js";
import { element, setChildren } from "./dom.js";
import { filterForm } from "./filters.js";
import { count, moment, NOTHING } from "./format.js";
import { Pager } from "./pager.js";
import { registryPage } from "./registry-page.js";
import { Table } from "./table.js";
import { aside, badge } from "./widgets.js";

export const name = "devices";
export const title = "Devices";

const LIMIT = 50;
const STATES = { active: "Active", blocked: "Blocked", locked: "Locked", wipe_pending: "Wipe pending", wiped: "Wiped" };

const FILTERS = [
  { name: "user", label: "User", hint: "the whole name" },
  { name: "app", label: "App" },
  { name: "state", label: "State", choices: { "": "Any", ...STATES } },
  { name: "expiring", label: "Certificate", choices: { "": "Any", true: "Expires soon" } },
];

const COLUMNS = [
  { title: "User", class: "subject", cell: userLink },
  { title: "Device", cell: (device) => [device.name, aside(device.os, device.id)] },
  { title: "App", cell: (device) => [device.app, aside(device.appVersion)] },
  { title: "State", class: "state", cell: stateBadges },
  { title: "Last seen", cell: sighting },
  { title: "Activated", cell: dates },
];

export function open(parameters, refresh) {
  const { result, buttons, attempt } = actionButtons(refresh);
  const pager = new Pager(refresh);
  const controls = { title: "Actions", class: "tight action", cell: (device) => buttons(actionsForDevice(device)) };
  const table = new Table(title, (device) => device.id, [...COLUMNS, controls]);
  const userCard = element("div", { class: "card user" });
  const filters = filterForm(FILTERS, parameters, () => {
    pager.rewind();
    refresh();
  });
  const keyForm = accessKeyForm(attempt);
  keyForm.hidden = isReadOnly;
  const expiryWarning = element("div", { class: "card expiring" });
  const parts = [expiryWarning, keyForm, filters, result.node, userCard, table.node, pager.node];
  const content = element("div", { class: "devices" }, parts);

  function userControls(user, isDisabled) {
    const heading = element("h2", {}, user, " ", isDisabled && badge("bad", "disabled"));
    const all = element("span", { class: "muted" }, "All of this user's devices, listed or not");
    return [
      element("div", {}, heading, buttons([actionForUser(user, isDisabled)])),
      !isReadOnly && element("div", {}, all, buttons(actionsForDevicesOf(user))),
    ];
  }

  async function list(signal) {
    const query = { ...Object.fromEntries(parameters), after: pager.after, limit: LIMIT };
    const [{ devices, next }, disabledUsers, expiring] = await Promise.all([
      get("devices", signal, query),
      getAll("disabled-users", "users", signal),
      get("devices", signal, { expiring: true, limit: LIMIT }),
    ]);
    const isDisabled = disabledUsers.some((user) => user.toLowerCase() === query.user?.toLowerCase());
    keyForm.hidden = isReadOnly;
    setChildren(expiryWarning, expiring.devices.length ? warningOf(expiring) : null);
    setChildren(userCard, query.user ? userControls(query.user, isDisabled) : null);
    pager.show(next);
    table.show(devices, pager.summary(devices.length, "device"));
  }

  return registryPage("devices", content, list);
}

function warningOf({ devices, next }) {
  const link = element("a", { href: address(name, { expiring: true }) }, count(devices.length, "device"));
  const rest = " will stop working within 30 days, unless given a new certificate.";
  return [badge("warning", "expires soon"), " ", next && "At least ", link, rest];
}

function userLink({ user, groups }) {
  return [element("a", { href: address(name, { user }) }, user), aside(groups.join(", "))];
}

function stateBadges({ state, effectiveState, isBlocked, isLocked, isUserDisabled, isExpiring }) {
  const wipe = { wipe_pending: badge("warning", "wipe pending"), wiped: badge("plain", "wiped") }[state];
  const holds = wipe ? [wipe] : [isBlocked && badge("bad", "blocked"), isLocked && badge("warning", "locked")];
  const refusals = { not_entitled: badge("warning", "not entitled"), expired: badge("plain", "expired") };
  const all = [...holds, isUserDisabled && badge("bad", "user disabled"), refusals[effectiveState]].filter(Boolean);
  const warning = isExpiring && badge("warning", "expires soon");
  return element("span", { class: "badges" }, all.length ? all : badge("good", "active"), warning);
}

function sighting({ lastSeen, lastAddress }) {
  return [lastSeen ? moment(lastSeen) : NOTHING, aside(lastAddress)];
}

function dates({ activated, certificateExpires, signInBy }) {
  const deadline = signInBy && `sign-in by ${moment(signInBy)}`;
  return [moment(activated), aside(`certificate until ${moment(certificateExpires)}`, deadline)];
}
