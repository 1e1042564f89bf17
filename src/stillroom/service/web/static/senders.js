// Senders that are heard but are no sensors, until the owner says what they are.

import { $, html, render } from "./dom.js";
import { change } from "./pin.js";

const MAX_SHOWN = 12;

const button = (text, path, body) => html("button", { click: () => change("POST", path, body) }, text);

function entry({ source, sender, is_silent, may_replace }) {
  const detail = `Heard on the source of ${source}${is_silent ? ", silent now" : ""}`;
  return html(
    "li",
    {},
    html("div", {}, html("strong", {}, sender || "Unnamed"), html("p", { class: "muted" }, detail)),
    html(
      "div",
      { class: "buttons" },
      button("Accept", "api/senders/accept", { source, sender }),
      ...may_replace.map((sensor) => button(`Replaces ${sensor}`, "api/senders/replace", { sensor, sender })),
    ),
  );
}

export function showNewSenders(state) {
  const senders = state.new_senders.map(({ rate_hz, ...lasting }) => lasting);
  $("#new-senders").hidden = !senders.length;
  render($("#new-senders ul"), senders, () => senders.slice(0, MAX_SHOWN).map(entry));
  const counts = new Map();
  for (const { source } of senders) counts.set(source, (counts.get(source) ?? 0) + 1);
  const crowded = [...counts].filter(([, count]) => count > 1 || senders.length > MAX_SHOWN);
  render($("#new-senders > .buttons"), crowded, () =>
    crowded.map(([source, count]) => button(`Accept all ${count} of ${source}`, "api/senders/accept", { source })),
  );
}
