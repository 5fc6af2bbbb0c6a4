import { accessKeyForm } from "./access-key-form.js";
import { actionButtons } from "./action-buttons.js";
import { address } from "./address.js";
import { access, get, getAll } from "./api.js";
import { actionForUser, actionsForDevice, actionsForDevicesOf } from "./device-actions.js";
import { ACTIVATED, APP, DEVICE, LAST_SEEN, STATE, USER } from "./device-columns.js";
import { element, setChildren } from "./dom.js";
import { filterForm } from "./filters.js";
import { count } from "./format.js";
import { nobodyNamed, personLink } from "./links.js";
import { machineTable } from "./machine-table.js";
import { Pager } from "./pager.js";
import { registryPage } from "./registry-page.js";
import { Table } from "./table.js";
import { badge } from "./widgets.js";

export const name = "devices";
export const title = "Devices";

const LIMIT = 50;
const STATES = { active: "Active", blocked: "Blocked", locked: "Locked", wipe_pending: "Wipe pending", wiped: "Wiped" };

const FILTERS = [
  { name: "user", label: "User", hint: "the whole name" },
  { name: "app", label: "App" },
  { name: "machine", label: "Machine" },
  { name: "state", label: "State", choices: { "": "Any", ...STATES } },
  { name: "expiring", label: "Certificate", choices: { "": "Any", true: "Expires soon" } },
];

const COLUMNS = [USER, DEVICE, APP, STATE, LAST_SEEN, ACTIVATED];

export function open(parameters, refresh) {
  const { result, buttons, attempt } = actionButtons(refresh);
  const pager = new Pager(refresh);
  const controls = { title: "Actions", class: "tight action", cell: (device) => buttons(actionsForDevice(device)) };
  const table = new Table(title, (device) => device.id, [...COLUMNS, controls]);
  const machines = machineTable(buttons, { showsUser: true });
  const userCard = element("div", { class: "card user" });
  const filters = filterForm(FILTERS, parameters, () => {
    pager.rewind();
    refresh();
  });
  const keyForm = accessKeyForm(attempt);
  const hint = element("p", { class: "muted", hidden: "" }, "To block a device, open the page of its user.");
  const expiryWarning = element("div", { class: "card expiring" });
  const parts = [expiryWarning, keyForm, hint, filters, result.node, userCard, machines.node, table.node, pager.node];
  const content = element("div", { class: "devices" }, parts);

  function userControls({ user, account, hasToken, isDisabled, isProtected }, hasDevices) {
    if (!account && !hasToken && !isDisabled && !hasDevices) return element("p", {}, nobodyNamed(user));
    const heading = element("h2", {}, personLink(user), " ", isDisabled && badge("bad", "disabled"));
    const all = element("span", { class: "muted" }, "All of this user's devices, listed or not");
    const orders = buttons(hasDevices || account?.devices.length ? actionsForDevicesOf(user) : [], {
      isInReach: !isProtected,
    });
    return [
      element("div", {}, heading, buttons([actionForUser(user, isDisabled)])),
      orders.hasChildNodes() && element("div", {}, all, orders),
    ];
  }

  async function list(signal) {
    const query = { ...Object.fromEntries(parameters), after: pager.after, limit: LIMIT };
    const [{ devices, next }, person, expiring] = await Promise.all([
      get("devices", signal, query),
      query.user && get("person", signal, { user: query.user }),
      get("devices", signal, { expiring: true, limit: LIMIT }),
    ]);
    // A machine's other apps may be on other pages, or be left out by a filter.
    const machine = [...new Set(devices.flatMap((device) => device.machine ?? []))].join(",");
    machines.show(machine ? await getAll("devices", "devices", signal, { machine }) : []);
    keyForm.hidden = access !== "full";
    hint.hidden = access !== "helpdesk";
    setChildren(expiryWarning, expiring.devices.length ? warningOf(expiring) : null);
    setChildren(userCard, person ? userControls(person, devices.length > 0) : null);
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
