// Signing in, and handing each live update to the parts of the page.

import { showAlarm } from "./alarm.js";
import { sendTestAlert } from "./alerts.js";
import { clearToken, follow, get, hasToken, isInHomeAssistant, setToken } from "./api.js";
import { startDemo } from "./demo.js";
import { $, $$ } from "./dom.js";
import { showIncidents } from "./incidents.js";
import { showNewSenders } from "./senders.js";
import { clearTraces, showSensors, watchedSensors } from "./sensors.js";
import { showTimeline } from "./timeline.js";

const THEME_KEY = "stillroom.theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

let stopFollowing = () => {};
let followed = [];

function applyTheme() {
  const system = prefersDark.matches ? "dark" : "light";
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? system;
  dispatchEvent(new Event("theme"));
}

function switchTheme() {
  const wantsDark = document.documentElement.dataset.theme !== "dark";
  if (wantsDark === prefersDark.matches) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, wantsDark ? "dark" : "light");
  applyTheme();
}

function show({ state, traces }) {
  $("main").hidden = false;
  $("#simulated").hidden = !state.simulated;
  if (!$("#offline").hidden) clearTraces(); // A restarted service starts a new packet clock.
  setOffline(false);
  showAlarm(state);
  showNewSenders(state);
  showSensors(state, traces);
  showTimeline(state, watchedSensors());
  showIncidents(state);
  if (state.simulated) startDemo();
  if (JSON.stringify(watchedSensors()) !== JSON.stringify(followed)) connect();
}

function setOffline(isOffline) {
  $("#offline").hidden = !isOffline;
  $("main").classList.toggle("stale", isOffline);
}

function connect() {
  stopFollowing();
  if (!hasToken()) return;
  $("#sign-in").hidden = true;
  $("#sign-out").hidden = isInHomeAssistant;
  followed = watchedSensors();
  // Browsers allow six connections to a host, which forgotten tabs would use up.
  if (!document.hidden) stopFollowing = follow(followed, show, () => setOffline(true));
}

function signOut() {
  stopFollowing();
  clearToken();
  for (const node of $$("main, #sign-out, #offline")) node.hidden = true;
  for (const dialog of $$("dialog")) dialog.close();
  $("#sign-in").hidden = false;
  $("#sign-in input").focus();
}

async function signIn(event) {
  event.preventDefault();
  const form = event.target;
  setToken(form.token.value);
  try {
    await get("api/state");
    form.reset();
    $(".error", form).textContent = "";
    connect();
  } catch (error) {
    clearToken();
    $(".error", form).textContent = error.status === 401 ? "That is not the token." : error.message;
  }
}

/** A link may carry the token after `#`, which browsers never send to a server. */
function start() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    setToken(token);
    history.replaceState(null, "", location.pathname);
  }
  if (hasToken()) connect();
  else signOut();
}

$("#theme").addEventListener("click", switchTheme);
$("#alerts button").addEventListener("click", sendTestAlert);
$("#sign-in").addEventListener("submit", signIn);
$("#sign-out").addEventListener("click", signOut);
for (const button of $$("dialog .close")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}
prefersDark.addEventListener("change", applyTheme);
document.addEventListener("visibilitychange", connect);
addEventListener("unauthorised", signOut);
addEventListener("hashchange", start);
applyTheme();
start();
