// Changing things: one at a time for each control, with the PIN if need be, and a plain failure.

import { request } from "./api.js";
import { $, html } from "./dom.js";
import { withPin } from "./pin.js";

const SETTLING_MS = 1000;
const FINGER_PX = 24;

const lastTaps = new WeakMap(); // of each group: { button, x, y, doneAtMs }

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

/** A command may put another button under the finger, as Away puts Disarm. Not every browser counts taps. */
function isSecondTap({ currentTarget: button, detail: taps, clientX, clientY }, last) {
  if (taps !== 1 || !last) return taps > 1;
  const isNear = Math.hypot(clientX - last.x, clientY - last.y) < FINGER_PX;
  return button !== last.button && isNear && performance.now() - last.doneAtMs < SETTLING_MS;
}

/** A button that is busy while `work` runs, as are the others of its `data-one-at-a-time` group. */
export function commandButton(attributes, work, ...children) {
  async function click(event) {
    const button = event.currentTarget;
    const group = button.closest("[data-one-at-a-time]") ?? button;
    if (isSecondTap(event, lastTaps.get(group)) || group.ariaDisabled === "true") return;
    group.ariaDisabled = button.ariaBusy = "true";
    try {
      await work();
    } finally {
      group.ariaDisabled = button.ariaBusy = null;
      lastTaps.set(group, { button, x: event.clientX, y: event.clientY, doneAtMs: performance.now() });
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
