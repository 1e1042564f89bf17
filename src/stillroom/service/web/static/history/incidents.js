// The list of incidents. Each leads to its own screen.

import { get } from "../api.js";
import { card, html, muted, render, setText } from "../dom.js";
import { incidentDetail, incidentTitle, incidentTone } from "../words.js";

const PAGE = 5;
const MAX_SHOWN = 499;

let limit = PAGE;
let loaded;

const list = html("ul", { class: "list" });
const note = muted("");
const more = html("button", { hidden: "", click: () => (limit = Math.min(limit * 4, MAX_SHOWN)) }, "Show older");
export const node = card("incidents", "Incidents", list, note, more);

/** Changes whenever an incident does. The count starts again with the service. */
export const incidentsVersion = (state) => `${state.incidents_revision} ${state.outage?.ended_at}`;

const entry = (incident) =>
  html(
    "li",
    { "data-tone": incidentTone(incident) },
    html("a", { href: `#incident/${incident.id}` }, html("strong", {}, incidentTitle(incident)), muted(incidentDetail(incident))),
  );

export async function show(state) {
  const wanted = `${incidentsVersion(state)} ${limit}`;
  if (wanted === loaded) return;
  loaded = wanted;
  try {
    const incidents = await get(`api/incidents?limit=${limit + 1}`);
    if (loaded !== wanted) return;
    const shown = incidents.slice(0, limit);
    render(list, shown, () => shown.map(entry));
    setText(note, shown.length ? "" : "None so far.");
    more.hidden = incidents.length <= limit || limit === MAX_SHOWN;
  } catch (error) {
    setText(note, `Not up to date: ${error.message}`);
    setTimeout(() => (loaded = undefined), 2000);
  }
}
