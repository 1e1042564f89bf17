// Every zone and every sensor, each with its state in words.

import { card, html, render, setText } from "../dom.js";
import { breathing, liveState, SENSOR_STATES } from "../words.js";
import { reveal, traced } from "./sensors.js";

const zoneList = html("ul", { id: "zones", class: "list" });
const tiles = html("div", { id: "tiles" });
export const node = card("rooms", "Rooms", zoneList, tiles);
node.classList.add("live");

function zoneLine([name, zone], sensors) {
  const blind = zone.sensors.filter((sensor) => sensors[sensor].state === "unavailable").length;
  const isPartlyBlind = blind > 0 && liveState(zone) === "quiet";
  const notes = [zone.armed ? "Armed" : "Not armed"];
  if (blind) notes.push(`no data from ${blind} of ${zone.sensors.length}`);
  notes.push(liveState(zone) === "quiet" && zone.presence === "clear" && "nobody seen", breathing(zone));
  const [tone, text] = isPartlyBlind ? ["warning", "Partly blind"] : [liveState(zone), SENSOR_STATES[liveState(zone)]];
  return { name, tone, text, notes: notes.filter(Boolean).join(" · ") };
}

const zoneItem = ({ name, tone, text, notes }) =>
  html(
    "li",
    { class: "row" },
    html("div", {}, html("strong", {}, name), html("p", { class: "muted" }, notes)),
    html("span", { class: "pill", "data-tone": tone }, text),
  );

const tile = (name) => html("button", { click: () => reveal(name) }, html("strong", {}, name), html("span"));

export function show({ zones, sensors }) {
  const isOneSensor = ([name, zone]) => zone.sensors.length === 1 && zone.sensors[0] === name;
  const lines = Object.entries(zones).filter((zone) => !isOneSensor(zone)).map((zone) => zoneLine(zone, sensors));
  const names = Object.keys(sensors);
  node.hidden = names.length < 2 && !lines.length;
  render(zoneList, lines, () => lines.map(zoneItem));
  render(tiles, names, () => names.map(tile));
  names.forEach((name, index) => {
    const [button, state] = [tiles.children[index], liveState(sensors[name])];
    button.dataset.tone = state;
    button.ariaCurrent = traced().length < names.length && traced().includes(name) ? "true" : null;
    setText(button.lastChild, SENSOR_STATES[state]);
  });
}
