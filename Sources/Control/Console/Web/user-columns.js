// The columns that the lists of users share.
import { count, moment, NOTHING } from "./format.js";
import { personLink } from "./links.js";
import { aside, badge } from "./widgets.js";

const SHOWN_GROUPS = 12;
const SOURCES = {
  activation: "Access key",
  local: "Added here",
  csv: "CSV",
  scim: "SCIM",
  ldap: "LDAP",
  oidc: "Sign-in",
};
const TONES = { active: "good", disabled: "bad", inactive: "warning", ended: "plain" };
const CAUSES = { disabled: "by an administrator", inactive: "in the directory" };

export const USER_COLUMNS = [
  { title: "User", class: "subject", cell: ({ user }) => personLink(user) },
  { title: "Source", class: "tight", cell: sourceOf },
  { title: "State", class: "tight", cell: stateBadge },
  { title: "Groups", cell: groupList },
  { title: "End date", class: "tight", cell: ({ until }) => (until ? moment(until) : NOTHING) },
];

/** A person without a row in the registry has no `source`, and their lists give them no `state` or `groups`. */
export function sourceOf({ source }) {
  return SOURCES[source] ?? source ?? "Token or certificate";
}

export function stateBadge({ state }) {
  return state ? [badge(TONES[state] ?? "plain", state), aside(CAUSES[state])] : NOTHING;
}

/** A directory may put a user in hundreds of groups. */
function groupList({ groups = [] }) {
  const hidden = groups.length - SHOWN_GROUPS;
  return [groups.slice(0, SHOWN_GROUPS).join(", ") || NOTHING, aside(hidden > 0 && `and ${count(hidden)} more`)];
}
