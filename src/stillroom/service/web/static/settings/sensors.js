// Each sensor's settings. Nothing changes until a dialog's button is pressed.

import { about, get } from "../api.js";
import { ask, change } from "../commands.js";
import { card, html, muted, render, row, setText } from "../dom.js";
import { capitalised } from "../words.js";
import { VERBATIM, askForm, askToRemove, button, field } from "./forms.js";
import { nameField, signalOf } from "./new-sensor.js";

const MAX_CHECKED = 24;

const list = html("ul", { class: "list" });
export const node = card("sensor-settings", "Sensors", list);
node.classList.add("live");
node.hidden = true;

let entries = [];
let isChecking = false;
const findings = new Map(); // They change all the time, so they are kept out of `render`.

const pathOf = (name) => `api/setup/sensors?${about(name)}`;

function askEdit({ name }) {
  const saved = entries.find((entry) => entry.name === name);
  if (!saved) return;
  const send = ({ title, source, sender }) => ["PATCH", pathOf(name), { name: title.value, source: source.value, sender: sender.value.trim() || null }];
  askForm(
    { title: `Edit ${name}`, send },
    nameField(name),
    field("Source address", "source", saved.source, { required: "", ...VERBATIM }),
    field("Only this sender", "sender", saved.sender, { placeholder: "The first that is heard", ...VERBATIM }),
    muted("With a new name or another board, it keeps its settings, its zones, its history and its Home Assistant entities."),
  );
}

const askRemove = ({ name }) =>
  askToRemove(`Remove ${name}?`, "Its room is no longer guarded by it. A zone that is left with no sensor goes too.", pathOf(name));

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
    muted("What it has learnt goes too, with its places and actions. If it is heard again, it is listed as a new sender."),
  );
}

function entry(sensor) {
  const item = row(
    sensor.name,
    [`Sensitivity ${sensor.sensitivity}`, sensor.sender && `sender ${sensor.sender}`].filter(Boolean).join(" · "),
    button("Sensitivity…", () => askSensitivity(sensor)),
    button("Edit…", () => askEdit(sensor)),
    sensor.removable && button("Forget…", () => askToForget(sensor)),
    button("Remove…", () => askRemove(sensor)),
  );
  if (!findings.has(sensor.name)) findings.set(sensor.name, html("p", { class: "finding" }));
  item.firstChild.append(findings.get(sensor.name));
  return item;
}

function showCheckup(line, checkup) {
  const messages = checkup.findings.map(({ message }) => capitalised(message));
  line.dataset.tone = !checkup.usable ? "danger" : messages.length ? "warning" : "quiet";
  setText(line, [messages.join(". ") || "In good order", signalOf(checkup)].filter(Boolean).join(" · "));
}

export async function showSetup({ sensors }) {
  entries = sensors;
  if (isChecking) return;
  isChecking = true;
  for (const { name } of sensors.slice(0, MAX_CHECKED)) {
    const checkup = await get(`api/setup/checkup?${about(name)}`).catch(() => null);
    if (!findings.has(name)) continue;
    if (checkup) showCheckup(findings.get(name), checkup);
    else setText(findings.get(name), "");
  }
  isChecking = false;
}

export function show(state) {
  const sensors = Object.entries(state.sensors).map(([name, { sensitivity, removable, link }]) => ({
    name, sensitivity, removable, sender: link.sender,
  }));
  node.hidden = !sensors.length;
  render(list, sensors, () => sensors.map(entry));
}
