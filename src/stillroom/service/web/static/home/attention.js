// What has happened since the owner last looked, and what needs mending.

import { change, commandButton } from "../commands.js";
import { card, html, render, row } from "../dom.js";
import { counted, duration, incidentDetail, incidentTitle, incidentTone, moment } from "../words.js";

const OUTAGE_NEWS_S = 3600;
const MAX_NEWS = 3;

const newsList = html("ul", { class: "list" });
const newsButtons = html("div", { class: "buttons" });
const problemList = html("ul", { class: "list" });
const news = card("news", "What happened", newsList, newsButtons);
const problems = card("problems", "Needs you", problemList);
const calm = html("p", { id: "calm", class: "card muted" }, "Nothing new has happened, and nothing needs you.");
export const node = html("div", { class: "stack live" }, news, problems, calm);

function toned(tone, item) {
  item.dataset.tone = tone;
  return item;
}

function newsItem(incident) {
  const link = html("a", { class: "button", href: `#incident/${incident.id}` }, incident.clips.length ? "Replay" : "Details");
  return toned(incidentTone(incident), row(incidentTitle(incident), incidentDetail(incident), link));
}

/** An outage while armed is an incident; this is for the others. */
function plainOutage({ outage, now_at, mode, changed_at }) {
  if (!outage || now_at - outage.ended_at > OUTAGE_NEWS_S) return null;
  return !mode && changed_at < outage.ended_at ? outage : null;
}

function showNews(state) {
  const incidents = state.unacknowledged;
  const outage = plainOutage(state);
  const isBreached = ["pending", "triggered"].includes(state.alarm);
  news.hidden = !incidents.length && !outage;
  render(newsList, [incidents, outage], () => [
    ...incidents.slice(0, MAX_NEWS).map(newsItem),
    incidents.length > MAX_NEWS &&
      row(`And ${incidents.length - MAX_NEWS} more`, "", html("a", { class: "button", href: "#history" }, "History")),
    outage && toned("warning", row(`Not running for ${duration(outage.blind_s)}`, `Until ${moment(outage.ended_at)}`)),
  ]);
  const ids = isBreached ? [] : incidents.map(({ id }) => id);
  const acknowledge = () => change("Not acknowledged", "POST", "api/incidents/acknowledge", { ids });
  render(newsButtons, ids, () => [
    ids.length && commandButton({}, acknowledge, ids.length > 1 ? `Acknowledge all ${ids.length}` : "Acknowledge"),
  ]);
}

function showProblems(state) {
  const senders = state.new_senders.length;
  const isEmpty = !Object.keys(state.sensors).length;
  problems.hidden = !state.problems.length && !senders && !isEmpty;
  render(problemList, [state.problems, senders, isEmpty], () => [
    isEmpty && toned("warning", row("Add your first sensor", "Nothing is guarded until then", html("a", { class: "button", href: "#settings" }, "Set up"))),
    ...state.problems.map((text) => html("li", { "data-tone": "warning" }, html("div", {}, text))),
    senders &&
      toned("idle", row(counted(senders, "new sender"), "Not a sensor until you accept it", html("a", { class: "button", href: "#settings" }, "Review"))),
  ]);
}

export function show(state) {
  showNews(state);
  showProblems(state);
  const isBlind = Object.values(state.sensors).some((sensor) => sensor.state === "unavailable");
  calm.hidden = !news.hidden || !problems.hidden || isBlind || state.alarm === "pending" || state.still_inside.length > 0;
}
