import { address } from "./address.js";
import { get } from "./api.js";
import { Chart } from "./chart.js";
import { element, setChildren } from "./dom.js";
import { filterForm } from "./filters.js";
import { count, duration, moment, NOTHING, percentage, rate } from "./format.js";
import { aside, facts } from "./widgets.js";

export const name = "overview";
export const title = "Overview";

const PERIODS = { "": "Last hour", "15m": "Last 15 minutes", "5m": "Last 5 minutes" };

export function open(parameters, refresh) {
  const notices = element("div", { role: "status" });
  const tiles = element("div", { class: "tiles" });
  const process = element("div", { class: "card" });
  const period = filterForm([{ name: "period", label: "Period", choices: PERIODS }], parameters, refresh);
  const charts = makeCharts();

  async function load(signal) {
    const overview = await get("overview", signal);
    const samples = latest(overview.samples, parseInt(parameters.get("period")) || 60);
    setChildren(notices, noticesOf(overview));
    setChildren(tiles, tilesOf(overview, samples));
    for (const chart of charts) chart.show(samples);
    setChildren(process, factsOf(overview));
  }
  const figures = element("div", { class: "charts" }, charts.map((chart) => chart.node));
  return { nodes: [period, notices, tiles, figures, process], load };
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
  const sum = (member) => samples.reduce((total, sample) => total + sample[member], 0);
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

function tile(label, value, remark, href) {
  return element("a", { class: "card", href }, element("span", {}, label), element("b", {}, value), aside(remark));
}

function factsOf(overview) {
  return facts({
    Version: overview.version,
    Started: moment(overview.startedAt),
    "Configuration loaded": moment(overview.loadedAt),
    "Blocked towards servers": overview.blockedProtocols.join(", ") || "no version",
  });
}
