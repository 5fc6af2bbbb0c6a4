import { address } from "./address.js";
import { get } from "./api.js";
import { element, setChildren } from "./dom.js";
import { count, duration, moment } from "./format.js";
import { dailyCharts, dailySamples, latestIncidents } from "./history.js";
import { incidentTable, NO_ERRORS, NOTHING_SLOW } from "./incident-table.js";
import { linkRow } from "./links.js";
import { wordingOf } from "./outcomes.js";
import { SLOW_INTERVAL_MS } from "./poller.js";
import { ruleTable } from "./rule-columns.js";
import { aside, badge, facts, section } from "./widgets.js";

export const name = "server";
export const title = "Server";
export const isUnlisted = true;

const DAYS = 30;
const LIMIT = 8;

export function open(parameters) {
  const server = parameters.get("server") ?? "";
  const card = element("div", { class: "card user" });
  const charts = dailyCharts();
  const figures = element("div", { class: "charts" }, charts.map((chart) => chart.node));
  const history = section("history", `The last ${DAYS} days`, figures);
  const slow = incidentTable("Slow requests", "Server");
  const errors = incidentTable("Refusals and errors", "Server");
  const rules = ruleTable();
  history.hidden = true;

  async function load(signal) {
    const [{ servers }, listed, samples, delayed, refused] = await Promise.all([
      get("servers", signal),
      get("rules", signal, { target: server }),
      dailySamples(signal, DAYS, { server }),
      latestIncidents(signal, ["slow"], { server }, LIMIT),
      latestIncidents(signal, ["refused", "failed"], { server }, LIMIT),
    ]);
    const ports = servers.filter((each) => each.server === server || each.server.replace(/:\d+$/, "") === server);
    const links = linkRow({
      "Recent transactions": address("transactions", { server }),
      "Open tunnels": address("tunnels", { server }),
    });
    setChildren(card, facts({ Now: healthOf(ports), ...figuresOf(samples) }), links);
    history.hidden = samples === null;
    for (const chart of charts) chart.show(samples ?? []);
    slow.show(delayed, delayed.length ? whoWaited(delayed) : NOTHING_SLOW);
    errors.show(refused, refused.length ? "" : NO_ERRORS);
    rules.show(listed.rules, ruleSummary(listed));
  }
  const nodes = [
    card,
    section("slow", "Latest slow requests", slow.node),
    section("refusals", "Latest refusals and errors", errors.node),
    history,
    section("rules", "Who may reach it", rules.node),
  ];
  return { heading: server || title, nodes, load, interval: () => SLOW_INTERVAL_MS };
}

function healthOf(ports) {
  const failing = ports.find((each) => !each.isHealthy)?.lastFailure;
  if (failing) return [badge("bad", "failing"), aside(wordingOf(failing.outcome).summary, moment(failing.time))];
  return ports.length ? badge("good", "answers") : badge("plain", "not tried lately");
}

/** Sets today's wait beside the usual one, which tells a server that has become slow from one that always was. */
function figuresOf(samples) {
  if (!samples) return {};
  const today = samples.at(-1);
  function wait(member) {
    const earlier = samples.slice(0, -1).flatMap((sample) => sample[member] ?? []);
    const median = earlier.toSorted((one, other) => one - other)[earlier.length >> 1];
    if (today[member] == null) return null;
    return [duration(today[member]), aside(median != null && `${duration(median)} on a usual day`)];
  }
  return {
    "Today (UTC)": `${count(today.count, "transaction")}, ${count(today.slow)} slow, ${count(today.failed)} failed`,
    "Mean wait for a request": wait("meanWait"),
    "Mean wait for a tunnel to open": wait("meanConnect"),
  };
}

function whoWaited(tasks) {
  const people = new Set(tasks.map((task) => task.user)).size;
  return people > 1 ? `These are from ${count(people)} different people.` : "These are all from one person.";
}

function ruleSummary({ rules, deny }) {
  if (deny.length) return "It is denied to everybody, whatever the rules say.";
  return rules.length ? "" : "No rule lists this server, so nobody may reach it.";
}
