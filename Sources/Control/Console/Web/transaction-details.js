import { element } from "./dom.js";
import { duration, size } from "./format.js";
import { phasesOf } from "./phases.js";
import { waterfall } from "./waterfall.js";
import { badge, facts, showDialog } from "./widgets.js";

export function requestLine(task) {
  const request = task.transactionMetrics.at(-1)?.request;
  return [request?.method, request?.url].filter(Boolean).join(" ") || "(unreadable request)";
}

/** Returns what was asked for as `explain` takes it, or null if the request was unreadable. */
export function targetOf(task) {
  const url = task.transactionMetrics.at(-1)?.request.url;
  return url ? (task.kind === "udp" ? `udp://${url}` : url) : null;
}

/** Returns the host and port that were asked for, or null. */
export function serverOf(task) {
  const url = task.transactionMetrics.at(-1)?.request.url ?? "";
  const [, scheme, authority] = url.match(/^(?:(https?):\/\/)?([^/?#]*)/);
  if (/:\d+$/.test(authority)) return authority;
  return scheme && authority ? `${authority}:${scheme === "https" ? 443 : 80}` : null;
}

export function detailsButton(task, label) {
  return element("button", { class: "link", "aria-haspopup": "dialog", onclick: () => showDetails(task) }, label);
}

export function recordDetails(task) {
  const json = element("pre", {}, JSON.stringify(task, null, 2));
  return element("details", {}, element("summary", {}, "The whole record"), json);
}

export function outcomeBadges(task) {
  const outcome = badge(task.outcome === "ok" ? "good" : "bad", task.outcome);
  const marks = [task.wouldDeny && badge("warning", "would deny"), task.isTerminated && badge("warning", "read")];
  return element("span", { class: "badges" }, outcome, ...marks);
}

function showDetails(task) {
  const summary = facts({
    Outcome: outcomeBadges(task),
    Cause: task.cause,
    Duration: duration(task.taskInterval.duration),
    User: task.user,
    Device: task.device,
    App: task.app,
    Client: [task.clientAddress, task.clientProtocol].filter(Boolean).join(" over "),
    Rule: task.rule,
    Kind: task.isTerminated ? "tunnel, read by the gateway" : task.kind,
    Datagrams: task.datagrams && datagramCounts(task.datagrams),
    "In tunnel": task.tunnelId,
    "Way in": task.isPublished ? "a browser at the published server" : null,
    Started: task.taskInterval.start,
    ID: task.id,
    Trace: task.traceId,
  });
  const attempts = phasesOf(task).map((phases, index, all) =>
    element(
      "section",
      {},
      element("h3", {}, all.length > 1 ? `Attempt ${index + 1} of ${all.length}` : "Timing"),
      waterfall(phases, task.taskInterval.duration),
      attemptFacts(task.transactionMetrics[index]),
    ),
  );
  showDialog(requestLine(task), [summary, attempts, recordDetails(task)], { done: "Done" });
}

function datagramCounts({ sent, received, droppedToServer, droppedToDevice }) {
  return `${sent} sent, ${received} received, ${droppedToServer + droppedToDevice} dropped`;
}

function attemptFacts(attempt) {
  const { remoteAddress: host, remotePort: port } = attempt;
  const sent = attempt.countOfRequestHeaderBytesSent + attempt.countOfRequestBodyBytesSent;
  const received = attempt.countOfResponseHeaderBytesReceived + attempt.countOfResponseBodyBytesReceived;
  const connection = [attempt.isReusedConnection ? "reused" : "new", attempt.networkProtocolName];
  return facts({
    Status: attempt.response.status,
    [attempt.isProxyConnection ? "Parent proxy" : "Address"]:
      host && `${host.includes(":") ? `[${host}]` : host}:${port}`,
    Connection: host && connection.filter(Boolean).join(", "),
    TLS: [attempt.negotiatedTLSProtocolVersion, attempt.negotiatedTLSCipherSuite].filter(Boolean).join(" "),
    Bytes: sent + received ? `${size(sent)} sent, ${size(received)} received` : null,
  });
}
