// Where alerts go, the test alert, and the outside watchdog.

import { change, commandButton } from "../commands.js";
import { card, html, muted, render, row } from "../dom.js";
import { duration } from "../words.js";
import { VERBATIM, askForm, askToRemove, button, field } from "./forms.js";

const NOBODY = "No phone is told of an alarm: add an address first.";
const DELIVERY_S = 120;

const notice = (tone, text) => html("p", { class: "notice", "data-tone": tone }, text);

function outcome({ recipient, delivered, cause }) {
  const name = recipient.replace(/^notify\.urls\[(\d+)\]/, "Address $1");
  return delivered ? notice("quiet", `${name}: delivered`) : notice("danger", `${name}: not delivered: ${cause}`);
}

const askUrl = (title, method, path, placeholder, advice) =>
  askForm(
    { title, send: ({ url }) => [method, path, { url: url.value }] },
    field("Address", "url", "", { required: "", inputmode: "url", placeholder, ...VERBATIM }),
    muted(`${advice} The address is a secret, so it is never shown again.`),
  );

const askAddress = () =>
  askUrl("Add an alert address", "POST", "api/setup/alerts", "ntfys://ntfy.sh/YOUR-TOPIC",
    "The quickest: install the ntfy app, subscribe to a topic that nobody could guess, and give ntfys://ntfy.sh/ followed by it. Any address of the apprise library works: Pushover, Telegram, e-mail and more.");

const askWatchdog = () =>
  askUrl("Outside watchdog", "PUT", "api/setup/heartbeat", "https://…",
    "Stillroom calls this address again and again. Use a service that tells you when the calls stop.");

const address = (kind, index) =>
  row(`Address ${index + 1}`, kind,
    button("Remove…", () => askToRemove(`Remove address ${index + 1} (${kind})?`, "It will be told of no more alarms.", `api/setup/alerts?number=${index + 1}`)));

const watchdog = (every_s) =>
  row("Outside watchdog", every_s ? `Called every ${duration(every_s)}` : "Can tell you when the power or the network is gone",
    every_s ? button("Remove…", () => askToRemove("Remove the watchdog?", "Its calls stop, which it may report.", "api/setup/heartbeat")) : button("Set…", askWatchdog));

async function send() {
  results.replaceChildren(muted("Sending…"));
  const done = await change("Not sent", "POST", "api/test-alert", {}, { patienceS: DELIVERY_S });
  results.replaceChildren(...(done?.answer.map(outcome) ?? []));
  if (done?.answer.length === 0) results.append(notice("warning", NOBODY));
}

const results = html("div", { class: "stack", role: "status" });
const test = html("div", { class: "row" }, muted("A test is as loud as a real alarm."), commandButton({}, send, "Send a test alert"));
const list = html("ul", { class: "list" });
export const node = card("alerts", "Alerts", list, test, results);

export function showSetup({ alert_kinds, heartbeat_every_s }) {
  render(list, [alert_kinds, heartbeat_every_s], () => [
    ...alert_kinds.map(address),
    row(alert_kinds.length ? "Another phone" : "Your phone", alert_kinds.length ? "" : "Not told of an alarm yet", button("Add an address…", askAddress)),
    watchdog(heartbeat_every_s),
  ]);
}
