// Signing in and out. A token is stored only once the service has accepted it.

import { TOKEN_KEY, get, isInHomeAssistant, storedToken } from "./api.js";
import { toast } from "./commands.js";
import { $ } from "./dom.js";

const BAD_LINK = "The link’s token is cut short, old or wrong";
const form = $("#sign-in");
let onChange;

/** A link may carry the token after `#`, which browsers never send to a server. */
const tokenOfLink = (text) => new URLSearchParams(text.split("#")[1]?.replaceAll("+", "%2B")).get("token");

/** What was pasted may be the token or a link, and may be in the quotes of a chat or a config. */
function readings(text) {
  const unquoted = text.replace(/^[\s\p{Cf}\p{Pi}\p{Pf}"'„`<]+|[\s\p{Cf}\p{Pi}\p{Pf}"'`>]+$/gu, "");
  return new Set([text.trim(), unquoted, tokenOfLink(unquoted)]);
}

async function signIn(text, wrong) {
  for (const token of readings(text)) {
    if (!token || /[^ -~\xa0-\xff]/.test(token)) continue; // No header can hold it.
    try {
      await get("api/state", { token });
      return localStorage.setItem(TOKEN_KEY, token);
    } catch (error) {
      if (error.status !== 401) throw error;
    }
  }
  throw new Error(wrong);
}

function show(message = "") {
  const isSignedIn = isInHomeAssistant || storedToken() !== null;
  form.hidden = isSignedIn;
  form.reset();
  $(".error", form).textContent = isSignedIn ? "" : message;
  toast(isSignedIn && message ? `${message}. Your earlier sign-in is kept.` : "");
  onChange(isSignedIn);
  if (!isSignedIn) form.token.focus();
}

export function signOut(message) {
  localStorage.removeItem(TOKEN_KEY);
  show(message);
}

/** Returns whether the address had a token. */
function followLink() {
  const token = tokenOfLink(location.hash);
  if (token === null) return false;
  history.replaceState(null, "", location.pathname + location.search);
  signIn(token, BAD_LINK).then(() => show(), (error) => show(error.message));
  return true;
}

/** Calls `listener(isSignedIn)` at the start, and whenever this tab or another signs in or out. */
export function startSession(listener) {
  onChange = listener;
  addEventListener("hashchange", followLink);
  addEventListener("storage", ({ key }) => [TOKEN_KEY, null].includes(key) && show());
  addEventListener("unauthorised", () => signOut("Stillroom’s token has changed. Sign in again."));
  if (!followLink()) show();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const failed = (error) => ($(".error", form).textContent = error.message);
  signIn(form.token.value, "That is not the token.").then(() => show(), failed);
});
