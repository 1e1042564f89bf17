// Follows the service, and hands each update to the screen that is open.
//
// A screen is a module that exports:
//   node                  its element
//   show(state, traces)   called at each live update while it is open
//   tab                   optional: { title, icon } for the bar of screens
//   parent                optional: the name of the screen whose tab it is under
//   open(argument)        optional: called on arriving at #name or #name/argument
//   close()               optional: called on leaving
//   showStale(isLost)     optional: called when updates stop. Its `.live` parts hide by themselves
//   traced()              optional: the sensors whose chart rows it wants

import { follow } from "./api.js";
import { showBanner, showStaleBanner } from "./banner.js";
import * as test from "./cover/screen.js";
import { $, $$, html, icon } from "./dom.js";
import * as incident from "./history/incident.js";
import * as history from "./history/screen.js";
import * as status from "./home/screen.js";
import { noteMode } from "./pin.js";
import { startSession } from "./session.js";
import * as settings from "./settings/screen.js";
import * as teach from "./teach/screen.js";
import "./theme.js";
import { ALARM_STATES } from "./words.js";

const SCREENS = new Map(Object.entries({ status, history, incident, test, teach, settings }));

let isSignedIn = false;
let screen;
let latest; // the state, while it is live
let followed;
let stopFollowing = () => {};

const traced = () => screen.traced?.() ?? [];

function show({ state, traces }) {
  latest = state;
  document.body.dataset.link = "live";
  const hasAlarmed = state.alarm !== "triggered" && state.unacknowledged[0]?.triggered;
  document.title = `${hasAlarmed ? "Alarm went off · " : ""}${ALARM_STATES[state.alarm].title} · Stillroom`;
  $("#simulated").hidden = !state.simulated;
  noteMode(state);
  showBanner(state);
  screen.show(state, traces);
  if (JSON.stringify(traced()) !== followed) connect();
}

function showStale(link) {
  latest = undefined;
  document.body.dataset.link = link;
  document.title = link === "lost" ? "No connection · Stillroom" : "Stillroom";
  showStaleBanner(link === "lost");
  for (const each of SCREENS.values()) each.showStale?.(link === "lost");
}

function connect() {
  stopFollowing();
  // Browsers allow six connections to a host, which forgotten tabs would use up.
  if (!isSignedIn || document.hidden) return;
  followed = JSON.stringify(traced());
  stopFollowing = follow(traced(), show, () => showStale("lost"));
}

function reconnect() {
  showStale("connecting");
  connect();
}

function openScreen() {
  screen?.close?.();
  if (!isSignedIn) return;
  const [asked, argument] = location.hash.slice(1).split("/");
  const name = SCREENS.has(asked) ? asked : "status";
  screen = SCREENS.get(name);
  for (const link of $$("nav a")) link.ariaCurrent = link.hash === `#${screen.parent ?? name}` ? "page" : null;
  $("#screen").replaceChildren(screen.node);
  scrollTo(0, 0);
  screen.open?.(argument);
  if (latest) show({ state: latest, traces: {} });
}

for (const [name, { tab }] of SCREENS) {
  if (tab) $("nav").append(html("a", { href: `#${name}` }, icon(tab.icon), tab.title));
}
startSession((signedIn) => {
  isSignedIn = signedIn;
  latest = undefined;
  for (const node of $$("#screen, #dock")) node.hidden = !signedIn;
  for (const dialog of $$("dialog")) dialog.close();
  openScreen();
  reconnect();
});
addEventListener("hashchange", openScreen);
addEventListener("offline", reconnect);
document.addEventListener("visibilitychange", reconnect);
