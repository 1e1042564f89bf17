// The last hours: a lane for the alarm and one for every sensor.

import { get } from "../api.js";
import { html, muted, render, setText } from "../dom.js";
import { day, shownState, timeOfDay } from "../words.js";
import { Lane, SPAN_NAMES } from "./lane.js";

const PERIODS = new Map([[5, "5 min"], [60, "1 h"], [1440, "24 h"]]);
const TICK_MINUTES = [1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440];
const LABEL_EMS = 5.5;
const REFETCH_S = 300;
const RETRY_S = 2;
const DRAW_S = 1; // of the shortest period; longer ones move more slowly
const LEGEND = ["armed", "arming", "pending", "triggered", "confirmed", "motion", "quiet", "unavailable", "blind"];
const HINT = "Tap a lane for its times.";

let minutes;
let timeline;
let lanes = [];
let fetchAt = -Infinity;
let drawnAt = -Infinity;
let version;
let latestRequest;

const periodButtons = [...PERIODS].map(([length, text]) => html("button", { click: () => setPeriod(length) }, text));
const ticks = html("div", { class: "ticks muted", "aria-hidden": true });
const laneBox = html("div", { class: "lanes" });
const note = muted(HINT);
const legend = LEGEND.map((state) => html("li", { "data-state": state }, SPAN_NAMES[state] ?? "Armed"));
export const node = html(
  "section",
  { id: "timeline", class: "card stack" },
  html("div", { class: "row" }, html("h2", {}, "Timeline"), html("div", { class: "segments", role: "group", "aria-label": "Period" }, ...periodButtons)),
  html("ul", { class: "legend muted" }, ...legend),
  html("div", {}, ticks, laneBox),
  note,
);

export function expire() {
  fetchAt = -Infinity;
  timeline = latestRequest = undefined;
}

function setPeriod(length) {
  minutes = length;
  [...PERIODS.keys()].forEach((each, at) => (periodButtons[at].ariaPressed = each === length));
  expire();
}

/** Each minute is asked for its local time, so the ticks follow a change of the clocks. */
function drawTicks({ start_at, end_at }) {
  const room = ticks.clientWidth / parseFloat(getComputedStyle(ticks).fontSize) / LABEL_EMS;
  const step = TICK_MINUTES.find((each) => minutes / each <= room) ?? minutes;
  const margin = 0.5 / room;
  const labels = [];
  for (let at = Math.ceil(start_at / 60) * 60; at < end_at; at += 60) {
    const [date, share] = [new Date(at * 1000), (at - start_at) / (end_at - start_at)];
    const minuteOfDay = 60 * date.getHours() + date.getMinutes();
    const isCrowded = share - (labels.at(-1)?.share ?? -1) < 1.6 * margin;
    if (minuteOfDay % step || share < margin * 0.8 || share > 1 - margin * 0.8 || isCrowded) continue;
    labels.push({ share, text: minuteOfDay ? timeOfDay(at) : day(at) });
  }
  ticks.replaceChildren(...labels.map(({ text }) => html("span", {}, text)));
  labels.forEach(({ share }, at) => (ticks.children[at].style.left = `${100 * share}%`));
}

function draw(end_at) {
  drawnAt = end_at;
  const period = { start_at: end_at - 60 * minutes, end_at };
  const names = [...timeline.sensors.keys()];
  render(laneBox, names, () => {
    lanes = ["Alarm", ...names].map((name) => new Lane(name, () => lanes.forEach((lane) => lane.choose())));
    return lanes.map((lane) => lane.node);
  });
  [timeline.alarm, ...timeline.sensors.values()].forEach((spans, at) => lanes[at].draw(spans, period));
  drawTicks(period);
}

/** Carries a lane on to the present. Returns whether its state has changed. */
function extend(spans, { state, confirmed = false, by_name }, now_at) {
  const last = spans.at(-1);
  if (last) last.end_at = Math.max(last.end_at, now_at);
  if (last && shownState(last) === shownState({ state, confirmed })) return false;
  spans.push({ state, confirmed, by_name, start_at: now_at, end_at: now_at });
  return true;
}

async function fetchTimeline(now_at) {
  fetchAt = now_at + REFETCH_S;
  const request = (latestRequest = get(`api/timeline?hours=${minutes / 60}`));
  try {
    const { alarm, sensors, start_at, end_at } = await request;
    if (request !== latestRequest) return;
    // While the service was not running, no sensor saw anything.
    const outages = alarm.filter((span) => span.state === "blind");
    const prepared = (spans) =>
      spans.map((span) => ({ ...span, wasCut: span.start_at <= start_at })).sort((a, b) => a.start_at - b.start_at);
    const lines = Object.entries(sensors).map(([name, spans]) => [name, prepared([...spans, ...outages])]);
    timeline = { alarm: prepared(alarm), sensors: new Map(lines), end_at };
    setText(note, HINT);
    draw(end_at);
  } catch (error) {
    fetchAt = now_at + RETRY_S;
    setText(note, `Not up to date: ${error.message}`);
  }
}

export function show(state) {
  if (!minutes) setPeriod(state.simulated ? 5 : 1440);
  const current = JSON.stringify([Object.keys(state.sensors), state.outage]);
  if (current !== version) expire();
  version = current;
  if (state.now_at >= fetchAt) fetchTimeline(state.now_at);
  if (!timeline || state.now_at < timeline.end_at) return;
  let hasChanged = extend(timeline.alarm, { state: state.alarm, by_name: state.changed_by_name }, state.now_at);
  for (const [name, spans] of timeline.sensors) hasChanged = extend(spans, state.sensors[name], state.now_at) || hasChanged;
  if (hasChanged || state.now_at - drawnAt >= DRAW_S * Math.sqrt(minutes / 5)) draw(state.now_at);
}

new ResizeObserver(() => timeline && ticks.clientWidth && draw(drawnAt)).observe(ticks);
