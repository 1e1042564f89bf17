// The last hours: one lane for the alarm and one for each watched sensor.

import { ALARM_STATES } from "./alarm.js";
import { get } from "./api.js";
import { $, $$, duration, html, moment, timeOfDay } from "./dom.js";
import { SENSOR_STATES, shownState } from "./sensors.js";

const REFRESH_S = { 5: 1.5, 60: 10, 1440: 60 };
const TICK_S = { 5: 120, 60: 1200, 1440: 8 * 3600 };

let minutes = 1440;
let fetched = { key: null, at: -Infinity };

export function setPeriod(newMinutes) {
  minutes = newMinutes;
  for (const button of $$("#timeline button")) {
    button.setAttribute("aria-pressed", Number(button.dataset.minutes) === minutes);
  }
}

function draw(timeline, sensors) {
  const percent = (seconds) => `${(100 * seconds) / (timeline.end_at - timeline.start_at)}%`;

  function bar(span) {
    const [state, { start_at, end_at }] = [shownState(span), span];
    const name = ALARM_STATES[state]?.title ?? SENSOR_STATES[state] ?? "Not running";
    const title = `${name}: ${moment(start_at)}, for ${duration(end_at - start_at)}`;
    const node = html("i", { "data-state": state, title });
    const from = Math.max(start_at, timeline.start_at);
    node.style.right = percent(timeline.end_at - end_at);
    node.style.width = percent(end_at - from);
    return node;
  }

  const lane = (name, spans = []) => [
    html("span", { title: name }, name),
    html("div", { class: "lane" }, ...spans.map(bar)),
  ];

  const ticks = html("div", { class: "ticks muted" });
  const step = TICK_S[minutes];
  const zone = new Date().getTimezoneOffset() * 60;
  const first = Math.ceil((timeline.start_at - zone) / step) * step + zone;
  for (let at = first; at < timeline.end_at; at += step) {
    const tick = ticks.appendChild(html("span", {}, timeOfDay(at)));
    tick.style.left = percent(at - timeline.start_at);
    tick.style.translate = `-${tick.style.left}`;
  }

  const spans = new Map(Object.entries(timeline.sensors));
  $("#timeline .lanes").replaceChildren(
    ...lane("Alarm", timeline.alarm),
    ...sensors.flatMap((name) => lane(name, spans.get(name))),
    ticks,
  );
}

export function showTimeline(state, sensors) {
  const key = JSON.stringify([minutes, state.alarm, sensors]);
  const now = performance.now() / 1000;
  if (key === fetched.key && now - fetched.at < REFRESH_S[minutes]) return;
  fetched = { key, at: now };
  get(`api/timeline?hours=${minutes / 60}`).then((timeline) => draw(timeline, sensors), console.warn);
}

for (const button of $$("#timeline button")) {
  button.addEventListener("click", () => setPeriod(Number(button.dataset.minutes)));
}
setPeriod(minutes);
