// Playing an incident's clip. Time zero is the moment at which the incident began.

import { about, download, get } from "./api.js";
import { Chart, rowsOf } from "./chart.js";
import { $, html, toast } from "./dom.js";

const SPEED = 4;
const FRAME_MS = 50;

const dialog = $("#replay");
const picker = $("select", dialog);
const slider = $("input", dialog);

let chart;
let incident;
let view;
let player;

const clipPath = (what) =>
  `api/incidents/${incident.id}/${what}?${about(incident.clips[picker.selectedIndex].sensor)}`;

const draw = () => chart.draw({ ...view, until: slider.valueAsNumber + FRAME_MS / 1000 });

function pause() {
  clearInterval(player);
  player = undefined;
  $(".play", dialog).textContent = "Play";
}

function play() {
  const isAtEnd = () => slider.valueAsNumber >= view.to - 0.01;
  if (isAtEnd()) slider.value = view.from;
  $(".play", dialog).textContent = "Pause";
  player = setInterval(() => {
    slider.valueAsNumber += (SPEED * FRAME_MS) / 1000;
    draw();
    if (isAtEnd()) pause();
  }, FRAME_MS);
}

async function loadClip() {
  pause();
  const clip = incident.clips[picker.selectedIndex];
  const trace = await get(clipPath("replay"));
  const [from, to] = [-clip.onset_s, clip.duration_s - clip.onset_s];
  view = { rows: rowsOf(trace), from, to, origin: clip.onset_s, threshold: trace.threshold };
  Object.assign(slider, { min: from, max: to, value: to });
  chart ??= new Chart($(".chart", dialog));
  draw();
}

export function openReplay(chosen, title, detail) {
  incident = chosen;
  $("h2", dialog).textContent = title;
  $("header p", dialog).textContent = detail;
  picker.replaceChildren(...incident.clips.map((clip) => html("option", {}, clip.sensor)));
  picker.hidden = incident.clips.length < 2;
  loadClip().then(() => dialog.showModal(), toast);
}

picker.addEventListener("change", () => loadClip().catch(toast));
slider.addEventListener("input", () => (pause(), draw()));
dialog.addEventListener("close", pause);
$(".play", dialog).addEventListener("click", () => (player ? pause() : play()));
$(".download", dialog).addEventListener("click", () =>
  download(clipPath("clip"), `incident-${incident.id}.npz`).catch(toast),
);
