// One incident: its replay, whether it was real, and teaching sensors to ignore a false one.

import { get } from "../api.js";
import { change, commandButton } from "../commands.js";
import { card, html, muted, setText } from "../dom.js";
import { capitalised, incidentDetail, incidentTitle } from "../words.js";
import { incidentsVersion } from "./incidents.js";
import * as replay from "./replay.js";

const LEARNING_S = 120;
const MARKS = new Map([["real", "Real"], ["false", "False"], [null, "Not sure"]]);

export const parent = "history";

let id;
let loaded;

// Each button sets its mark and none toggles, so that a second tap changes nothing.
const markButtons = [...MARKS].map(([mark, text]) =>
  commandButton({}, async () => {
    const done = await change("Not marked", "PUT", `api/incidents/${id}/mark`, { mark });
    if (done) draw(done.answer);
  }, text),
);

async function teach() {
  const asked = id;
  const done = await change("Not learnt", "POST", `api/incidents/${id}/learn`, {}, { patienceS: LEARNING_S });
  if (!done || asked !== id) return;
  const refused = done.answer.filter(({ learnt }) => !learnt);
  refusals.replaceChildren(
    ...refused.map(({ sensor, reason }) => html("p", { class: "notice", "data-tone": "warning" }, `Not learnt by ${sensor}: ${reason}`)),
  );
  refusals.scrollIntoView({ block: "nearest" });
}

const title = html("h2");
const detail = muted("");
const learnt = html("p");
const refusals = html("div", { class: "stack", role: "status" });
const learn = html(
  "div",
  { class: "row" },
  muted("If a fan or the like caused it, its sensors can learn to ignore that. They refuse if it could hide a person."),
  commandButton({}, teach, "Learn to ignore"),
);
const marks = html("div", { class: "segments", role: "group", "aria-label": "Mark", "data-one-at-a-time": "" }, ...markButtons);
const verdict = card("verdict", "Was it a person?", marks, learn, learnt, refusals);
export const node = html(
  "div",
  { id: "incident", class: "stack narrow" },
  html("section", { class: "card stack" }, html("div", {}, title, detail), replay.node),
  verdict,
);

function draw(incident) {
  if (String(incident.id) !== id) return;
  setText(title, incidentTitle(incident));
  setText(detail, incidentDetail(incident));
  verdict.hidden = incident.kind !== "intrusion";
  [...MARKS.keys()].forEach((mark, at) => (markButtons[at].ariaPressed = mark === incident.mark));
  learn.hidden = incident.mark !== "false" || incident.clips.length <= incident.learnt_by.length;
  setText(learnt, incident.learnt_by.length ? `Ignored from now on by ${incident.learnt_by.join(", ")}.` : "");
  replay.show(incident);
}

export function open(argument) {
  id = String(parseInt(argument) || 0);
  loaded = undefined;
  verdict.hidden = true;
  setText(title, "Incident");
  setText(detail, "");
  refusals.replaceChildren();
}

export function close() {
  id = undefined;
  replay.close();
}

export function show(state) {
  const wanted = incidentsVersion(state);
  if (wanted === loaded) return;
  loaded = wanted;
  get(`api/incidents/${id}`).then(
    (incident) => loaded === wanted && draw(incident),
    (error) => {
      setText(detail, capitalised(error.message));
      if (!error.status) loaded = undefined;
    },
  );
}
