import { get } from "./api.js";
import { filterForm } from "./filters.js";
import { count, duration, moment, NOTHING } from "./format.js";
import { personLink } from "./links.js";
import { phasesOf } from "./phases.js";
import { Table } from "./table.js";
import { detailsButton, outcomeBadges, requestLine } from "./transaction-details.js";
import { phaseLegend, track } from "./waterfall.js";
import { whyButton } from "./why.js";

export const name = "transactions";
export const title = "Transactions";

const LIMIT = 200;

const KINDS = { "": "Any", request: "Request", tunnel: "Tunnel", udp: "UDP", push: "Push" };

const FILTERS = [
  { name: "user", label: "User" },
  { name: "server", label: "Server", hint: "host or host:port" },
  { name: "rule", label: "Rule" },
  { name: "outcome", label: "Outcome", hint: "refused, failed, …", suggestions: ["ok", "refused", "failed"] },
  { name: "kind", label: "Kind", choices: KINDS },
  { name: "id", label: "ID", hint: "task or trace" },
];

const COLUMNS = [
  { title: "Started", class: "tight", cell: (task) => moment(task.taskInterval.start) },
  { title: "Request", class: "subject", cell: (task) => detailsButton(task, requestLine(task)) },
  { title: "User", class: "user-name", cell: (task) => personLink(task.user) },
  { title: "Status", class: "tight", cell: (task) => task.transactionMetrics.at(-1)?.response.status ?? NOTHING },
  { title: "Outcome", class: "tight", cell: outcomeBadges },
  { title: "Reason", class: "tight action", cell: whyButton },
  { title: "Duration", class: "tight number", cell: (task) => duration(task.taskInterval.duration) },
  { title: "Timing", class: "timing", cell: (task) => track(phasesOf(task).flat(), task.taskInterval.duration) },
];

export function open(parameters, refresh) {
  const table = new Table(title, (task) => task.id, COLUMNS);

  async function load(signal) {
    const { transactions } = await get("transactions", signal, { ...Object.fromEntries(parameters), limit: LIMIT });
    table.show(transactions, summary(transactions.length));
  }
  return { nodes: [filterForm(FILTERS, parameters, refresh), phaseLegend(), table.node], load };
}

function summary(shown) {
  if (shown === 0) return "No recent transaction matches.";
  return shown < LIMIT ? count(shown, "recent transaction") : `The latest ${LIMIT}. A filter finds older ones.`;
}
