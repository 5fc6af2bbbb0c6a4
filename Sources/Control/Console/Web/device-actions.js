// An action has a button's `label`, a `subject`, its `consequence`, and `perform()`, which resolves to what it did.
// One that the helpdesk may take has `suitsHelpdesk(isInReach)`.
// One that has `covered()` lists what that resolves to in its confirmation.
import { call, getAll, post } from "./api.js";
import { count, moment } from "./format.js";
import { showKeys } from "./key-dialog.js";

const ACTIONS = {
  block: {
    label: "Block",
    done: "Blocked",
    consequence: "Tunnels close now, and access ends until an administrator with full access unblocks.",
    suitsHelpdesk: (isInReach) => isInReach,
  },
  unblock: { label: "Unblock", done: "Unblocked", consequence: "Access returns, unless a lock or a wipe holds." },
  lock: { label: "Lock", done: "Locked", consequence: "Tunnels close now, and only an unlock key lifts the lock." },
  wipe: {
    label: "Wipe",
    done: "Ordered a wipe of",
    consequence: "Access ends for good, and the app is told to erase its data. This cannot be undone.",
    isFinal: true,
  },
};

export function actionsForDevice(device) {
  if (isWiped(device)) return [];
  const subject = `the device ${device.name ? `“${device.name}” (${device.id})` : device.id} of ${device.user}`;
  const action = (name) => ({
    ...ACTIONS[name],
    name,
    subject,
    covered: ["block", "wipe"].includes(name) ? () => dependantsOf(device) : undefined,
    async perform() {
      await post(["devices", device.id, name]);
      return `${ACTIONS[name].done} ${subject}.`;
    },
  });
  const unlock = unlockAction("Unlock key", subject, () => [device]);
  return [
    action(device.isBlocked ? "unblock" : "block"),
    ...(device.isLocked ? [] : [action("lock")]),
    ...(takesUnlockKey(device) ? [unlock] : []),
    ...(device.canExpirePassword ? [passwordExpiryOf(device, subject)] : []),
    action("wipe"),
  ];
}

/** Resolves to a sentence for each device that `device` has vouched for, directly or not, since those are refused with it. */
async function dependantsOf(device) {
  if (!device.machine) return [];
  const others = await getAll("devices", "devices", undefined, { machine: device.machine });
  const below = (id) => others.filter((other) => other.vouchedBy === id).flatMap((other) => [other, ...below(other.id)]);
  const live = below(device.id).filter((other) => !isWiped(other));
  return live.map(({ app, id }) => `${app} (${id}) depends on it, and loses its access too. It keeps its data.`);
}

function passwordExpiryOf(device, subject) {
  async function perform() {
    await post(["devices", device.id, "expire-password"]);
    return `Expired the password of ${subject}.`;
  }
  const consequence = "The device locks until its user has chosen a new password, for which they need the present one.";
  return { name: "expire-password", label: "Expire password", verb: "Expire the password of", subject, consequence, perform };
}

export function actionsForDevicesOf(user) {
  const subject = `all devices of ${user}`;
  const [block, unblock, lock, wipe] = Object.entries(ACTIONS).map(([name, wording]) => ({
    ...wording,
    name,
    subject,
    async perform() {
      const { devices } = await post(["users", user, "devices", name]);
      return `${wording.done} ${count(devices.length, "device")} of ${user}.`;
    },
  }));
  const unlock = unlockAction("Unlock keys", subject, async () => {
    const devices = await getAll("devices", "devices", undefined, { user });
    return devices.filter((device) => device.isLocked);
  });
  return [block, unblock, lock, unlock, wipe];
}

/** Returns the device whose name stands for a machine: the first of its devices that has one. */
export function namesakeOf(devices) {
  return devices.find((device) => device.name) ?? devices[0];
}

