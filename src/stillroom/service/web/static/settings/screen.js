// Settings. A section is a module that exports `node`, with `show(state)` if it follows the state,
// and `showSetup(setup)` if it follows what is saved in the config.

import { html, setText } from "../dom.js";
import * as alerts from "./alerts.js";
import * as backup from "./backup.js";
import * as broker from "./broker.js";
import * as browser from "./browser.js";
import * as delays from "./delays.js";
import * as follow from "./follow.js";
import * as newSensor from "./new-sensor.js";
import * as pins from "./pins.js";
import * as senders from "./senders.js";
import * as sensors from "./sensors.js";
import { followSetup } from "./setup.js";
import * as sources from "./sources.js";
import * as zones from "./zones.js";

const SECTIONS = [senders, sensors, newSensor, zones, alerts, delays, pins, broker, follow, backup, sources, browser];

const readOnly = html("p", { class: "notice", "data-tone": "warning" });

export const tab = { title: "Settings", icon: "settings" };
export const node = html("div", { class: "stack narrow" }, readOnly, ...SECTIONS.map((section) => section.node));

function showSetup(setup) {
  setText(readOnly, setup.read_only ? `Fixed: ${setup.read_only}.` : "");
  for (const section of SECTIONS) section.showSetup?.(setup);
}

export const open = () => followSetup(showSetup);
export const close = () => followSetup();

export function show(state) {
  for (const section of SECTIONS) section.show?.(state);
}
