// The machines on which a user has several apps, each with the orders that cover all of them.
import { actionsForMachine, isWiped, namesakeOf } from "./device-actions.js";
import { machineLink, STATE } from "./device-columns.js";
import { element } from "./dom.js";
import { personLink } from "./links.js";
import { Table } from "./table.js";
import { aside, section } from "./widgets.js";

const USER = { title: "User", class: "subject", cell: ([{ user }]) => personLink(user) };
const MACHINE = {
  title: "Machine",
  cell: (devices) => {
    const { name, os, machine } = namesakeOf(devices);
    return [name ?? "Unnamed", aside(os), machineLink(machine)];
  },
};
const APPS = {
  title: "Apps",
  cell: (devices) => {
    const item = (device) => element("li", {}, device.app, STATE.cell(device));
    return element("ul", { class: "apps" }, devices.map(item));
  },
};

/** `buttons(actions)` makes a row's buttons. `show(devices)` must be given all the devices of each machine. */
export function machineTable(buttons, { showsUser }) {
  const orders = { title: "Actions", class: "tight action", cell: (devices) => buttons(actionsForMachine(devices)) };
  const columns = [...(showsUser ? [USER] : []), MACHINE, APPS, orders];
  const table = new Table("Machines", ([{ machine }]) => machine, columns);
  const node = section("machines", "Machines with several apps", table.node);
  node.hidden = true;

  function show(devices) {
    const live = devices.filter((device) => device.machine && !isWiped(device));
    const oldestFirst = live.toSorted((one, other) => one.activated.localeCompare(other.activated));
    const machines = [...Map.groupBy(oldestFirst, (device) => device.machine).values()];
    const shared = machines.filter((apps) => apps.length > 1);
    node.hidden = shared.length === 0;
    table.show(shared, "");
  }

  return { node, show };
}
