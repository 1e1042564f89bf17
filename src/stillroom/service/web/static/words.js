// States, times and lengths in words.

export const ALARM_STATES = {
  disarmed: { title: "Disarmed", icon: "disarmed", tone: "idle" },
  arming: { title: "Arming", icon: "clock", tone: "warning" },
  armed_away: { title: "Armed away", icon: "away", tone: "armed" },
  armed_home: { title: "Armed home", icon: "home", tone: "armed" },
  armed_night: { title: "Armed night", icon: "night", tone: "armed" },
  pending: { title: "Someone is inside", icon: "clock", tone: "warning" },
  triggered: { title: "Alarm triggered", icon: "warning", tone: "danger" },
};
export const SENSOR_STATES = { quiet: "Quiet", motion: "Motion", confirmed: "Person", occupied: "Occupied", unavailable: "No data" };
export const COVERS = {
  good: { word: "covered", tone: "quiet" },
  weak: { word: "weak", tone: "warning" },
  none: { word: "not covered", tone: "danger" },
  blind: { word: "no data", tone: "danger" },
  moved: { word: "no answer", tone: "warning" },
};

/** Of a sensor, a zone or a span of the timeline. */
export const shownState = (view) => (view.confirmed ? "confirmed" : view.state);

/** The same for the present moment, at which a quiet room may have someone in it. */
export const liveState = (view) => (view.state === "quiet" && view.presence === "occupied" ? "occupied" : shownState(view));

export const breathing = ({ breaths_per_min }) => breaths_per_min && `breathing ${Math.round(breaths_per_min)} a minute (not a medical device)`;

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString()} ${count === 1 ? one : many}`;

export const listing = (names, most = 3) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");

export const timeOfDay = (at, timeStyle = "short") => new Date(at * 1000).toLocaleTimeString([], { timeStyle });

export const day = (at) => new Date(at * 1000).toLocaleDateString([], { day: "numeric", month: "short" });

export function moment(at, timeStyle) {
  const isToday = new Date(at * 1000).toDateString() === new Date().toDateString();
  return isToday ? timeOfDay(at, timeStyle) : `${day(at)}, ${timeOfDay(at, timeStyle)}`;
}

/** Rounds as `duration` in wording.py does, so that the page and an alert give one length. */
export function duration(seconds) {
  const whole = (value) => value.toLocaleString("en", { maximumFractionDigits: 0, roundingMode: "halfEven" });
  if (seconds < 120) return `${whole(seconds)} s`;
  return seconds < 7200 ? `${whole(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function countdown(seconds) {
  const left = Math.ceil(seconds);
  return left < 60 ? `${left} s` : `${Math.floor(left / 60)} min ${left % 60} s`;
}

const isEntry = (incident) => incident.kind === "intrusion" && !incident.triggered;

export const byName = (name) => (name ? `, by ${name}` : "");

export function incidentTitle(incident) {
  const kind = incident.triggered ? "Alarm: " : isEntry(incident) ? "Entry: " : "";
  return kind + incident.summary;
}

export function incidentDetail(incident) {
  const { started_at, ended_at } = incident;
  const parts = [moment(started_at)];
  if (ended_at === null) parts.push("ongoing");
  else if (isEntry(incident)) parts.push(incident.ignored ? "the panel did not react" : "disarmed in time");
  else if (incident.kind !== "outage") parts.push(`for ${duration(ended_at - started_at)}`);
  if (incident.disarmed_by) parts.push(`${isEntry(incident) ? "" : "disarmed "}by ${incident.disarmed_by}`);
  if (incident.mark) parts.push(`marked ${incident.mark}`);
  if (incident.simulated) parts.push("simulated");
  return parts.join(" · ");
}

export const incidentTone = (incident) => (incident.triggered ? "danger" : isEntry(incident) ? "idle" : "warning");
