import { actionButtons } from "./action-buttons.js";
import { access, call, get, post } from "./api.js";
import { element, setText } from "./dom.js";
import { filterForm } from "./filters.js";
import { count, duration, moment, NOTHING, size } from "./format.js";
import { personLink } from "./links.js";
import { Pager } from "./pager.js";
import { registryPage } from "./registry-page.js";
import { Table } from "./table.js";
import { aside, badge } from "./widgets.js";

export const name = "logs";
export const title = "Logs";

const LIMIT = 50;
const DETAIL_SECONDS = 3600;
// The browser has begun to save a file long before this.
const DOWNLOAD_LIFETIME_MS = 60000;
const TONES = { requested: "plain", partial: "warning", complete: "good" };
const LOGS_OFF = "Devices keep no logs. To turn them on, add registry.device_logs to the configuration.";
const HOW_TO_ASK = "To ask a device for its log, name its user or the device.";

const FILTERS = [
  { name: "user", label: "User", hint: "the whole name" },
  { name: "device", label: "Device" },
];

const LOG_COLUMNS = [
  { title: "User", class: "subject", cell: (log) => [personLink(log.user), aside(log.app, log.device)] },
  { title: "Log", cell: (log) => [moment(log.time), aside(`no. ${log.id}`, origin(log))] },
  { title: "State", class: "tight", cell: (log) => badge(TONES[log.state], log.state) },
  { title: "Size", class: "tight number", cell: amount },
];

const DEVICE_COLUMNS = [
  { title: "Device", class: "subject", cell: (device) => [device.name ?? device.id, aside(device.app, device.id)] },
  { title: "Detail", cell: detail },
];

export function open(parameters, refresh) {
  const { result, buttons, attempt } = actionButtons(refresh);
  let longestDetail = null;
  const pager = new Pager(refresh);
  const orders = (device) => buttons(device.refusal ? [] : ordersFor(device, longestDetail));
  const logTable = new Table(title, (log) => log.id, [
    ...LOG_COLUMNS,
    { title: "Actions", class: "tight action", cell: logActions },
  ]);
  const deviceTable = new Table("Devices", (device) => device.id, [
    ...DEVICE_COLUMNS,
    { title: "Actions", class: "tight action", cell: orders },
  ]);
  const filters = filterForm(FILTERS, parameters, () => {
    pager.rewind();
    refresh();
  });
  const hint = element("p", { class: "muted hint" });
  const sources = element("div", { hidden: "", style: { marginBottom: "1rem" } }, deviceTable.node);
  const content = element("div", { class: "devices" }, hint, filters, result.node, sources, logTable.node, pager.node);

  function logActions(log) {
    const group = buttons([deletion(log)]);
    if (log.isReadable) group.prepend(downloadButton(log, attempt));
    return group;
  }

  async function list(signal) {
    const query = { ...Object.fromEntries(parameters), after: pager.after, limit: LIMIT };
    const { logs, next, devices, maxDetail } = await get("logs", signal, query);
    const mayAsk = maxDetail != null && access !== "read-only";
    longestDetail = maxDetail;
    setText(hint, maxDetail == null ? LOGS_OFF : mayAsk && devices.length === 0 ? HOW_TO_ASK : "");
    sources.hidden = !mayAsk || devices.length === 0;
    deviceTable.show(mayAsk ? devices : [], count(devices.length, "device"));
    pager.show(next);
    logTable.show(logs, pager.summary(logs.length, "log"));
  }

  return registryPage("device logs", content, list);
}

function detail({ refusal, detailUntil }) {
  if (refusal) return aside(refusal);
  return detailUntil ? `until ${moment(detailUntil)}` : "off";
}

function origin({ requestedBy }) {
  return requestedBy ? `asked for by ${requestedBy}` : "sent by its user";
}

function amount(log) {
  if (log.state === "requested") return NOTHING;
  return log.state === "partial" ? `${size(log.received)} of ${size(log.size)}` : size(log.size);
}

function ordersFor(device, longestDetail) {
  const subject = `the device ${device.id} of ${device.user}`;
  const seconds = Math.min(DETAIL_SECONDS, longestDetail);
  // The gateway has said that this administrator may give these orders.
  const order = (label, verb, consequence, path, content, done) => ({
    label,
    verb,
    subject,
    consequence,
    suitsHelpdesk: () => true,
    async perform() {
      await post(["devices", device.id, path], content);
      return `${done} ${subject}.`;
    },
  });
  const upload = "The device uploads its log now, or when it next connects with its store open.";
  const detailed = `For ${duration(seconds)}, the device logs the host and port of every task.`;
  const normal = "The device logs only the tasks that fail, unless its user has turned detail on.";
  return [
    order("Ask for log", "Ask for the log of", upload, "log-request", undefined, "Asked for the log of"),
    device.detailUntil
      ? order("End detail", "End detail on", normal, "log-detail", { duration: 0 }, "Ended detail on")
      : order("Start detail", "Start detail on", detailed, "log-detail", { duration: seconds }, "Started detail on"),
  ];
}

function deletion({ id, user, state }) {
  const subject = `the log ${id} of ${user}`;
  async function perform() {
    await call("DELETE", `logs/${id}`);
    return `Deleted ${subject}.`;
  }
  const consequence = state === "requested" ? "The device is no longer asked for it." : "This cannot be undone.";
  return { label: "Delete", subject, consequence, perform };
}

/** A log is a device's own text, so it is only ever saved as a file and never becomes a part of the page. */
function downloadButton({ id, user }, attempt) {
  async function download() {
    const href = URL.createObjectURL(new Blob([await call("GET", `logs/${id}`)], { type: "text/plain" }));
    element("a", { href, download: `sallyport-${id}.log` }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_LIFETIME_MS);
    return `Downloaded the log ${id} of ${user}.`;
  }
  const attributes = { "aria-label": `Download the log ${id} of ${user}`, onclick: () => attempt(download) };
  return element("button", attributes, "Download");
}
