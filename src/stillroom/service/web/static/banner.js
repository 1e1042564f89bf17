// What must not be missed, on every screen and however far it is scrolled.

import { withdraw } from "./commands.js";
import { $, $$, html, muted, setText } from "./dom.js";
import { ACTIONS, alarmButton, currentAction, node as panel, urgentDetail } from "./home/alarm.js";
import { ALARM_STATES, incidentDetail, incidentTitle } from "./words.js";

const title = html("strong", { role: "alert" });
const detail = muted("");
const disarm = alarmButton("disarm", { class: "primary" });
const view = html("a", { class: "button", href: "#status", click: () => scrollTo(0, 0) }, "View");
const node = html("div", { id: "banner", class: "notice row", hidden: "" }, html("div", {}, title, detail), disarm, view);

let alarm;

function fill(tone, heading, text, control) {
  node.hidden = false;
  node.dataset.tone = tone;
  setText(title, heading);
  setText(detail, text);
  for (const each of [disarm, view]) each.hidden = each !== control;
}

export function showBanner(state) {
  const urgent = urgentDetail(state);
  const [news] = state.unacknowledged;
  if (state.alarm !== "triggered") withdraw(ACTIONS[currentAction(state)].failure);
  // A dialog would cover Disarm. The PIN may be for disarming, so that one stays and tells the time left.
  if (urgent && alarm !== state.alarm) for (const dialog of $$("dialog:not(#pin)")) dialog.close();
  alarm = state.alarm;
  setText($("#pin .urgent"), urgent ? `${ALARM_STATES[alarm].title}. ${urgent}` : "");
  if (urgent) fill(ALARM_STATES[alarm].tone, ALARM_STATES[alarm].title, urgent, state.in_charge ? view : disarm);
  else if (news?.triggered) fill("danger", incidentTitle(news), incidentDetail(news), view);
  else node.hidden = true;
}

export function showStaleBanner(isLost) {
  if (isLost) fill("danger", "No connection", "Stillroom cannot be reached. Trying again…");
  else fill("idle", "Connecting…", "Whether the home is guarded is not known");
  setText($("#pin .urgent"), "");
}

// The alarm panel says the same, so one of the two is enough.
new IntersectionObserver((entries) => node.classList.toggle("repeats", entries.at(-1).intersectionRatio > 0.95), {
  threshold: [0, 0.95, 1],
  rootMargin: "-44px 0px -56px",
}).observe(panel);
$("nav").before(node);
