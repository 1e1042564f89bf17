// The walk test: a meter for placing the boards, the spots to walk at, and how each is covered.

import { change, commandButton } from "../commands.js";
import { $, card, html, muted, render, row, setText } from "../dom.js";
import { capitalised, countdown, COVERS, listing, SENSOR_STATES, shownState } from "../words.js";
import * as seats from "./seats.js";

const USUAL_SPOTS = ["At the door", "In the middle", "At the window", "In the far corner"];
const MODES = { away: "Away", home: "Home and night" };
const WORST_FIRST = ["blind", "none", "weak", "good"];

let coverage = { walk: null, spots: [], seats: [] };

const room = html("select", { change: () => showCoverage(coverage) });
const meters = html("ul", { class: "list live" });
const verdict = html("p", { class: "notice", role: "status" });
const running = html("p", { class: "notice live", "data-tone": "armed" });
const spots = html("ul", { class: "list" });
const otherSpot = html("input", { maxlength: 64, autocomplete: "off", placeholder: "By the sofa" });

const start = (spot) => change("Not started", "POST", "api/coverage/walk", { zone: room.value, spot });
const clear = () => change("Not cleared", "DELETE", `api/coverage/walk?${new URLSearchParams({ zone: room.value })}`);

async function startOther() {
  if (!otherSpot.value.trim()) otherSpot.focus();
  else if (await start(otherSpot.value)) otherSpot.value = "";
}

const empty = muted("Add a sensor under Settings first.");
const controls = html(
  "div",
  { class: "stack" },
  html("label", {}, "Room", room),
  muted("Walk about, and move the boards until the bar fills. Then go to each spot, press Walk, and keep walking about there. One walk tries every mode."),
  meters,
  running,
  verdict,
  spots,
  html("div", { class: "row spot" }, html("label", {}, "Another spot", otherSpot), commandButton({}, startOther, "Walk there")),
  seats.node,
  html("div", { class: "row" }, muted("Moved a board? The room's results no longer hold."), commandButton({}, clear, "Clear them")),
);
export const node = card("walk-test", "Walk test", empty, controls);

function showMeter(item, sensor) {
  const { rate_hz, rssi_dbm } = sensor.link;
  const link = [`${Math.round(rate_hz)} packets/s`, rssi_dbm !== null && `${Math.round(rssi_dbm)} dBm`];
  const detail = sensor.reason ? [sensor.reason] : link.filter(Boolean);
  item.dataset.tone = shownState(sensor);
  setText($(".muted", item), [SENSOR_STATES[shownState(sensor)], ...detail].join(" · "));
  $("progress", item).value = sensor.level ?? 0;
}

export function show(state) {
  const [zones, chosen] = [Object.keys(state.zones), room.value];
  render(room, zones, () => zones.map((name) => html("option", { value: name, ...(name === chosen && { selected: "" }) }, name)));
  [empty.hidden, controls.hidden] = [zones.length > 0, !zones.length];
  const names = zones.length ? state.zones[room.value].sensors : [];
  render(meters, names, () => names.map((name) => row(name, "", html("progress", { "aria-label": `Motion at ${name}` }))));
  names.forEach((name, index) => showMeter(meters.children[index], state.sensors[name]));
}

function spotRow(name, result) {
  const button = commandButton({ "aria-label": `Walk: ${name}` }, () => start(name), "Walk");
  if (!result) return row(name, "Not tried yet", button);
  const said = Object.entries(MODES).map(([mode, title]) => {
    const { cover, delay_s } = result[mode];
    return `${title}: ${COVERS[cover].word}${delay_s === null ? "" : `, after ${delay_s} s`}.`;
  });
  const worst = WORST_FIRST.map((cover) => [result.away, result.home].find((one) => one.cover === cover)).find(Boolean);
  const item = row(name, [...said, worst.advice && `${capitalised(worst.advice)}.`].join(" "), button);
  item.dataset.tone = COVERS[worst.cover].tone;
  return item;
}

function showVerdict(results) {
  const weakIn = (mode) => results.filter((result) => result[mode].cover !== "good").map((result) => result.spot);
  const [away, home] = [weakIn("away"), weakIn("home").filter((spot) => !weakIn("away").includes(spot))];
  const faults = [away.length && `Weak cover: ${listing(away)}.`, home.length && `Weak only at home and at night: ${listing(home)}.`];
  verdict.dataset.tone = faults.some(Boolean) ? "warning" : "quiet";
  setText(verdict, results.length ? faults.filter(Boolean).join(" ") || "Every spot that you tried is covered." : "");
}

export function showCoverage(latest) {
  coverage = latest;
  const { walk } = coverage;
  setText(running, walk && !walk.keeps_still ? `Keep walking about. ${walk.zone}, ${walk.spot}: ${countdown(walk.remaining_s)} left.` : "");
  const results = coverage.spots.filter(({ zone }) => zone === room.value);
  const names = [...new Set([...USUAL_SPOTS, ...results.map(({ spot }) => spot)])];
  render(spots, [room.value, results], () => names.map((name) => spotRow(name, results.find(({ spot }) => spot === name))));
  showVerdict(results);
  seats.show(coverage, room.value);
}
