// The dialog behind "Why?": what happened to a task in plain words, and whether it would happen again.
import { get, getIfKept } from "./api.js";
import { stateOf } from "./device-columns.js";
import { element, setChildren } from "./dom.js";
import { duration, moment } from "./format.js";
import { incidentKind } from "./history.js";
import { personLink, serverLink } from "./links.js";
import { wordingOfTask } from "./outcomes.js";
import { phasesOf, waitOf } from "./phases.js";
import { ruleComparison } from "./rule-comparison.js";
import { recordDetails, requestLine, serverOf, targetOf } from "./transaction-details.js";
import { waterfall } from "./waterfall.js";
import { facts, showDialog } from "./widgets.js";

const TITLES = { refused: "Why was this refused?", failed: "Why did this fail?", slow: "Why was this slow?" };
const DELAYS = {
  Gateway: "in the gateway, which may have waited for a free connection to the server",
  DNS: "looking up the server's name, so DNS is slow",
  Connect: "connecting to the server, so it or its network is slow",
  TLS: "in the TLS handshake, so the server or its network is slow",
  Wait: "waiting for the server to answer, so the server itself is slow",
};

/** Returns the button for a task that was refused, failed or was slow, and null for any other. */
export function whyButton(task) {
  const kind = incidentKind(task);
  const attributes = { class: "why", "aria-haspopup": "dialog", onclick: () => showWhy(task, kind) };
  return kind && element("button", attributes, kind === "slow" ? "Why slow?" : "Why?");
}

async function showWhy(task, kind) {
  const about = element("div", {}, factsOf(task));
  const present = element("div", { class: "present" });
  const account = kind === "slow" ? accountOfDelay(task) : accountOfOutcome(task);
  showDialog(TITLES[kind], element("div", { class: "why" }, account, about, present, recordDetails(task)), {
    done: "Done",
  });
  try {
    const device = task.device && (await getIfKept(`devices/${encodeURIComponent(task.device)}`));
    setChildren(about, factsOf(task, device));
    if (kind === "refused") setChildren(present, await presentState(task, device));
  } catch (error) {
    setChildren(present, element("p", { class: "notice bad" }, `The present state is unknown. ${error.message}`));
  }
}

function factsOf(task, device) {
  return facts({
    Person: task.user && personLink(task.user),
    Device: device?.name ?? task.device,
    Server: serverOf(task) && serverLink(serverOf(task)),
    When: moment(task.taskInterval.start),
    Reference: element("code", {}, task.id),
    Cause: task.cause,
    Request: task.kind === "request" ? requestLine(task) : null,
  });
}

function accountOfOutcome(task) {
  const { summary, advice } = wordingOfTask(task);
  return [element("p", { class: "verdict" }, element("b", {}, `${summary}.`)), paragraph(advice)];
}

function accountOfDelay(task) {
  const phases = phasesOf(task)
    .flat()
    .filter((phase) => phase.label in DELAYS);
  const length = (phase) => phase.end - phase.start;
  const longest = phases.reduce((one, other) => (length(other) > length(one) ? other : one));
  return [
    element("p", { class: "verdict" }, element("b", {}, `The wait for the server took ${duration(waitOf(task))}.`)),
    paragraph(`Of that, ${duration(length(longest))} were spent ${DELAYS[longest.label]}.`),
    waterfall(phases, Math.max(...phases.map((phase) => phase.end))),
  ];
}

/** Sets the person's groups beside the rule's, and says whether the refusal still holds. */
async function presentState(task, device) {
  const isShutOut = device && device.effectiveState !== "active";
  const ofDevice = device && verdict(!isShutOut, `The device is ${isShutOut ? stateOf(device) : "active"} now.`);
  // The other causes of this outcome, such as another site's request, are none that a dry run could repeat.
  const isByRules = task.outcome === "not_allowed" && /\b(rule|deny)\b/.test(task.cause);
  const target = targetOf(task);
  const wasByState = /^(device_|user_disabled|not_entitled)/.test(task.outcome);
  if (!isByRules || !target || !task.user) return (isShutOut || wasByState) && ofDevice;

  const question = new URLSearchParams({ target, user: device?.user ?? task.user });
  if (task.kind === "request") question.set("method", task.transactionMetrics.at(-1).request.method);
  if (device) question.set("device", device.id);
  else for (const group of task.certificateGroups ?? []) question.append("group", group);
  const [now, listed] = await Promise.all([get("explain", undefined, question), get("rules", undefined, { target })]);
  const lead = now.isAllowed ? "The rules allow it now." : "It would still be refused.";
  return [ruleComparison(task, listed, now), verdict(now.isAllowed, lead, withCode(now.reason)), isShutOut && ofDevice];
}

function verdict(isGood, lead, ...rest) {
  return element("p", { class: `notice ${isGood ? "good" : "warning"}` }, element("b", {}, lead), " ", rest);
}

function paragraph(text) {
  return element("p", {}, text);
}

/** The gateway's sentences put the configuration's keys between backticks. */
function withCode(text) {
  return text.split(/`([a-z_]+(?:: [a-z]+)?)`/).map((part, index) => (index % 2 ? element("code", {}, part) : part));
}
