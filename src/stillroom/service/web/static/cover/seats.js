// The walk test's seats and beds: is someone who keeps still there seen?

import { change, commandButton } from "../commands.js";
import { html, muted, render, row, setText } from "../dom.js";
import { capitalised, countdown, COVERS } from "../words.js";

let room;

const running = html("p", { class: "notice live", "data-tone": "armed" });
const results = html("ul", { class: "list", "aria-live": "polite" });
const newSpot = html("input", { maxlength: 64, autocomplete: "off", placeholder: "Sofa" });

const start = (spot) => change("Not started", "POST", "api/coverage/walk", { zone: room, spot, keeps_still: true });

async function startNew() {
  if (!newSpot.value.trim()) newSpot.focus();
  else if (await start(newSpot.value)) newSpot.value = "";
}

export const node = html(
  "div",
  { id: "seats", class: "stack" },
  html("h3", {}, "Seats and beds"),
  muted("Is someone who reads or sleeps here seen? Be alone in the room, sit or lie down, name the spot, and keep still for about a minute."),
  running,
  results,
  html("div", { class: "row spot" }, html("label", {}, "Seat or bed", newSpot), commandButton({}, startNew, "Keep still there")),
);

function resultRow({ spot, cover, advice }) {
  const button = commandButton({ "aria-label": `Try again: ${spot}` }, () => start(spot), "Try again");
  const said = [COVERS[cover].word, cover === "good" && "your breathing was seen", advice].filter(Boolean);
  const item = row(spot, said.map((text) => `${capitalised(text)}.`).join(" "), button);
  item.dataset.tone = COVERS[cover].tone;
  return item;
}

export function show({ walk, seats }, chosenRoom) {
  room = chosenRoom;
  setText(running, walk?.keeps_still ? `Keep still, and breathe as usual. ${walk.zone}, ${walk.spot}: ${countdown(walk.remaining_s)} left.` : "");
  const own = seats.filter(({ zone }) => zone === room);
  render(results, own, () => own.map(resultRow));
}
