// Dialogs that save a setting. A refusal is shown beside what was typed, which stays.

import { request } from "../api.js";
import { html, muted, setText } from "../dom.js";
import { withPin } from "../pin.js";
import { capitalised } from "../words.js";
import { refreshSetup } from "./setup.js";

/** `send(fields)` gives `[method, path, body]`; `fields` holds the inputs by their names. */
export function askForm({ title, verb = "Save", send }, ...children) {
  const error = html("p", { class: "error", role: "alert" });
  const cancel = html("button", { type: "button", click: () => dialog.close() }, "Cancel");
  const confirm = html("button", { class: "primary" }, verb);

  function setBusy(isBusy) {
    cancel.disabled = isBusy;
    confirm.ariaBusy = isBusy ? "true" : null;
    dialog.setAttribute("closedby", isBusy ? "none" : "closerequest");
  }

  async function submit(event) {
    event.preventDefault();
    if (confirm.ariaBusy) return;
    setBusy(true);
    setText(error, "");
    try {
      const [method, path, body] = send(form.elements);
      const isSaved = await withPin(async (pin) => (await request(method, path, { ...body, ...pin }), true));
      if (isSaved) await refreshSetup().then(() => dialog.close());
    } catch (refusal) {
      // The service names a key's place in the request or the config; the form shows only one.
      const cause = refusal.message.replace(/^(body|\w+\[\d+\])\./, "").replace("Value error, ", "");
      setText(error, `Not saved. ${capitalised(cause)}`);
      error.scrollIntoView({ block: "center" });
    } finally {
      setBusy(false);
    }
  }

  const form = html("form", { class: "stack", submit }, html("h2", {}, title), ...children, error, html("div", { class: "buttons" }, cancel, confirm));
  const dialog = html("dialog", { class: "form", "aria-label": title, close: () => dialog.remove() }, form);
  document.body.appendChild(dialog).showModal();
  return form;
}

export const askToRemove = (title, consequence, path) =>
  askForm({ title, verb: "Remove", send: () => ["DELETE", path] }, muted(consequence));

/** For addresses and logins, which a phone must not correct. */
export const VERBATIM = { autocapitalize: "none", autocorrect: "off", spellcheck: "false" };

export const field = (label, name, value, attributes = {}) =>
  html("label", {}, label, html("input", { name, value: value ?? "", autocomplete: "off", ...attributes }));

export const numberField = (label, name, value, attributes = {}) =>
  field(label, name, value, { type: "number", inputmode: "numeric", min: 0, step: "any", ...attributes });

export const numberIn = (input) => (input.value === "" ? null : input.valueAsNumber);

export const tick = (label, name, isOn, value = "on") =>
  html("label", { class: "tick" }, html("input", { type: "checkbox", name, value, ...(isOn && { checked: "" }) }), label);

export const ticked = (group) => [...group.querySelectorAll(":checked")].map((input) => input.value);

export function choice(label, name, options, chosen) {
  const items = Object.entries(options).map(([value, text]) => html("option", { value, ...(value === chosen && { selected: "" }) }, text));
  return html("label", {}, label, html("select", { name, required: "" }, ...items));
}

export const group = (legend, ...children) => html("fieldset", {}, html("legend", {}, legend), ...children);

export const more = (summary, ...children) =>
  html("details", {}, html("summary", {}, summary), html("div", { class: "stack" }, ...children));

export const button = (text, click) => html("button", { type: "button", click }, text);
