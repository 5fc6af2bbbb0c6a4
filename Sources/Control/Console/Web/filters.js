import { rememberParameters } from "./address.js";
import { element } from "./dom.js";

/**
 * A form that edits `parameters`. A field has a `name` and a `label`, and either `choices` (a label for each value,
 * the default first) or takes text, with a `hint` and `suggestions`.
 */
export function filterForm(fields, parameters, refresh) {
  const form = element("form", { class: "filters", role: "search", onchange: apply, onsubmit: apply });
  for (const field of fields) {
    form.append(element("label", {}, field.label, control(field, parameters.get(field.name) ?? "")));
  }
  // Without a submit button, Enter does nothing in a form of several fields.
  form.append(element("button", { hidden: "" }));

  function apply(event) {
    event.preventDefault();
    for (const [name, value] of new FormData(form)) {
      if (value.trim()) parameters.set(name, value.trim());
      else parameters.delete(name);
    }
    rememberParameters(parameters);
    refresh();
  }
  return form;
}

function control({ name, choices, hint, suggestions }, current) {
  if (choices) {
    const option = ([value, label]) => element("option", { value, selected: value === current ? "" : null }, label);
    return element("select", { name }, Object.entries(choices).map(option));
  }
  const list = suggestions && `${name}-suggestions`;
  return [
    element("input", { name, list, value: current, placeholder: hint, autocapitalize: "none", spellcheck: "false" }),
    list && element("datalist", { id: list }, suggestions.map((value) => element("option", { value }))),
  ];
}
