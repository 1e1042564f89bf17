// The test alert, and how it fared with each recipient.

import { change, commandButton } from "../commands.js";
import { card, html, muted } from "../dom.js";

const NOBODY = "No phone is told of an alarm: the config lists no addresses under [notify].";
const DELIVERY_S = 120;

const notice = (tone, text) => html("p", { class: "notice", "data-tone": tone }, text);

const outcome = ({ recipient, delivered, cause }) =>
  delivered ? notice("quiet", `${recipient}: delivered`) : notice("danger", `${recipient}: not delivered: ${cause}`);

async function send() {
  results.replaceChildren(muted("Sending…"));
  const done = await change("Not sent", "POST", "api/test-alert", {}, { patienceS: DELIVERY_S });
  results.replaceChildren(...(done?.answer.map(outcome) ?? []));
  if (done?.answer.length === 0) results.append(notice("warning", NOBODY));
}

const results = html("div", { class: "stack", role: "status" });
const test = html("div", { class: "row" }, muted("A test is as loud as a real alarm."), commandButton({}, send, "Send a test alert"));
export const node = card("alerts", "Alerts", test, results);
