// Changing things: one at a time for each control, with the PIN if need be, and a plain failure.

import { request } from "./api.js";
import { $, html } from "./dom.js";
import { withPin } from "./pin.js";

export function toast(text) {
  $("#toast").hidden = !text;
  $("#toast p").textContent = text;
}

/** Takes back the message that begins with `failure`, when what was wanted has come about after all. */
export function withdraw(failure) {
  if ($("#toast p").textContent.startsWith(`${failure}:`)) toast("");
}

/**
 * Resolves with `{ answer }` once the change is made, and with nothing if it fails or is given up.
 * `failure` begins the message, as in "Not disarmed".
 */
export async function change(failure, method, path, body = {}, options) {
  toast("");
  try {
    return await withPin(async (pin) => ({ answer: await request(method, path, { ...body, ...pin }, options) }));
  } catch (error) {
    toast(`${failure}: ${error.message}`);
  }
}

/** A button that is busy while `work` runs, as are the others of its `data-one-at-a-time` group. */
export function commandButton(attributes, work, ...children) {
  async function click({ currentTarget: button, detail: taps }) {
    const group = button.closest("[data-one-at-a-time]") ?? button;
    // The second tap of a double tap may land on whatever the first one put there.
    if (taps > 1 || group.ariaDisabled === "true") return;
    group.ariaDisabled = button.ariaBusy = "true";
    try {
      await work();
    } finally {
      group.ariaDisabled = button.ariaBusy = null;
    }
  }
  return html("button", { type: "button", ...attributes, click }, ...children);
}

/** Asks in a dialog, and runs `work` only if the button named `verb` is pressed. */
export function ask({ title, verb, work }, ...children) {
  const cancel = html("button", { click: () => dialog.close() }, "Cancel");
  const confirm = commandButton({ class: "primary" }, async () => {
    cancel.disabled = true;
    dialog.setAttribute("closedby", "none");
    await work();
    dialog.close();
  }, verb);
  const dialog = html(
    "dialog",
    { class: "question", "aria-label": title, close: () => dialog.remove() },
    html("div", { class: "stack" }, html("h2", {}, title), ...children, html("div", { class: "buttons" }, cancel, confirm)),
  );
  document.body.appendChild(dialog).showModal();
}

$("#toast button").addEventListener("click", () => toast(""));
