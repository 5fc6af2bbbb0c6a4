import { access, call, get } from "./api.js";
import { element } from "./dom.js";
import { filterForm } from "./filters.js";
import { count, duration, NOTHING, size } from "./format.js";
import { personLink } from "./links.js";
import { Table } from "./table.js";
import { versionBadge } from "./tls-versions.js";
import { aside, badge, Result, showDialog } from "./widgets.js";

export const name = "tunnels";
export const title = "Tunnels";

const LIMIT = 200;

const FILTERS = [
  { name: "user", label: "User" },
  { name: "server", label: "Server", hint: "host or host:port" },
  { name: "rule", label: "Rule" },
  { name: "id", label: "ID", hint: "task or trace" },
];

const COLUMNS = [
  { title: "Server", class: "subject", cell: (tunnel) => [tunnel.server, aside(tunnel.remoteAddress)] },
  { title: "User", cell: (each) => [personLink(each.user), aside(each.clientAddress, each.device, each.app)] },
  { title: "TLS", class: "tight", cell: describeTLS },
  { title: "Open for", class: "tight number", cell: (tunnel) => duration(tunnel.duration) },
  { title: "Sent", class: "tight number", cell: (tunnel) => size(tunnel.bytesSent) },
  { title: "Received", class: "tight number", cell: (tunnel) => size(tunnel.bytesReceived) },
];

export function open(parameters, refresh) {
  const result = new Result();
  const actions = { title: "Action", class: "tight action", cell: closeButton };
  const table = new Table(title, (tunnel) => tunnel.id, [...COLUMNS, actions]);

  function closeButton(tunnel) {
    if (access !== "full") return NOTHING;
    return element("button", { "aria-label": `Close ${describe(tunnel)}`, onclick: () => close(tunnel) }, "Close");
  }

  // It asks first, because rows move as tunnels open and a click may land on a neighbour.
  async function close(tunnel) {
    const question = element("p", {}, `This cuts off ${describe(tunnel)}. The user may open another.`);
    if ((await showDialog("Close this tunnel?", question, { keep: "Cancel", end: "Close tunnel" })) !== "end") return;
    try {
      await call("DELETE", `tunnels/${tunnel.id}`);
      result.report("good", `Closed ${describe(tunnel)}.`);
    } catch (error) {
      result.report("bad", error.message);
    }
    refresh();
  }

  async function load(signal) {
    const { total, tunnels } = await get("tunnels", signal, { ...Object.fromEntries(parameters), limit: LIMIT });
    const all = count(total, "open tunnel");
    table.show(tunnels, total > tunnels.length ? `The newest ${tunnels.length} of ${all}` : all);
  }
  return { nodes: [filterForm(FILTERS, parameters, refresh), result.node, table.node], load };
}

function describeTLS(tunnel) {
  if (tunnel.isUDP) return "UDP, not read";
  if (tunnel.isTerminated) return badge("warning", "read by the gateway");
  return tunnel.tlsVersion ? versionBadge(tunnel.tlsVersion) : NOTHING;
}

function describe(tunnel) {
  return `the tunnel of ${tunnel.user} to ${tunnel.server}`;
}
