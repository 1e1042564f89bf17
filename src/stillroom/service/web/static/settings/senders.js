// Senders that are heard but are no sensors, until the owner says what they are.

import { ask, change, commandButton } from "../commands.js";
import { card, html, muted, render, row } from "../dom.js";
import { askForm, button } from "./forms.js";
import { nameField } from "./new-sensor.js";

const MAX_SHOWN = 12;

const list = html("ul", { class: "list" });
const together = html("div", { class: "buttons" });
const advice = muted("They guard nothing and raise nothing. Accept only your own boards.");
export const node = card("new-senders", "New senders", advice, list, together);
node.hidden = true;
node.classList.add("live");

const acceptButton = (text, body) => commandButton({}, () => change("Not accepted", "POST", "api/senders/accept", body), text);

function askWhich(sender, sensors) {
  const picker = html("select", {}, ...sensors.map((name) => html("option", {}, name)));
  const work = () => change("Not replaced", "POST", "api/senders/replace", { sensor: sensors[picker.selectedIndex], sender });
  ask(
    { title: "Replace a board", verb: "Replace", work },
    html("label", {}, `${sender || "The new sender"} is the new board of`, picker),
    muted("The sensor keeps its name, its zones and its sensitivity."),
  );
}

let entries = [];

function askName(source, sender) {
  const url = () => entries.find(({ name }) => name === source)?.source;
  const send = ({ title }) => ["POST", "api/sensors", { name: title.value, source: url(), sender }];
  askForm({ title: `Add ${sender} as a sensor`, verb: "Add", send }, nameField(""));
}

export const showSetup = ({ sensors }) => (entries = sensors);

const entry = ({ source, sender, is_silent, may_replace }) =>
  row(
    sender || "Unnamed",
    `Heard on the source of ${source}${is_silent ? ", silent now" : ""}`,
    sender && button("Name…", () => askName(source, sender)),
    acceptButton("Accept", { source, sender }),
    may_replace.length > 0 && html("button", { click: () => askWhich(sender, may_replace) }, "Replace a board…"),
  );

export function show(state) {
  const senders = state.new_senders.map(({ rate_hz, ...lasting }) => lasting);
  node.hidden = !senders.length;
  render(list, senders, () => [
    ...senders.slice(0, MAX_SHOWN).map(entry),
    senders.length > MAX_SHOWN && html("li", {}, `And ${senders.length - MAX_SHOWN} more`),
  ]);
  const counts = new Map();
  for (const { source } of senders) counts.set(source, (counts.get(source) ?? 0) + 1);
  const crowded = [...counts].filter(([, count]) => count > 1 || senders.length > MAX_SHOWN);
  render(together, crowded, () => crowded.map(([source, count]) => acceptButton(`Accept all ${count} of ${source}`, { source })));
}
