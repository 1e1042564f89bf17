// The alarm panel and the list of problems.

import { $, $$, duration, html, moment, render, setText } from "./dom.js";
import { change } from "./pin.js";

export const ALARM_STATES = {
  disarmed: { title: "Disarmed", icon: "disarmed", tone: "idle" },
  arming: { title: "Arming", icon: "waiting", tone: "warning" },
  armed_away: { title: "Armed away", icon: "away", tone: "armed" },
  armed_home: { title: "Armed home", icon: "home", tone: "armed" },
  armed_night: { title: "Armed night", icon: "night", tone: "armed" },
  pending: { title: "Someone is inside", icon: "waiting", tone: "warning" },
  triggered: { title: "Alarm triggered", icon: "triggered", tone: "danger" },
};
const OUTAGE_NEWS_S = 3600;

function detail(state) {
  const left = duration(state.remaining_s ?? 0);
  if (state.alarm === "arming") return `Leave now: armed in ${left}`;
  if (state.alarm === "pending") return `Disarm within ${left}`;
  const sensors = Object.values(state.sensors);
  const count = (wanted) => sensors.filter((sensor) => sensor.state === wanted).length;
  const tally = (wanted) => `${count(wanted)} of ${sensors.length}`;
  const parts = [`Since ${moment(state.changed_at)}`];
  if (count("motion")) parts.push(sensors.length > 1 ? `motion at ${tally("motion")}` : "motion");
  if (count("unavailable")) parts.push(`no data from ${tally("unavailable")} sensors`);
  if (count("quiet") === sensors.length) parts.push("no motion now");
  return parts.join(" · ");
}

export function showAlarm(state) {
  const { title, icon, tone } = ALARM_STATES[state.alarm];
  document.title = `${title} · Stillroom`;
  $("#alarm").dataset.tone = tone;
  $("#alarm .badge use").setAttribute("href", `#icon-${icon}`);
  setText($("#alarm-state"), title);
  setText($("#alarm-detail"), detail(state));
  const current = state.alarm === "disarmed" ? "disarm" : `arm_${state.mode}`;
  for (const button of $$("#alarm button")) {
    button.setAttribute("aria-pressed", button.dataset.action === current);
  }

  $("#unguarded").hidden = !state.unguarded.length;
  setText($("#unguarded"), `Not guarded: ${state.unguarded.join(", ")}`);

  const problems = [...state.problems];
  const { outage } = state;
  if (outage && state.now_at - outage.ended_at < OUTAGE_NEWS_S) {
    problems.push(`Not running for ${duration(outage.blind_s)}, until ${moment(outage.ended_at)}`);
  }
  render($("#problems"), problems, () =>
    problems.map((text) => html("p", { class: "notice", "data-tone": "warning" }, text)),
  );
}

for (const button of $$("#alarm button")) {
  button.addEventListener("click", () => change("POST", "api/alarm", { action: button.dataset.action }));
}
