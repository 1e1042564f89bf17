// The time to leave, the time to disarm, and how long the alarm sounds.

import { card, html, muted, render, row } from "../dom.js";
import { capitalised, duration } from "../words.js";
import { askForm, button, group, more, numberField, numberIn, tick } from "./forms.js";

const MODES = ["away", "home", "night"];
const DELAYS = { exit_delay_s: "Time to leave", entry_delay_s: "Time to disarm" };

const delayFields = (values, prefix, attributes) =>
  html("div", { class: "pair" }, ...Object.entries(DELAYS).map(([key, label]) => numberField(`${label} (s)`, prefix + key, values[key], attributes)));

const delaysIn = (fields, prefix) => Object.fromEntries(Object.keys(DELAYS).map((key) => [key, numberIn(fields[prefix + key])]));

function askDelays(alarm) {
  const send = (fields) => [
    "PATCH",
    "api/setup/alarm",
    {
      ...delaysIn(fields, ""),
      ...Object.fromEntries(MODES.map((mode) => [mode, delaysIn(fields, mode)])),
      trigger_s: numberIn(fields.trigger),
      tamper_triggers: fields.tamper.checked,
    },
  ];
  askForm(
    { title: "Delays", send },
    delayFields(alarm, "", { required: "" }),
    numberField("The alarm sounds for (s)", "trigger", alarm.trigger_s, { required: "" }),
    muted("Then it arms again. With 0 it sounds until it is disarmed."),
    tick("A sensor that is lost while armed sets off the alarm", "tamper", alarm.tamper_triggers),
    more("Other delays for one mode", ...MODES.map((mode) => group(capitalised(mode), delayFields(alarm[mode], mode, { placeholder: "As above" })))),
  );
}

const inWords = ({ exit_delay_s, entry_delay_s }) =>
  [exit_delay_s !== null && `${duration(exit_delay_s)} to leave`, entry_delay_s !== null && `${duration(entry_delay_s)} to disarm`].filter(Boolean).join(", ");

function detail(alarm) {
  const own = MODES.filter((mode) => inWords(alarm[mode])).map((mode) => `${capitalised(mode)}: ${inWords(alarm[mode])}`);
  return [alarm.trigger_s ? `Sounds for ${duration(alarm.trigger_s)}` : "Sounds until disarmed", ...own].join(" · ");
}

const list = html("ul", { class: "list" });
export const node = card("delays", "Delays", list);

export function showSetup({ alarm }) {
  render(list, alarm, () => [row(inWords(alarm), detail(alarm), button("Edit…", () => askDelays(alarm)))]);
}
