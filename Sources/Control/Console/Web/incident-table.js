import { ago, duration, moment } from "./format.js";
import { incidentKind } from "./history.js";
import { personLink, serverLink } from "./links.js";
import { wordingOfTask } from "./outcomes.js";
import { waitOf } from "./phases.js";
import { Table } from "./table.js";
import { detailsButton, serverOf } from "./transaction-details.js";
import { whyButton } from "./why.js";
import { aside, badge } from "./widgets.js";

export const NO_ERRORS = "Nothing was refused or has failed lately. An error page of the server's own is not listed.";
export const NOTHING_SLOW = "Nothing has waited a second or more lately. Requests inside a tunnel aren't timed.";

const TONES = { refused: "warning", failed: "bad", slow: "warning" };

const WHEN = { title: "When", class: "tight", cell: startOf };
const PERSON = { title: "Person", cell: (task) => personLink(task.user) };
const SERVER = { title: "Server", cell: (task) => serverLink(serverOf(task)) };
const EVENT = { title: "What happened", class: "subject", cell: describe };
const WHY = { title: "Reason", class: "tight action", cell: reasonButton };

/** A table of tasks in plain words. `omitted` is the title of a column that the page makes needless. */
export function incidentTable(label, omitted) {
  const columns = [WHEN, PERSON, SERVER, EVENT, WHY].filter((column) => column.title !== omitted);
  return new Table(label, (task) => task.id, columns);
}

function startOf({ taskInterval: { start } }) {
  return [ago(start), aside(moment(start))];
}

function reasonButton(task) {
  return whyButton(task) ?? detailsButton(task, "Details");
}

function describe(task) {
  const kind = incidentKind(task);
  const reference = aside(`reference ${task.id}`);
  if (!kind) return [badge(task.outcome === "ok" ? "good" : "plain", task.outcome), reference];
  const text = kind === "slow" ? `Waited ${duration(waitOf(task))}` : wordingOfTask(task).summary;
  return [badge(TONES[kind], kind), " ", text, reference];
}