/** Returns the orders for all the apps on one machine, which are `devices`, that would change one of them. */
export function actionsForMachine(devices) {
  const { id, name: label, user, machine } = namesakeOf(devices);
  const place = `the machine ${label ? `“${label}” (${machine})` : machine} of ${user}`;
  const useful = new Set(devices.flatMap(actionsForDevice).map((action) => action.name));
  async function covered() {
    const current = await getAll("devices", "devices", undefined, { machine });
    return current.filter((device) => !isWiped(device)).map((device) => `${device.app} (${device.id})`);
  }
  const action = (name) => ({
    ...ACTIONS[name],
    label: `${ACTIONS[name].label} machine`,
    verb: ACTIONS[name].label,
    subject: `all apps on ${place}`,
    covered,
    async perform() {
      await post(["devices", id, "machine", name]);
      return `${ACTIONS[name].done} all apps on ${place}.`;
    },
  });
  return ["block", "unblock", "wipe"].filter((name) => useful.has(name)).map(action);
}

export function actionForUser(user, isDisabled) {
  const subject = `the user ${user}`;
  async function enable() {
    const { devices } = await post(["users", user, "enable"]);
    return `Enabled ${user}, who has ${count(devices, "device")}.`;
  }
  async function disable() {
    const { devices, accessKeys } = await post(["users", user, "disable"]);
    return `Disabled ${user}, who has ${count(devices, "device")}, and revoked ${count(accessKeys, "access key")}.`;
  }
  const ending = "Every device, certificate, token and tunnel stops working, and unused access keys are revoked.";
  return isDisabled
    ? { label: "Enable", subject, consequence: "Credentials count again. Revoked keys stay revoked.", perform: enable }
    : { label: "Disable", subject, consequence: ending, perform: disable };
}

/** `leftOut` are the groups that only the user's other devices have. */
export function keyActionFor(user, leftOut) {
  const warning = "Whoever has the key can set up a device as this person. Make sure that it is they who ask.";
  async function perform() {
    const { accessKey, expires } = await post(["access-keys"], { user });
    await showKeys(`Access key for ${user}`, [{ key: accessKey, remark: `For one device, until ${moment(expires)}` }]);
    return `Issued an access key for ${user}.`;
  }
  return {
    label: "Issue key",
    verb: "Issue an access key for",
    subject: user,
    consequence: warning + (leftOut.length ? ` The new device will not be in ${leftOut.join(", ")}.` : ""),
    suitsHelpdesk: (isInReach) => isInReach,
    perform,
  };
}

export function revocationOf({ id, user, isFromHelpdesk }) {
  const subject = `the key ${id} of ${user}`;
  async function perform() {
    await call("DELETE", `access-keys/${encodeURIComponent(id)}`);
    return `Revoked ${subject}.`;
  }
  const consequence = "No device can be set up with it any more.";
  return { label: "Revoke", subject, consequence, suitsHelpdesk: () => isFromHelpdesk, perform };
}

function unlockAction(label, subject, findDevices) {
  async function perform() {
    const locked = (await findDevices()).filter(takesUnlockKey);
    if (locked.length === 0) throw new Error("No device of this user is locked.");
    const keys = [];
    try {
      for (const { id, app } of locked) {
        const { unlockKey, expires } = await post(["devices", id, "unlock-key"]);
        keys.push({ key: unlockKey, remark: `For ${app} on ${id}, until ${moment(expires)}` });
      }
    } finally {
      // Those that were issued before a failure can't be asked for again.
      if (keys.length) await showKeys(`${label} for ${locked[0].user}`, keys);
    }
    return `Issued ${count(keys.length, "unlock key")}.`;
  }
  const consequence = "The user types the key into the app. It replaces any earlier one.";
  return { name: "unlock", label, verb: `Issue ${label.toLowerCase()} for`, subject, consequence, perform };
}

/** Whether an unlock key would lift the device's lock, or replace its forgotten password. */
function takesUnlockKey(device) {
  return (device.isLocked || device.isRecoverable) && !isWiped(device);
}

export function isWiped(device) {
  return device.state === "wipe_pending" || device.state === "wiped";
}
