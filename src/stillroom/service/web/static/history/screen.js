// What happened: the incidents, and the timeline of every sensor.

import { html } from "../dom.js";
import * as incidents from "./incidents.js";
import * as timeline from "./timeline.js";

export const tab = { title: "History", icon: "clock" };
export const node = html("div", { class: "columns live" }, incidents.node, timeline.node);

export function show(state) {
  incidents.show(state);
  timeline.show(state);
}

// The timeline is carried on from live updates, so it is fetched again after any break in them.
export const open = timeline.expire;
export const showStale = timeline.expire;
