import { get } from "./api.js";
import { element } from "./dom.js";
import { filterForm } from "./filters.js";
import { count, moment, NOTHING, size } from "./format.js";
import { personLink } from "./links.js";
import { Pager } from "./pager.js";
import { registryPage } from "./registry-page.js";
import { Table } from "./table.js";
import { aside, badge } from "./widgets.js";

export const name = "channels";
export const title = "Channels";

const LIMIT = 50;
const PING_FAILURES = {
  600: "no such name",
  601: "no connection",
  602: "bad certificate",
  603: "timed out",
  604: "bad response",
  605: "token lost",
};

const FILTERS = [
  { name: "user", label: "User", hint: "the exact name" },
  { name: "device", label: "Device" },
];

const COLUMNS = [
  { title: "User", class: "subject", cell: owner },
  { title: "Channel", cell: (channel) => [channel.name ?? NOTHING, aside(`opened ${moment(channel.created)}`)] },
  { title: "Device", class: "tight", cell: presence },
  { title: "Ping", class: "tight", cell: ping },
  { title: "Accepted", class: "tight number", cell: (channel) => count(channel.acceptedMessages) },
  { title: "Waiting", class: "tight number", cell: queue },
];

export function open(parameters, refresh) {
  const pager = new Pager(refresh);
  const table = new Table(title, (channel) => channel.id, COLUMNS);
  const filters = filterForm(FILTERS, parameters, () => {
    pager.rewind();
    refresh();
  });
  const content = element("div", {}, filters, table.node, pager.node);

  async function list(signal) {
    const query = { ...Object.fromEntries(parameters), after: pager.after, limit: LIMIT };
    const { channels, next } = await get("channels", signal, query);
    pager.show(next);
    table.show(channels, pager.summary(channels.length, "channel"));
  }

  return registryPage("push channels", content, list);
}

function owner({ user, app, device }) {
  return [user && personLink(user), aside(app, device)];
}

function presence({ isConnected }) {
  return isConnected ? badge("good", "connected") : badge("plain", "offline");
}

function ping({ hasPingAddress, pingFailure }) {
  if (pingFailure) return badge("bad", `${pingFailure} ${PING_FAILURES[pingFailure]}`);
  return hasPingAddress ? badge("good", "registered") : NOTHING;
}

function queue({ queuedMessages, queuedBytes }) {
  return [count(queuedMessages), aside(queuedMessages && size(queuedBytes))];
}
