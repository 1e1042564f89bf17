// Playing an incident's clip. Time zero is the moment at which the incident began.

import { about, download, get } from "../api.js";
import { Chart, rowsOf } from "../chart.js";
import { commandButton, toast } from "../commands.js";
import { html, render, setText } from "../dom.js";
import { capitalised } from "../words.js";

const SPEED = 4;
const FRAME_MS = 50;
const GROWING_MS = 1000;

let chart;
let incident;
let view;
let player;
let loading; // the path whose answer is wanted
let reload;

const clip = () => incident.clips[picker.selectedIndex];
const clipPath = (what) => `api/incidents/${incident.id}/${what}?${about(clip().sensor)}`;
const save = () =>
  download(clipPath("clip"), `incident-${incident.id}.npz`).catch((error) => toast(`Not downloaded: ${error.message}`));

const picker = html("select", { "aria-label": "Sensor", change: () => (rewind(), load()) });
const signal = html("div", { class: "chart" });
const note = html("p", { class: "muted", role: "status" });
const slider = html("input", { type: "range", step: "any", "aria-label": "Position in the clip", input: () => (pause(), draw()) });
const playButton = html("button", { class: "primary", click: () => (player ? pause() : play()) }, "Play");
const saveButton = commandButton({}, save, "Download");
const controls = html("div", { class: "player" }, playButton, slider, saveButton);
export const node = html("div", { id: "replay", class: "stack", hidden: "" }, picker, signal, controls, note);

const isAtEnd = () => !view || slider.valueAsNumber >= view.to - 0.01;
const draw = () => chart.draw({ ...view, until: slider.valueAsNumber + FRAME_MS / 1000 });

function pause() {
  player = clearInterval(player);
  playButton.textContent = "Play";
}

function play() {
  if (isAtEnd()) slider.value = view.from;
  playButton.textContent = "Pause";
  player = setInterval(() => {
    slider.valueAsNumber += (SPEED * FRAME_MS) / 1000;
    draw();
    if (isAtEnd()) pause();
  }, FRAME_MS);
}

function rewind() {
  pause();
  clearTimeout(reload);
  view = loading = undefined;
  signal.hidden = controls.hidden = true;
}

function showRows(trace) {
  const origin = clip().onset_s;
  const to = Math.max(clip().duration_s, trace.time_s.at(-1) ?? 0) - origin;
  const value = isAtEnd() ? to : slider.value;
  view = { rows: rowsOf(trace), from: -origin, to, origin, threshold: trace.threshold };
  Object.assign(slider, { min: view.from, max: to, value });
  signal.hidden = controls.hidden = false;
  saveButton.disabled = trace.is_growing;
  setText(note, trace.is_growing ? "Still recording. It can be downloaded in a few seconds, when it is whole." : "");
  chart ??= new Chart(signal);
  draw();
}

async function load() {
  const path = (loading = clipPath("replay"));
  const outcome = await get(path).catch((error) => error);
  if (loading !== path) return;
  const hasFailed = outcome instanceof Error;
  if (hasFailed) setText(note, capitalised(outcome.message));
  else showRows(outcome);
  clearTimeout(reload);
  if (hasFailed ? !outcome.status : outcome.is_growing) reload = setTimeout(load, GROWING_MS);
}

export function show(latest) {
  incident = latest;
  const sensors = incident.clips.map(({ sensor }) => sensor);
  const chosen = loading ? picker.selectedIndex : 0;
  node.hidden = !sensors.length;
  picker.hidden = sensors.length < 2;
  render(picker, sensors, () => sensors.map((sensor) => html("option", {}, sensor)));
  if (!sensors.length) return rewind();
  picker.selectedIndex = chosen;
  if (loading !== clipPath("replay")) load();
}

export function close() {
  rewind();
  node.hidden = true;
}
