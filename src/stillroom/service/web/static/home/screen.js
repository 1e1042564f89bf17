// The first screen: is the home guarded, did anything happen, and what needs me?

import { html } from "../dom.js";
import * as alarm from "./alarm.js";
import * as attention from "./attention.js";
import * as demo from "./demo.js";
import * as rooms from "./rooms.js";
import * as sensors from "./sensors.js";

export const tab = { title: "Status", icon: "status" };
export const { traced } = sensors;

export const node = html(
  "div",
  { class: "columns" },
  html("div", { class: "stack" }, alarm.node, attention.node, demo.node, rooms.node),
  sensors.node,
);

export function show(state, traces) {
  for (const part of [alarm, attention, demo, sensors, rooms]) part.show(state, traces);
}

export function showStale(isLost) {
  alarm.showStale(isLost);
  sensors.clearTraces(); // A restarted service starts a new packet clock.
}
