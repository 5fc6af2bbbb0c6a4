import { revocationOf } from "./device-actions.js";
import { moment, NOTHING } from "./format.js";
import { personLink } from "./links.js";
import { Table } from "./table.js";
import { aside, badge } from "./widgets.js";

const TONES = { unused: "good", used: "plain", revoked: "bad", expired: "plain" };

const COLUMNS = [
  { title: "User", class: "subject", cell: ({ user, groups }) => [personLink(user), aside(groups.join(", "))] },
  { title: "State", class: "tight", cell: stateBadge },
  { title: "For the app", cell: ({ app }) => app ?? "any" },
  { title: "Issued", cell: issue },
  { title: "Expires", cell: ({ state, expires }) => (state === "used" ? NOTHING : moment(expires)) },
];

/** A table of access keys. `buttons` is that of `actionButtons`, and `omitted` the title of a needless column. */
export function keyTable(buttons, omitted) {
  const revoke = (key) => buttons(key.state === "unused" ? [revocationOf(key)] : []);
  const columns = [...COLUMNS, { title: "Actions", class: "tight action", cell: revoke }];
  return new Table("Keys", (key) => key.id, columns.filter((column) => column.title !== omitted));
}

function stateBadge({ state, device }) {
  return [badge(TONES[state], state), aside(device && `device ${device}`)];
}

/** The id is labelled, so that nobody reads it out as the key. */
function issue({ created, isFromHelpdesk, id }) {
  return [moment(created), aside(isFromHelpdesk && "by the helpdesk", `id ${id}`)];
}

export function newestFirst(keys) {
  return keys.toSorted((one, other) => other.created.localeCompare(one.created));
}
