// An action has a button's `label`, a `subject`, its `consequence`, and `perform()`, which resolves to what it did.
import { getAll, post } from "./api.js";
import { count, moment } from "./format.js";
import { showKeys } from "./key-dialog.js";

const ACTIONS = {
  block: { label: "Block", done: "Blocked", consequence: "Tunnels close now, and access ends until you unblock." },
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
  const subject = `the device ${device.id} of ${device.user}`;
  const action = (name) => ({
    ...ACTIONS[name],
    subject,
    async perform() {
      await post(["devices", device.id, name]);
      return `${ACTIONS[name].done} ${subject}.`;
    },
  });
  const unlock = unlockAction("Unlock key", subject, () => [device]);
  return [action(device.isBlocked ? "unblock" : "block"), device.isLocked ? unlock : action("lock"), action("wipe")];
}

export function actionsForDevicesOf(user) {
  const subject = `all devices of ${user}`;
  const [block, unblock, lock, wipe] = Object.entries(ACTIONS).map(([name, wording]) => ({
    ...wording,
    subject,
    async perform() {
      const { devices } = await post(["users", user, "devices", name]);
      return `${wording.done} ${count(devices.length, "device")} of ${user}.`;
    },
  }));
  const unlock = unlockAction("Unlock keys", subject, () => getAll("devices", "devices", undefined, { user }));
  return [block, unblock, lock, unlock, wipe];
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

function unlockAction(label, subject, findDevices) {
  async function perform() {
    const locked = (await findDevices()).filter((device) => device.isLocked && !isWiped(device));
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
  return { label, verb: `Issue ${label.toLowerCase()} for`, subject, consequence, perform };
}

function isWiped(device) {
  return device.state === "wipe_pending" || device.state === "wiped";
}
