// The saved settings, fetched while the screen is open, since the file can be edited by hand too.

import { get } from "../api.js";

const REFRESH_MS = 2000;

let onSetup;
let timer;
let latestAsked = 0;

export async function refreshSetup() {
  const asked = ++latestAsked;
  clearTimeout(timer);
  const setup = onSetup && !document.hidden && (await get("api/setup").catch(() => null));
  if (asked !== latestAsked || !onSetup) return;
  timer = setTimeout(refreshSetup, REFRESH_MS);
  if (setup) onSetup(setup);
}

/** With no listener, it stops. */
export function followSetup(listener) {
  onSetup = listener;
  refreshSetup();
}
