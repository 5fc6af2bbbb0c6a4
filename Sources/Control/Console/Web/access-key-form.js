import { post } from "./api.js";
import { element } from "./dom.js";
import { moment } from "./format.js";
import { showKeys } from "./key-dialog.js";

/** Returns the form that issues a key. `attempt` runs an async function, and reports its message or its failure. */
export function accessKeyForm(attempt) {
  const field = (label, attributes) =>
    element("label", {}, label, element("input", { autocapitalize: "none", spellcheck: "false", ...attributes }));
  const button = element("button", { class: "primary" }, "Issue");
  const form = element(
    "form",
    { class: "filters", autocomplete: "off", onsubmit },
    field("User", { name: "holder", required: "" }),
    field("Groups", { name: "groups", placeholder: "staff, sales" }),
    field("Only for the app", { name: "tiedApp", placeholder: "any" }),
    field("Days to expiry", { name: "days", type: "number", min: 1, max: 3650, placeholder: "as configured" }),
    button,
  );

  async function onsubmit(event) {
    event.preventDefault();
    button.disabled = true;
    await attempt(issue);
    button.disabled = false;
  }

  async function issue() {
    const { holder, groups, tiedApp, days } = Object.fromEntries(new FormData(form));
    const { accessKey, user, app, expires } = await post(["access-keys"], {
      user: holder,
      groups: groups.split(",").filter((group) => group.trim()),
      app: tiedApp.trim() || undefined,
      lifetime: days ? days * 86400 : undefined,
    });
    form.reset();
    const remark = `For ${app ?? "any app"}, until ${moment(expires)}`;
    await showKeys(`Access key for ${user}`, [{ key: accessKey, remark }]);
    return `Issued an access key for ${user}.`;
  }
  return element("details", { class: "card access-key", hidden: "" }, element("summary", {}, "New access key"), form);
}
