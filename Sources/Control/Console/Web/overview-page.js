import { address } from "./address.js";
import { get } from "./api.js";
import { Chart } from "./chart.js";
import { element, setChildren } from "./dom.js";
import { FailingServers } from "./failing-servers.js";
import { filterForm } from "./filters.js";
import { count, duration, moment, NOTHING, percentage, rate } from "./format.js";
import { dailyCharts, dailySamples, total } from "./history.js";
import { INTERVAL_MS, SLOW_INTERVAL_MS } from "./poller.js";
import { facts, tile } from "./widgets.js";

export const name = "overview";
export const title = "Overview";

const PERIODS = {
  "": "Last hour",
  "15m": "Last 15 minutes",
  "5m": "Last 5 minutes",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
};
const NO_HISTORY = "This gateway keeps no history, so this is the last hour. It needs a registry for more.";

export function open(parameters, refresh) {
  const notices = element("div", { role: "status" });
  const tiles = element("div", { class: "tiles" });
  const failing = new FailingServers();
  const process = element("div", { class: "card" });
  const period = filterForm([{ name: "period", label: "Period", choices: PERIODS }], parameters, refresh);
  const recent = chartGroup(makeCharts());
  const daily = chartGroup(dailyCharts());

  async function load(signal) {
    const span = spanOf(parameters);
    const [overview, days] = await Promise.all([
      get("overview", signal),
      span.days && dailySamples(signal, span.days),
      failing.load(signal, span),
    ]);
    const samples = latest(overview.samples, span.minutes);
    const lack = span.days && !days && element("p", { class: "notice plain" }, NO_HISTORY);
    setChildren(notices, noticesOf(overview), lack);
    setChildren(tiles, days ? tilesOfDays(days) : tilesOf(overview, samples));
    recent.show(days ? null : samples);
    daily.show(days);
    setChildren(process, factsOf(overview));
  }
  const interval = () => (spanOf(parameters).days ? SLOW_INTERVAL_MS : INTERVAL_MS);
  return { nodes: [period, notices, tiles, failing.node, recent.node, daily.node, process], load, interval };
}

/** A period of `days` also has the `minutes` that stand in for it where no history is kept. */
function spanOf(parameters) {
  const period = Object.hasOwn(PERIODS, parameters.get("period")) ? parameters.get("period") : "";
  return period.endsWith("d") ? { days: parseInt(period), minutes: 60 } : { minutes: parseInt(period) || 60 };
}

/** Charts of the same samples, which are hidden while there are none. */
function chartGroup(charts) {
  const node = element("div", { class: "charts", hidden: "" }, charts.map((chart) => chart.node));
  function show(samples) {
    node.hidden = !samples;
    for (const chart of charts) chart.show(samples ?? []);
  }
  return { node, show };
}

function makeCharts() {
  const perSecond = (label, colour, member) => ({ label, colour, value: (sample) => sample[member] / sample.seconds });
  const percentile = (label, colour) => ({ label, colour, value: (sample) => sample[label] });
  return [
    new Chart("Transactions", rate, [perSecond("all", "blue", "transactions")]),
    new Chart("Errors", rate, [perSecond("refused", "amber", "refused"), perSecond("failed", "red", "failed")]),
    new Chart("Wait for the first byte of a forwarded request", duration, [
      percentile("p50", "green"),
      percentile("p90", "blue"),
      percentile("p99", "violet"),
    ]),
  ];
}

/** Counts back from the last sample, because the browser's clock may differ from the gateway's. */
function latest(samples, minutes) {
  return samples.filter((sample) => Date.parse(samples.at(-1).time) - Date.parse(sample.time) <= minutes * 60_000);
}

function noticesOf({ reloadError, loadedAt, warnings }) {
  const notice = (tone, heading, text) =>
    element("div", { class: `notice ${tone}` }, element("b", {}, heading), element("pre", {}, text));
  const failure = `The last reload failed. The configuration from ${moment(loadedAt)} still serves.`;
  return [
    reloadError && notice("bad", failure, reloadError),
    warnings.map((text) => notice("warning", "Warning", text)),
  ];
}

function tilesOf(overview, samples) {
  const sum = (member) => total(samples, member);
  const all = sum("transactions");
  const errors = (label, outcome) => {
    const share = all ? percentage(sum(outcome) / all) : NOTHING;
    return tile(label, count(sum(outcome)), `${share} of all`, address("transactions", { outcome }));
  };
  const connections = count(overview.openConnections, "connection");
  const average = samples.length ? `${rate(all / sum("seconds"))} on average` : "no sample yet";
  return [
    tile("Transactions", count(all), average, address("transactions")),
    errors("Refused", "refused"),
    errors("Failed", "failed"),
    tile("Open tunnels", count(overview.openTunnels), connections, address("tunnels")),
  ];
}

/** These lead nowhere, since the list of transactions has only the recent ones. */
function tilesOfDays(days) {
  const all = total(days, "count");
  const share = (member) => `${all ? percentage(total(days, member) / all) : NOTHING} of all`;
  return [
    tile("Transactions", count(all), `${count(days.at(-1).count)} today, in UTC`),
    tile("Refused", count(total(days, "refused")), share("refused")),
    tile("Failed", count(total(days, "failed")), share("failed")),
    tile("Slow", count(total(days, "slow")), share("slow")),
  ];
}

function factsOf(overview) {
  return facts({
    Version: overview.version,
    Started: moment(overview.startedAt),
    "Configuration loaded": moment(overview.loadedAt),
    "Blocked towards servers": overview.blockedProtocols.join(", ") || "no version",
  });
}
