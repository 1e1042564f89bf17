// The quiet test: false alarms per hour, counted while the alarm goes on as usual.

import { change, commandButton } from "../commands.js";
import { card, html, muted, render, row, setText } from "../dom.js";
import { countdown, counted, duration, moment } from "../words.js";

const start = (mode) => () => change("Not started", "POST", "api/coverage/quiet", { mode });
const stop = () => change("Not stopped", "DELETE", "api/coverage/quiet");

const starters = html(
  "div",
  { class: "buttons", "data-one-at-a-time": "" },
  commandButton({}, start("away"), "Start, with nobody home"),
  commandButton({}, start("home"), "Start, for a night in bed"),
);
const stopper = html("div", { class: "buttons", hidden: "" }, commandButton({ class: "primary" }, stop, "Stop the test"));
const progress = html("p");
const sensors = html("ul", { class: "list" });
export const node = card(
  "quiet-test",
  "Quiet test",
  muted("Counts the false alarms that each sensor would raise. Leave it for hours. The first and the last minute do not count, so you can leave and come back."),
  progress,
  sensors,
  starters,
  stopper,
);

const rate = (perHour) => perHour.toLocaleString([], { maximumSignificantDigits: 2 });

function sensorRow([name, found]) {
  const figures = found.per_hour === null ? ["No time in which it could see yet."] : [
    `${counted(found.false_alarms, "false alarm")} in ${duration(found.judged_s)}:`,
    `${rate(found.per_hour)} an hour, and very likely under ${rate(found.at_most_per_hour)}.`,
    `${counted(found.motion_events, "motion event")}.`,
  ];
  const item = row(name, [...figures, ...found.seen.map((seen) => `Noted: ${seen}`)].join(" "));
  item.dataset.tone = found.per_hour === null ? "idle" : found.false_alarms ? "danger" : "quiet";
  return item;
}

function describe(quiet) {
  if (!quiet) return "";
  if (quiet.is_running && quiet.starts_in_s) return `It starts in ${countdown(quiet.starts_in_s)}.`;
  const mode = quiet.mode === "away" ? "as when away" : "as at night";
  return `${quiet.is_running ? "Running since" : "Last run from"} ${moment(quiet.started_at)}, ${mode}.`;
}

export function showCoverage({ quiet }) {
  starters.hidden = Boolean(quiet?.is_running);
  stopper.hidden = !starters.hidden;
  setText(progress, describe(quiet));
  render(sensors, quiet?.sensors ?? {}, () => Object.entries(quiet?.sensors ?? {}).map(sensorRow));
}
