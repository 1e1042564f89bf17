// The list of incidents, with the buttons that mark each as real or false.

import { get, request } from "./api.js";
import { $, capitalised, duration, html, moment, render, toast } from "./dom.js";
import { change } from "./pin.js";
import { openReplay } from "./replay.js";

const PAGE = 5;
const MAX_SHOWN = 499;

let limit = PAGE;
let revision;

function markButton(incident, mark, text) {
  const isSet = incident.mark === mark;
  const click = () =>
    request("PUT", `api/incidents/${incident.id}/mark`, { mark: isSet ? null : mark }).then(load).catch(toast);
  return html("button", { "aria-pressed": isSet, click }, text);
}

function learnButton(incident) {
  async function click({ target }) {
    target.disabled = true;
    const answers = (await change("POST", `api/incidents/${incident.id}/learn`)) ?? [];
    target.disabled = false;
    const refusals = answers.filter(({ learnt }) => !learnt);
    const lines = refusals.map(({ sensor, reason }) => `Not learnt by ${sensor}: ${reason}`);
    $(".refusal", target.closest("li")).textContent = lines.join(". ");
  }
  const canLearn = incident.mark === "false" && incident.clips.length > incident.learnt_by.length;
  return canLearn && html("button", { click }, "Learn to ignore");
}

function describe(incident) {
  const { started_at, ended_at } = incident;
  const parts = [moment(started_at), ended_at === null ? "ongoing" : duration(ended_at - started_at)];
  if (incident.kind === "intrusion" && !incident.triggered && ended_at) parts.push("disarmed in time");
  if (incident.learnt_by.length) parts.push(`learnt by ${incident.learnt_by.join(", ")}`);
  if (incident.simulated) parts.push("simulated");
  return parts.join(" · ");
}

function entry(incident) {
  const title = capitalised(incident.summary);
  const replay = () => openReplay(incident, title, describe(incident));
  const marks = [markButton(incident, "real", "Real"), markButton(incident, "false", "False")];
  return html(
    "li",
    { "data-tone": incident.triggered ? "danger" : "warning" },
    html("div", {}, html("strong", {}, title), html("p", { class: "muted" }, describe(incident)), html("p", { class: "refusal", role: "status" })),
    html(
      "div",
      { class: "buttons" },
      incident.clips.length > 0 && html("button", { click: replay }, "Replay"),
      learnButton(incident),
      incident.kind === "intrusion" && html("div", { class: "segments", role: "group" }, ...marks),
    ),
  );
}

async function load() {
  const incidents = await get(`api/incidents?limit=${limit + 1}`);
  const shown = incidents.slice(0, limit);
  render($("#incidents ul"), shown, () => shown.map(entry));
  $("#incidents .empty").hidden = shown.length > 0;
  $("#incidents .more").hidden = incidents.length <= limit || limit === MAX_SHOWN;
}

export function showIncidents(state) {
  const current = `${state.incidents_revision} ${state.outage?.ended_at}`;
  if (current === revision) return;
  revision = current;
  load().catch(() => (revision = undefined));
}

$("#incidents .more").addEventListener("click", () => {
  limit = Math.min(limit * 4, MAX_SHOWN);
  load().catch(toast);
});
