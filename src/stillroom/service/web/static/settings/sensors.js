// Each sensor's settings. Nothing changes until a dialog's button is pressed.

import { about } from "../api.js";
import { ask, change } from "../commands.js";
import { card, html, muted, render, row } from "../dom.js";

const list = html("ul", { class: "list" });
export const node = card("sensor-settings", "Sensors", list);
node.classList.add("live");

function askSensitivity({ name, sensitivity }) {
  const output = html("output", {}, sensitivity);
  const slider = html("input", {
    type: "range", min: 0, max: 10, step: 0.5, value: sensitivity, "aria-label": "Sensitivity",
    input: () => (output.value = slider.value),
  });
  const work = () => change("Not saved", "PUT", "api/sensitivity", { sensor: name, sensitivity: slider.valueAsNumber });
  ask(
    { title: `Sensitivity of ${name}`, verb: "Save", work },
    html("div", { class: "slider" }, slider, output),
    muted("0 sees strong motion only. 10 sees the faintest, and raises more false alarms."),
  );
}

function askToForget({ name }) {
  const work = () => change("Not forgotten", "DELETE", `api/sensors?${about(name)}`);
  ask(
    { title: `Forget the board of ${name}?`, verb: "Forget", work },
    muted("Its settings and what it has learnt go too. If it is heard again, it is listed as a new sender."),
  );
}

const entry = (sensor) =>
  row(
    sensor.name,
    [`Sensitivity ${sensor.sensitivity}`, sensor.sender].filter(Boolean).join(" · "),
    html("button", { click: () => askSensitivity(sensor) }, "Sensitivity…"),
    sensor.removable && html("button", { click: () => askToForget(sensor) }, "Forget…"),
  );

export function show(state) {
  const sensors = Object.entries(state.sensors).map(([name, { sensitivity, removable, link }]) => ({
    name, sensitivity, removable, sender: link.sender,
  }));
  render(list, sensors, () => sensors.map(entry));
}
