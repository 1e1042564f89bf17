// The alarm panel: whether the home is guarded, and the buttons that change that.

import { change, commandButton } from "../commands.js";
import { html, icon, render, setText } from "../dom.js";
import { ALARM_STATES, byName, countdown, listing, liveState, moment } from "../words.js";
import * as leaveOut from "./left-out.js";

export const ACTIONS = {
  disarm: { text: "Disarm", icon: "disarmed", failure: "Not disarmed" },
  arm_away: { text: "Away", icon: "away", failure: "Not armed away" },
  arm_home: { text: "Home", icon: "home", failure: "Not armed home" },
  arm_night: { text: "Night", icon: "night", failure: "Not armed night" },
};

export const currentAction = ({ mode }) => (mode ? `arm_${mode}` : "disarm");

export function alarmButton(action, attributes) {
  const { text, failure } = ACTIONS[action];
  const work = () => change(failure, "POST", "api/alarm", { action });
  return commandButton({ "data-action": action, ...attributes }, work, icon(ACTIONS[action].icon), text);
}

const badge = html("span", { class: "badge" });
const title = html("h2", { id: "alarm-state", "aria-live": "polite" });
const detail = html("p", { id: "alarm-detail" });
const facts = html("ul", { id: "alarm-facts" });
const inCharge = html("p", { class: "muted" });
const modes = html(
  "div",
  { class: "modes", role: "group", "aria-label": "Mode", "data-one-at-a-time": "" },
  ...Object.keys(ACTIONS).map((action) => alarmButton(action)),
);
export const node = html(
  "section",
  { id: "alarm", class: "card stack" },
  html("div", { class: "heading" }, badge, html("div", {}, title, detail)),
  facts,
  modes,
  inCharge,
  leaveOut.node,
);

let lastSeenAt;

/** Of a running countdown or alarm; otherwise undefined. */
export function urgentDetail({ alarm, remaining_s, changed_at, in_charge }) {
  if (in_charge && alarm === "arming") return `Leave now: ${in_charge} is arming`;
  if (in_charge && alarm === "pending") return `Disarm in ${in_charge}`;
  if (alarm === "arming") return `Leave now: armed in ${countdown(remaining_s)}`;
  if (alarm === "pending") return `Disarm within ${countdown(remaining_s)}`;
  if (alarm === "triggered") return `Since ${moment(changed_at)}`;
}

/** `[tone, text]` for how much the sensors cover. */
function cover({ sensors, zones, mode, unguarded, left_out }) {
  const all = Object.keys(sensors);
  const guarding = Object.entries(zones).filter(([name, zone]) => zone.modes.includes(mode) && !left_out.includes(name));
  const onDuty = mode ? new Set(guarding.flatMap(([, zone]) => zone.sensors)).size : all.length;
  const blind = mode ? unguarded : all.filter((name) => sensors[name].state === "unavailable");
  if (!onDuty) return ["danger", mode ? "Not guarded: no sensor is armed in this mode" : "There is no sensor yet"];
  if (blind.length === onDuty) return ["danger", `${mode ? "Not guarded: no" : "No"} sensor can see`];
  if (blind.length) return ["warning", `${mode ? "Partly guarded: no" : "No"} data from ${listing(blind)}`];
  if (onDuty < all.length) return ["quiet", `${onDuty} of ${all.length} sensors on guard in this mode`];
  return ["quiet", `${onDuty > 1 ? `All ${onDuty} sensors are` : "The sensor is"} ${mode ? "on guard" : "working"}`];
}

function movement({ sensors, still_inside }) {
  const names = (wanted) => Object.keys(sensors).filter((name) => liveState(sensors[name]) === wanted);
  const [people, moving, still] = [names("confirmed"), names("motion"), names("occupied")];
  const lines = [];
  if (still_inside.length) lines.push(["warning", `Someone still seems to be in ${listing(still_inside)}`]);
  if (people.length) lines.push(["confirmed", `Person at ${listing(people)}`]);
  if (moving.length) lines.push(["motion", `Motion at ${listing(moving)}`]);
  if (still.length && !still_inside.length) lines.push(["occupied", `No motion, but occupied: ${listing(still)}`]);
  if (!lines.length && names("quiet").length) {
    lines.push(["quiet", names("unavailable").length ? "No motion where sensors can see" : "No motion now"]);
  }
  return lines;
}

function draw(look, text, lines, current, isUrgent) {
  node.dataset.tone = look.tone;
  node.classList.toggle("urgent", isUrgent);
  render(badge, look.icon, () => [icon(look.icon)]);
  setText(title, look.title);
  setText(detail, text);
  render(facts, lines, () => lines.map(([tone, line]) => html("li", { "data-tone": tone }, line)));
  for (const button of modes.children) button.ariaPressed = button.dataset.action === current;
  modes.firstChild.classList.toggle("primary", isUrgent);
}

export function show(state) {
  lastSeenAt = state.now_at;
  const [urgent, covered, [news]] = [urgentDetail(state), cover(state), state.unacknowledged];
  let look = ALARM_STATES[state.alarm];
  let text = urgent ?? `Since ${moment(state.changed_at)}${byName(state.changed_by_name)}`;
  if (!urgent && news?.triggered) {
    look = { ...look, tone: "danger", icon: "warning" };
    text = `The alarm went off: ${moment(news.started_at)}`;
  } else if (!urgent && state.mode && covered[0] !== "quiet") {
    look = { ...look, tone: covered[0], icon: "warning" };
  } else if (!urgent && state.still_inside.length) {
    look = { ...look, tone: "warning", icon: "warning" };
  }
  const unheard = state.in_charge_unheard ? [["danger", `${state.in_charge} cannot be heard, so this may be out of date`]] : [];
  if (unheard.length) look = { ...look, tone: "danger", icon: "unknown" };
  for (const button of modes.children) button.disabled = state.in_charge !== null;
  setText(inCharge, state.in_charge ? `${state.in_charge} is in charge: arm and disarm there.` : "");
  leaveOut.show(state);
  const leftOut = state.left_out.length ? [["warning", `Left out until disarmed: ${listing(state.left_out)}`]] : [];
  draw(look, text, [...unheard, covered, ...leftOut, ...movement(state)], currentAction(state), Boolean(urgent));
}

export function showStale(isLost) {
  leaveOut.node.hidden = true;
  const text = lastSeenAt ? `Last heard from: ${moment(lastSeenAt)}` : "Not heard from yet";
  const lines = [["idle", "Whether the home is guarded is not known"]];
  const look = isLost ? { title: "No connection", tone: "danger" } : { title: "Connecting…", tone: "idle" };
  draw({ ...look, icon: "unknown" }, text, lines, null, false);
}
