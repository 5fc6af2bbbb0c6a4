const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
const utcDay = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const UNITS = Object.entries({ day: 86400, hour: 3600, minute: 60 });

export const NOTHING = "–";

export function count(value, noun) {
  const digits = value.toLocaleString("en");
  return noun ? `${digits} ${noun}${value === 1 ? "" : "s"}` : digits;
}

/** A count that fits a chart's axis. */
export function shortCount(value) {
  return value < 1e6 ? count(value) : compact.format(value);
}

export function rate(perSecond) {
  return `${threeDigits.format(perSecond)}/s`;
}

export function percentage(fraction) {
  return `${threeDigits.format(fraction * 100)}%`;
}

export function duration(seconds) {
  if (seconds == null) return NOTHING;
  if (seconds === 0) return "0 ms";
  if (seconds < 0.001) return `${threeDigits.format(seconds * 1e6)} µs`;
  if (seconds < 1) return `${threeDigits.format(seconds * 1e3)} ms`;
  if (seconds < 60) return `${threeDigits.format(seconds)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${count(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}

export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  const power = Math.min(4, Math.floor(Math.log2(bytes) / 10));
  return `${threeDigits.format(bytes / 1024 ** power)} ${"KMGT"[power - 1]}iB`;
}

export function clockTime(date) {
  return clock.format(new Date(date));
}

/** The history's days are those of UTC. */
export function day(date) {
  return utcDay.format(new Date(date));
}

/** Says how long ago something happened, in the largest whole unit. */
export function ago(date) {
  const seconds = (Date.now() - Date.parse(date)) / 1000;
  const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? [];
  return unit ? `${count(Math.floor(seconds / length), unit)} ago` : "just now";
}

/** Leaves out the day if it is today. */
export function moment(date) {
  const isToday = new Date(date).toDateString() === new Date().toDateString();
  return (isToday ? clock : calendar).format(new Date(date));
}
