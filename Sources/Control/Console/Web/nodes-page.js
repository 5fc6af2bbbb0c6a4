import { get } from "./api.js";
import { element, setText } from "./dom.js";
import { count, moment } from "./format.js";
import { Table } from "./table.js";
import { aside, badge } from "./widgets.js";

export const name = "nodes";
export const title = "Nodes";

const COLUMNS = [
  { title: "Node", class: "subject", cell: (node) => [node.name, aside(node.isAnswering && "serves this page")] },
  { title: "State", class: "tight", cell: stateBadge },
  { title: "Version", class: "tight", cell: (node) => node.version },
  { title: "Configuration", class: "tight", cell: digest },
  { title: "Started", class: "tight", cell: (node) => moment(node.startedAt) },
];

export function open() {
  const notice = element("p", { class: "notice warning", role: "status" });
  const table = new Table(title, (node) => node.name, COLUMNS);

  async function load(signal) {
    const { nodes } = await get("nodes", signal);
    const live = nodes.filter((node) => !node.isSilent);
    const differ = (key) => new Set(live.map((node) => node[key])).size > 1;
    const differences = [differ("version") && "versions", differ("configurationDigest") && "configurations"];
    const which = differences.filter(Boolean).join(" and ");
    setText(notice, which && `The nodes run different ${which}.`);
    table.show(nodes, `${live.length} of ${count(nodes.length, "node")} serving`);
  }
  return { nodes: [notice, table.node], load };
}

function stateBadge({ isSilent, seenAt }) {
  return isSilent ? [badge("bad", "silent"), aside(`since ${moment(seenAt)}`)] : badge("good", "serving");
}

function digest({ configurationDigest }) {
  return element("code", { title: configurationDigest }, configurationDigest.slice(0, 12));
}
