import { address } from "./address.js";
import { element } from "./dom.js";
import { NOTHING } from "./format.js";

export function personLink(user) {
  return user ? element("a", { href: address("person", { user }) }, user) : NOTHING;
}

/**
 * `server` is a host with or without a port, or the pattern of a rule, which leads to that rule. The history also has
 * names such as `(unlisted)` for many servers together, and `/udp` after a port.
 */
export function serverLink(server) {
  if (!server || server.startsWith("(")) return server ?? NOTHING;
  const name = server.replace(/\/udp$/, "");
  const href = isPattern(name) ? address("rules", { search: name }) : address("server", { server: name });
  return element("a", { href }, server);
}

export function isPattern(host) {
  return /[*/]/.test(host);
}

/** What a page says of a name that nobody has, which is most often a part of one. */
export function nobodyNamed(user) {
  const link = element("a", { href: address("search", { text: user }) }, `Search for “${user}”`);
  return ["Nobody has exactly this name. ", link];
}

/** Takes an object of labels and their addresses, and leaves out those without one. */
export function linkRow(addresses) {
  const links = Object.entries(addresses).map(([label, href]) => href && element("a", { href }, label));
  return element("p", { class: "links" }, links);
}
