// A card for each watched sensor, and chips to choose among many.

import { about } from "./api.js";
import { Chart, rowsOf } from "./chart.js";
import { $, capitalised, duration, html, render, setText } from "./dom.js";
import { change } from "./pin.js";
import { showWhereabouts } from "./whereabouts.js";

const WINDOW_S = 30;
const MAX_CARDS = 6;
export const SENSOR_STATES = { quiet: "Quiet", motion: "Motion", confirmed: "Person", unavailable: "No data" };

/** Of a sensor, a zone or a span of the timeline. */
export const shownState = (view) => (view.confirmed ? "confirmed" : view.state);

const cards = new Map();
let watched = [];

export const watchedSensors = () => watched;

export function clearTraces() {
  for (const card of cards.values()) card.rows = [];
}

function linkSummary({ link, state }, source) {
  const parts = [];
  if (state === "unavailable" && link.silent_s > 3) parts.push(`Silent for ${duration(link.silent_s)}`);
  else if (link.packets) parts.push(`${Math.round(link.rate_hz)} packets/s`);
  if (link.rssi_dbm !== null) parts.push(`${Math.round(link.rssi_dbm)} dBm`.replace("-", "−"));
  if (source?.skipped) parts.push(`${source.skipped.toLocaleString()} damaged`);
  if (source?.dropped) parts.push(`${source.dropped.toLocaleString()} dropped`);
  return parts.join(" · ") || "No packets yet";
}

class Card {
  node = $("#sensor-card").content.firstElementChild.cloneNode(true);
  rows = [];
  #slider = $("input", this.node);
  #isAdjusting = false;

  constructor(name) {
    $("h2", this.node).textContent = name;
    this.chart = new Chart($(".chart", this.node));
    this.#slider.addEventListener("input", () => {
      this.#isAdjusting = true;
      $("output", this.node).value = this.#slider.value;
    });
    this.#slider.addEventListener("change", async () => {
      const sensitivity = this.#slider.valueAsNumber;
      await change("PUT", "api/sensitivity", { sensor: name, sensitivity });
      this.#isAdjusting = false;
    });
    this.#slider.addEventListener("blur", () => (this.#isAdjusting = false));
    $(".forget", this.node).addEventListener("click", () => {
      if (confirm(`Forget the board of ${name}, and its settings?`)) change("DELETE", `api/sensors?${about(name)}`);
    });
  }

  show(sensor, source, trace) {
    const { node } = this;
    const isBlind = sensor.state === "unavailable";
    node.dataset.state = $(".pill", node).dataset.state = shownState(sensor);
    setText($(".pill", node), SENSOR_STATES[shownState(sensor)]);
    setText($(".link", node), linkSummary(sensor, source));
    $(".link", node).title = [sensor.source, sensor.link.format, sensor.link.sender].join(" ");
    $(".reason", node).hidden = !isBlind;
    setText($(".reason", node), capitalised(sensor.reason ?? "no data"));
    $(".seen", node).hidden = !sensor.seen;
    setText($(".seen", node), `Ignoring ${sensor.seen}`);
    $(".forget", node).hidden = !sensor.removable;
    if (!this.#isAdjusting) this.#slider.value = $("output", node).value = sensor.sensitivity;
    showWhereabouts($(".whereabouts", node), sensor);
    if (trace) this.#extend(trace);
  }

  #extend(trace) {
    const origin = trace.time_s.at(-1);
    const kept = this.rows.filter(({ time }) => time < trace.time_s[0] && time >= origin - WINDOW_S);
    this.rows = [...kept, ...rowsOf(trace)];
    this.chart.draw({ rows: this.rows, from: -WINDOW_S, to: 0, origin, threshold: trace.threshold });
  }
}

function watch(name) {
  if (!watched.includes(name)) watched = [name, ...watched].slice(0, MAX_CARDS);
}

function showOverview(state) {
  const sensors = Object.entries(state.sensors).map(([name, sensor]) => [name, shownState(sensor)]);
  const zones = Object.entries(state.zones).filter(([name]) => !Object.hasOwn(state.sensors, name));
  const choices = sensors.length > MAX_CARDS ? sensors : [];
  $("#overview").hidden = !zones.length && !choices.length;
  render($("#zones"), zones, () =>
    zones.map(([name, zone]) => {
      const text = `${name}: ${SENSOR_STATES[shownState(zone)].toLowerCase()}${zone.armed ? ", armed" : ""}`;
      return html("span", { class: "pill", "data-state": shownState(zone), title: zone.sensors.join(", ") }, text);
    }),
  );
  const picker = $("#sensor-picker");
  render(picker, choices.map(([name]) => name), () =>
    choices.map(([name]) => html("button", { class: "pill", click: () => watch(name) }, name)),
  );
  choices.forEach(([name, sensorState], index) => {
    const chip = picker.children[index];
    chip.dataset.state = sensorState;
    chip.title = SENSOR_STATES[sensorState];
    chip.setAttribute("aria-pressed", watched.includes(name));
  });
}

export function showSensors(state, traces) {
  const present = watched.filter((name) => Object.hasOwn(state.sensors, name));
  watched = [...new Set([...present, ...Object.keys(state.sensors)])].slice(0, MAX_CARDS);
  for (const [name, card] of cards) {
    if (watched.includes(name)) continue;
    card.chart.destroy();
    cards.delete(name);
  }
  for (const name of watched) if (!cards.has(name)) cards.set(name, new Card(name));
  render($("#sensors"), watched, () => watched.map((name) => cards.get(name).node));

  const newRows = new Map(Object.entries(traces));
  for (const [name, card] of cards) {
    const sensor = state.sensors[name];
    card.show(sensor, state.sources[sensor.source], newRows.get(name));
  }
  showOverview(state);
}
