// The service knows which changes need the PIN, so it is asked for only when one is refused.

import { $, setText } from "./dom.js";
import { capitalised, countdown, counted } from "./words.js";

const PIN_REFUSALS = [403, 429];
const WARNING_TRIES = 5;

const dialog = $("#pin");
const form = $("form", dialog);
const confirm = $(".primary", form);

let asked; // { attempt, resolve, reject } while the dialog is open
let freeAtMs = 0;
let ticker;
let mode;

function showWait() {
  const leftS = (freeAtMs - Date.now()) / 1000;
  $(".wait", form).hidden = !(confirm.disabled = leftS > 0);
  setText($(".wait", form), `Try again in ${countdown(leftS)}.`);
  if (leftS <= 0 && ticker) {
    ticker = clearInterval(ticker);
    setText($(".error", form), "One more wrong PIN means a longer wait.");
  }
}

function showRefusal({ message, tries_left, retry_after_s }, wasTyped) {
  const parts = wasTyped || tries_left === null ? [`${capitalised(message)}.`] : [];
  if (tries_left && tries_left < WARNING_TRIES) parts.push(`${counted(tries_left, "try", "tries")} left before a wait.`);
  $(".error", form).textContent = retry_after_s ? "Too many wrong PINs." : parts.join(" ");
  freeAtMs = Date.now() + 1000 * retry_after_s;
  ticker = clearInterval(ticker);
  if (retry_after_s) ticker = setInterval(showWait, 250);
  showWait();
  form.code.focus();
}

/** A PIN that has been sent cannot be called back, so there is no Cancel until the answer. */
function setBusy(isBusy) {
  form.cancel.disabled = isBusy;
  confirm.ariaBusy = isBusy ? "true" : null;
  dialog.setAttribute("closedby", isBusy ? "none" : "closerequest");
}

/** Runs `attempt({})`, and if that needs the PIN, `attempt({ code })` until it works or is given up. */
export async function withPin(attempt) {
  try {
    return await attempt({});
  } catch (error) {
    if (error.status !== 403 || dialog.open) throw error;
    dialog.showModal();
    showRefusal(error, false);
    return new Promise((resolve, reject) => (asked = { attempt, resolve, reject }));
  }
}

/** In another mode the change may need no PIN, and then any would seem right. */
export function noteMode(state) {
  if (dialog.open && !confirm.ariaBusy && mode && state.mode !== mode) {
    asked.reject(new Error("the mode was changed elsewhere"));
    dialog.close();
  }
  mode = state.mode;
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (confirm.ariaBusy) return;
  const { attempt, resolve, reject } = asked;
  const code = form.code.value;
  form.reset();
  setBusy(true);
  try {
    resolve(await attempt({ code }));
  } catch (error) {
    if (dialog.open && PIN_REFUSALS.includes(error.status)) return showRefusal(error, true);
    reject(error);
  } finally {
    setBusy(false);
  }
  dialog.close();
});
form.cancel.addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => {
  form.reset();
  ticker = clearInterval(ticker);
  if (!confirm.ariaBusy) asked.resolve();
});
