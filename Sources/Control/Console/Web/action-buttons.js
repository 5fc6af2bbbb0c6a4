import { access } from "./api.js";
import { element } from "./dom.js";
import { Result, showDialog } from "./widgets.js";

/**
 * A page's means to run the actions of device-actions.js. `buttons(actions)` ask before they act, `attempt(task)`
 * doesn't, and `result` says how either went.
 */
export function actionButtons(refresh) {
  const result = new Result();

  /** `isInReach` says that the actions' user is known not to be protected from the helpdesk. */
  function buttons(actions, { isInReach = false } = {}) {
    const isPermitted = (action) => access === "full" || (access === "helpdesk" && action.suitsHelpdesk?.(isInReach));
    const button = (action) => {
      const attributes = { class: action.isFinal && "final", "aria-label": describe(action) };
      return element("button", { ...attributes, onclick: () => confirm(action) }, action.label);
    };
    return element("div", { class: "buttons" }, actions.filter(isPermitted).map(button));
  }

  async function confirm(action) {
    const choices = { keep: "Cancel", perform: action.label };
    let covered;
    try {
      covered = await action.covered?.();
    } catch (error) {
      return result.report("bad", error.message);
    }
    const list = covered?.length ? element("ul", {}, covered.map((text) => element("li", {}, text))) : undefined;
    const choice = await showDialog(`${describe(action)}?`, [element("p", {}, action.consequence), list], choices);
    if (choice === "perform") await attempt(action.perform);
  }

  async function attempt(task) {
    try {
      result.report("good", await task());
    } catch (error) {
      result.report("bad", error.message);
    }
    refresh();
  }

  return { result, buttons, attempt };
}

function describe({ verb, label, subject }) {
  return `${verb ?? label} ${subject}`;
}
