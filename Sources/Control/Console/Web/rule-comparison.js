import { element } from "./dom.js";
import { portsOf } from "./rule-columns.js";
import { serverOf } from "./transaction-details.js";
import { aside, badge } from "./widgets.js";

/**
 * Sets the groups that a refused task had beside the entries of the rules for its server. `now` is the gateway's
 * explanation of the same request at present.
 */
export function ruleComparison(task, { rules, deny }, now) {
  const groups = task.groups ?? [];
  const names = [`user:${task.user}`, `app:${task.app}`, "everyone", ...groups.map((group) => `group:${group}`)];
  const gained = now.groups.filter((group) => !groups.includes(group));
  // A record does not say which of a user's tokens it had, so only that token may have had the group.
  const isToken = !task.certificateGroups && !task.isPublished;
  const lost = isToken ? [] : groups.filter((group) => !now.groups.includes(group));
  const person = side(
    "groups",
    "The person was in",
    groups.length ? list(groups.map((group) => [group])) : paragraph("no group"),
    aside(gained.length && `Added since: ${gained.join(", ")}`, lost.length && `Removed since: ${lost.join(", ")}`),
  );
  return element("section", { class: "comparison" }, person, ruleSide(task, rules, deny, names));
}

function ruleSide(task, rules, deny, names) {
  if (deny.length) return side("rule", "The rules", paragraph(`Nobody may reach ${deny.join(", ")}.`));
  if (rules.length === 0) return side("rule", "The rules", paragraph("No rule lists this server, for anybody."));
  const port = Number(serverOf(task).split(":").at(-1));
  const rule = rules.find((each) => opens(task.kind === "udp" ? each.udpPorts : each.ports, port));
  const heading = `The rule for ${rules[0].host}`;
  const ports = rules.map(portsOf).join(", ");
  if (!rule) return side("rule", heading, paragraph(`It opens only ${ports}, and not ${port}.`));
  const entries = (all, tone) => list(all.length ? all.map((entry) => marked(entry, names, tone)) : ["nobody"]);
  return side(
    "rule",
    `${heading} allows`,
    entries(rule.allow, "good"),
    rule.except.length > 0 && [element("h3", {}, "except"), entries(rule.except, "bad")],
    rule.paths.map(({ prefix, methods, allow }) => [
      element("h3", {}, `and for ${[methods.join("/"), prefix].join(" ").trim()} only`),
      entries(allow, "good"),
    ]),
  );
}

function opens(ranges, port) {
  return ranges.map((range) => range.split("-").map(Number)).some(([low, high = low]) => low <= port && port <= high);
}

/** A group is shown by its name alone, as on the person's side. */
function marked(entry, names, tone) {
  const text = entry.replace(/^group:/, "");
  if (names.includes(entry)) return [text, " ", badge(tone, "applies")];
  const differsInCase = names.some((name) => name.toLowerCase() === entry.toLowerCase());
  return [text, differsInCase && [" ", badge("warning", "in another letter case")]];
}

function side(name, heading, ...content) {
  return element("div", { class: `side ${name}` }, element("h3", {}, heading), content);
}

function list(items) {
  return element("ul", {}, items.map((parts) => element("li", {}, parts)));
}

function paragraph(text) {
  return element("p", {}, text);
}
