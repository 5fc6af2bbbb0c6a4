// The columns that the lists of devices share.
import { address } from "./address.js";
import { element } from "./dom.js";
import { ago, moment, NOTHING } from "./format.js";
import { personLink } from "./links.js";
import { aside, badge } from "./widgets.js";

const REFUSED_STATES = {
  user_disabled: "refused, because its user is disabled,",
  not_entitled: "not entitled to its app",
  sign_in_required: "waiting for its user to sign in",
  noncompliant: "refused by a compliance rule",
  voucher_blocked: "refused, because a device that vouched for it is blocked,",
  voucher_ended: "refused, because a device that vouched for it has ended,",
  wipe_pending: "to be wiped",
};

export const USER = {
  title: "User",
  class: "subject",
  cell: ({ user, groups }) => [personLink(user), aside(groups.join(", "))],
};
export const DEVICE = {
  title: "Device",
  cell: ({ name, os, id, machine }) => [name ?? "Unnamed", aside(os, id), machine && machineLink(machine)],
};
export const APP = {
  title: "App",
  cell: ({ app, appVersion, vouchedBy }) => [app, aside(appVersion, vouchedBy && `vouched for by ${vouchedBy}`)],
};
export const STATE = {
  title: "State",
  class: "state",
  cell: (device) => [stateBadges(device), aside(device.refusedBecauseOf && `because of ${device.refusedBecauseOf}`)],
};
export const LAST_SEEN = { title: "Last seen", cell: sighting };
export const ACTIVATED = { title: "Activated", cell: dates };

/** Completes "The device is ... now". */
export function stateOf({ effectiveState }) {
  return REFUSED_STATES[effectiveState] ?? effectiveState;
}

/** A line that leads to the list of a machine's devices. */
export function machineLink(machine) {
  return element("small", {}, element("a", { href: address("devices", { machine }) }, `machine ${machine}`));
}

function stateBadges({ state, effectiveState, isBlocked, isLocked, isUserDisabled, isExpiring }) {
  const wipe = { wipe_pending: badge("warning", "wipe pending"), wiped: badge("plain", "wiped") }[state];
  const holds = wipe ? [wipe] : [isBlocked && badge("bad", "blocked"), isLocked && badge("warning", "locked")];
  const refusals = {
    not_entitled: badge("warning", "not entitled"),
    sign_in_required: badge("warning", "must sign in"),
    noncompliant: badge("bad", "not compliant"),
    voucher_blocked: badge("bad", "voucher blocked"),
    voucher_ended: badge("warning", "voucher ended"),
    expired: badge("plain", "expired"),
  };
  const all = [...holds, isUserDisabled && badge("bad", "user disabled"), refusals[effectiveState]].filter(Boolean);
  const warning = isExpiring && badge("warning", "expires soon");
  return element("span", { class: "badges" }, all.length ? all : badge("good", "active"), warning);
}

function sighting({ lastSeen, lastAddress }) {
  return lastSeen ? [element("span", { title: moment(lastSeen) }, ago(lastSeen)), aside(lastAddress)] : NOTHING;
}

function dates({ activated, certificateExpires, signInBy }) {
  const deadline = signInBy && `sign-in by ${moment(signInBy)}`;
  return [moment(activated), aside(`certificate until ${moment(certificateExpires)}`, deadline)];
}
