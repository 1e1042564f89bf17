// A card with the live signal: for each sensor if there are few, or else for the chosen one.

import { Chart, rowsOf } from "../chart.js";
import { html, muted, render, setText } from "../dom.js";
import { SENSOR_STATES, breathing, capitalised, duration, liveState } from "../words.js";
import { Whereabouts } from "./whereabouts.js";

const WINDOW_S = 30;
const MAX_CARDS = 4;
const PRESENCE = { occupied: "Someone is here", clear: "Nobody seen", unavailable: "Cannot tell if someone is keeping still" };

export const node = html("div", { id: "sensors", class: "stack live" });

const cards = new Map();
let chosen;
let isRevealing = false;

export const traced = () => [...cards.keys()];

export function reveal(name) {
  chosen = name;
  isRevealing = true;
}

export function clearTraces() {
  for (const card of cards.values()) card.clear();
}

function linkSummary({ link, state }) {
  const parts = [];
  if (state === "unavailable" && link.silent_s > 3) parts.push(`Silent for ${duration(link.silent_s)}`);
  else if (link.packets) parts.push(`${Math.round(link.rate_hz)} packets/s`);
  if (link.rssi_dbm !== null) parts.push(`${Math.round(link.rssi_dbm)} dBm`.replace("-", "−"));
  if (link.skipped) parts.push(`${link.skipped.toLocaleString()} damaged`);
  return parts.join(" · ") || "No packets yet";
}

class SensorCard {
  #rows = [];
  #pill = html("span", { class: "pill" });
  #signal = html("div", { class: "chart" });
  #note = html("p", { class: "note" });
  #presence = html("p", { class: "presence" });
  #link = muted("");
  #whereabouts = new Whereabouts();
  chart = new Chart(this.#signal);

  constructor(name) {
    const header = html("div", { class: "row" }, html("h2", {}, name), this.#pill);
    const parts = [header, this.#note, this.#signal, this.#presence, this.#whereabouts.node, this.#link];
    this.node = html("article", { class: "sensor card stack" }, ...parts);
  }

  show(sensor, trace) {
    const isBlind = sensor.state === "unavailable";
    const seen = sensor.seen && !sensor.confirmed ? `Ignoring ${sensor.seen}` : "";
    this.node.dataset.tone = liveState(sensor);
    setText(this.#pill, SENSOR_STATES[liveState(sensor)]);
    setText(this.#note, isBlind ? capitalised(sensor.reason ?? "") : seen);
    setText(this.#presence, isBlind ? "" : [PRESENCE[sensor.presence], breathing(sensor)].filter(Boolean).join(", "));
    setText(this.#link, linkSummary(sensor));
    this.#signal.hidden = isBlind;
    this.#whereabouts.show(sensor);
    if (trace) this.#extend(trace);
  }

  clear() {
    this.#rows = [];
  }

  #extend(trace) {
    const origin = trace.time_s.at(-1);
    const kept = this.#rows.filter(({ time }) => time < trace.time_s[0] && time >= origin - WINDOW_S);
    this.#rows = [...kept, ...rowsOf(trace)];
    this.chart.draw({ rows: this.#rows, from: -WINDOW_S, to: 0, origin, threshold: trace.threshold });
  }
}

export function show({ sensors }, traces) {
  const all = Object.keys(sensors);
  if (!all.includes(chosen)) chosen = all.find((name) => sensors[name].state === "motion") ?? all[0];
  const names = all.length > MAX_CARDS ? [chosen] : all;
  for (const [name, card] of cards) {
    if (names.includes(name)) continue;
    card.chart.destroy();
    cards.delete(name);
  }
  for (const name of names) if (!cards.has(name)) cards.set(name, new SensorCard(name));
  render(node, names, () => names.map((name) => cards.get(name).node));

  const newRows = new Map(Object.entries(traces));
  for (const [name, card] of cards) card.show(sensors[name], newRows.get(name));
  if (isRevealing) cards.get(chosen)?.node.scrollIntoView({ block: "nearest" });
  isRevealing = false;
}
