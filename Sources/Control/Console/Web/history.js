// What the registry remembers of traffic. A gateway without one has only its recent records.
import { get, getIfKept } from "./api.js";
import { Chart } from "./chart.js";
import { day, duration, shortCount } from "./format.js";
import { isFailure, isRefusal, isRejectedCertificate } from "./outcomes.js";
import { waitOf } from "./phases.js";

const DAY_MS = 86_400_000;
const SLOW_SECONDS = 1;

/** Returns a task's kind of incident, which is refused, failed or slow, or null for one that went well. */
export function incidentKind(task) {
  if (isRefusal(task.outcome)) return "refused";
  if (isFailure(task.outcome) || isRejectedCertificate(task)) return "failed";
  return waitOf(task) >= SLOW_SECONDS ? "slow" : null;
}

/** Returns the records of the latest incidents of these kinds, newest first. `filter` may have a user or a server. */
export async function latestIncidents(signal, kinds, filter, limit) {
  const answers = await Promise.all(kinds.map((kind) => getIfKept("incidents", signal, { ...filter, kind, limit })));
  if (answers.includes(null)) {
    const { transactions } = await get("transactions", signal, filter);
    return transactions.filter((task) => kinds.includes(incidentKind(task))).slice(0, limit);
  }
  const tasks = answers.flatMap(({ incidents }) => incidents.map((incident) => incident.record));
  return withoutRepeats(tasks).sort(newestFirst).slice(0, limit);
}

/** Returns the records whose ids begin with `reference`. */
export async function tasksWithReference(signal, reference, limit) {
  const [kept, { transactions }] = await Promise.all([
    getIfKept("incidents", signal, { reference, limit }),
    get("transactions", signal, { reference, limit }),
  ]);
  return withoutRepeats([...transactions, ...(kept?.incidents ?? []).map((each) => each.record)]).sort(newestFirst);
}

/** Returns a sample for today and for each of the `days` before it, in UTC, or null if no history is kept. */
export async function dailySamples(signal, days, filter = {}) {
  const report = await getIfKept("report", signal, { ...filter, by: "day", since: `${days}d` });
  if (!report) return null;
  const known = new Map(report.days.map((each) => [each.day, each]));
  // The gateway's clock may be ahead of the browser's.
  const last = Math.max(Date.now(), ...report.days.map((each) => Date.parse(each.day)));
  return Array.from({ length: days + 1 }, (_, index) => {
    const time = new Date(last - (days - index) * DAY_MS).toISOString().slice(0, 10);
    return { time, count: 0, refused: 0, failed: 0, slow: 0, ...known.get(time) };
  });
}

export function dailyCharts() {
  const series = (label, colour, member) => ({ label, colour, value: (sample) => sample[member] });
  const troubles = [series("refused", "amber", "refused"), series("failed", "red", "failed")];
  const waits = [series("for a request", "green", "meanWait"), series("for a tunnel to open", "blue", "meanConnect")];
  return [
    new Chart("Transactions a day", shortCount, [series("all", "blue", "count")], day),
    new Chart("Problems a day", shortCount, [...troubles, series("slow", "violet", "slow")], day),
    new Chart("Mean wait", duration, waits, day),
  ];
}

export function total(samples, member) {
  return samples.reduce((sum, sample) => sum + sample[member], 0);
}

function withoutRepeats(tasks) {
  return [...new Map(tasks.map((task) => [task.id, task])).values()];
}

function newestFirst(one, other) {
  return other.taskInterval.start.localeCompare(one.taskInterval.start);
}
