// The buttons that steer the simulated home of `stillroom demo`.

import { get, request } from "./api.js";
import { $, html, toast } from "./dom.js";
import { setPeriod } from "./timeline.js";

let hasAsked = false;

function button({ action, title }) {
  const click = () => request("POST", "api/demo", { action }).catch(toast);
  return html("button", { click }, title);
}

export async function startDemo() {
  if (hasAsked) return;
  hasAsked = true;
  // A replay of simulated captures is marked too, but has nothing to steer.
  const actions = await get("api/demo").catch(() => []);
  if (!actions.length) return;
  $("#demo .buttons").replaceChildren(...actions.map(button));
  $("#demo").hidden = false;
  setPeriod(5);
}
