import { get, getIfKept } from "./api.js";
import { ago, count, NOTHING } from "./format.js";
import { serverLink } from "./links.js";
import { wordingOf } from "./outcomes.js";
import { Table } from "./table.js";
import { aside, badge, section } from "./widgets.js";

const LIMIT = 8;

const COLUMNS = [
  { title: "Server", class: "subject", cell: ({ server }) => serverLink(server) },
  { title: "Now", class: "tight", cell: healthBadge },
  { title: "Last failure", cell: lastFailureOf },
  { title: "Failures", class: "tight number", cell: ({ failures }) => count(failures) },
];

/** The overview's list of the servers that have failed in its period. It is hidden while there is none. */
export class FailingServers {
  #table = new Table("Failing servers", (each) => each.server, COLUMNS);
  node = section("failing", "Failing servers", this.#table.node);

  constructor() {
    this.node.hidden = true;
  }

  /** Takes `days` from the history of all nodes, or else the last `minutes` from this node's memory. */
  async load(signal, { days, minutes }) {
    const [{ servers }, report] = await Promise.all([
      get("servers", signal),
      days && getIfKept("report", signal, { by: "server", since: `${days}d` }),
    ]);
    const health = new Map(servers.map((each) => [each.server, each.isHealthy]));
    const isRecent = ({ lastFailure }) => Date.now() - Date.parse(lastFailure.time) <= minutes * 60_000;
    const failing = report
      ? report.servers
          .filter((each) => each.failed > 0)
          .map((each) => ({ ...each, failures: each.failed, isHealthy: health.get(each.server) }))
      : servers.filter((each) => each.lastFailure && isRecent(each));
    failing.sort(worstFirst);
    this.node.hidden = failing.length === 0;
    this.#table.show(failing.slice(0, LIMIT), failing.length > LIMIT ? `The worst of ${count(failing.length)}` : "");
  }
}

function worstFirst(one, other) {
  return (other.isHealthy === false) - (one.isHealthy === false) || other.failures - one.failures;
}

/** Of a transfer that broke off after the server had answered, the history has only the count. */
function lastFailureOf({ lastFailure: last }) {
  return last ? [wordingOf(last.outcome).summary, aside(ago(last.time))] : "A transfer broke off";
}

function healthBadge({ isHealthy }) {
  if (isHealthy === undefined) return NOTHING;
  return isHealthy ? badge("good", "answers again") : badge("bad", "failing");
}
