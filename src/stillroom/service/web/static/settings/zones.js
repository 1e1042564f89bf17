// Zones: which sensors are armed in which modes, and where somebody sleeps.

import { card, html, muted, render, row } from "../dom.js";
import { listing } from "../words.js";
import { askForm, askToRemove, button, choice, group, more, numberField, numberIn, tick, ticked } from "./forms.js";
import { nameField } from "./new-sensor.js";

const MODES = { away: "Away", home: "Home", night: "Night" };
const SLEEPERS = { "": "Choose…", yes: "Yes, at times", no: "No, nobody" };
const NEW_ZONE = { name: "", sensors: [], modes: Object.keys(MODES), agree: 1, agree_within_s: 10, instant: false };

let sensors = [];

const pathOf = (zone) => `api/setup/zones?${new URLSearchParams({ zone: zone.name })}`;
const membersOf = (zone) => sensors.filter(({ name, accepted_on }) => zone.sensors.includes(accepted_on ?? name)).map(({ name }) => name);

function askZone(zone) {
  const isNew = zone === NEW_ZONE;
  const before = membersOf(zone);
  const members = group("Sensors", ...sensors.map(({ name }) => tick(name, "member", before.includes(name), name)));
  const modes = group("Armed when", ...Object.entries(MODES).map(([mode, text]) => tick(text, "mode", zone.modes.includes(mode), mode)));

  function send(fields) {
    const chosen = ticked(members);
    if (!chosen.length) throw new Error("choose at least one sensor");
    const body = {
      name: fields.title.value,
      sensors: JSON.stringify(chosen) === JSON.stringify(before) ? zone.sensors : chosen,
      modes: ticked(modes),
      nobody_sleeps: fields.sleepers.value === "no",
      instant: fields.instant.checked,
      agree: numberIn(fields.agree),
      agree_within_s: numberIn(fields.within),
    };
    return isNew ? ["POST", "api/setup/zones", body] : ["PATCH", pathOf(zone), body];
  }

  askForm(
    { title: isNew ? "Add a zone" : `Edit ${zone.name}`, verb: isNew ? "Add" : "Save", send },
    nameField(zone.name),
    members,
    modes,
    choice("Does anyone sleep here?", "sleepers", SLEEPERS, isNew ? "" : zone.nobody_sleeps ? "no" : "yes"),
    muted("Where nobody sleeps, sensors stay as keen at home and at night as when you are away. Elsewhere they let a sleeper turn over."),
    more(
      "Entry delay and agreement",
      tick("Alarm at once, with no entry delay", "instant", zone.instant),
      numberField("Sensors that must agree", "agree", zone.agree, { min: 1, step: 1 }),
      numberField("Within (seconds)", "within", zone.agree_within_s),
    ),
  );
}

function detail(zone) {
  const modes = zone.modes.length ? `armed: ${zone.modes.join(", ")}` : "never armed";
  const notes = [zone.nobody_sleeps ? "nobody sleeps here" : "someone may sleep here", zone.instant && "no entry delay", zone.agree > 1 && `${zone.agree} must agree`];
  return [listing(membersOf(zone)), modes, ...notes].filter(Boolean).join(" · ");
}

const entry = (zone) =>
  row(
    zone.name,
    detail(zone),
    button("Edit…", () => askZone(zone)),
    button("Remove…", () => askToRemove(`Remove the zone ${zone.name}?`, "Its sensors stay. Unless they are in another zone, they are then armed in every mode.", pathOf(zone))),
  );

const list = html("ul", { class: "list" });
const adding = html("div", { class: "row" }, muted("A sensor in no zone is armed in every mode."), button("Add a zone…", () => askZone(NEW_ZONE)));
export const node = card("zone-settings", "Zones", list, adding);
node.hidden = true;

export function showSetup(setup) {
  sensors = setup.sensors;
  node.hidden = !sensors.length;
  render(list, [setup.zones, sensors], () => setup.zones.map(entry));
}
