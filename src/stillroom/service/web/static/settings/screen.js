// Settings. A section is a module that exports `node`, and `show(state)` if it follows the state.

import { html } from "../dom.js";
import * as alerts from "./alerts.js";
import * as browser from "./browser.js";
import * as senders from "./senders.js";
import * as sensors from "./sensors.js";
import * as sources from "./sources.js";

const SECTIONS = [senders, alerts, sensors, sources, browser];

export const tab = { title: "Settings", icon: "settings" };
export const node = html("div", { class: "stack narrow" }, ...SECTIONS.map((section) => section.node));

export function show(state) {
  for (const section of SECTIONS) section.show?.(state);
}
