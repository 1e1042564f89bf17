// The PINs of the household, of family and of guests. Only their names are ever shown.

import { get } from "../api.js";
import { card, html, muted, render, row } from "../dom.js";
import { askForm, askToRemove, button, field } from "./forms.js";

const HOUSEHOLD = "Household";
const DIGITS = { type: "password", inputmode: "numeric", pattern: "[0-9]{4,16}", required: "", autocomplete: "new-password" };

const list = html("ul", { class: "list" });
const note = html("div");
export const node = card("pins", "PINs", list, html("div", { class: "row" }, note, button("Add a PIN…", () => askPin())));

let names = [];

/** Without a `name`, it is someone new. */
function askPin(name) {
  function send({ holder, pin, again }) {
    const whose = name ?? holder.value.trim();
    const isTaken = name === undefined && names.some((each) => each.toLowerCase() === whose.toLowerCase());
    if (isTaken) throw new Error(`${whose || "the household"} has a PIN already`);
    if (pin.value !== again.value) throw new Error("the two PINs differ");
    return ["PUT", "api/pins", { name: whose, pin: pin.value }];
  }
  askForm(
    { title: name === undefined ? "Add a PIN" : `New PIN for ${name || "the household"}`, send },
    name === undefined && field("Whose", "holder", "", { maxlength: 40, placeholder: HOUSEHOLD }),
    field("New PIN, 4 to 16 digits", "pin", "", DIGITS),
    field("The same again", "again", "", DIGITS),
  );
}

function item(name) {
  const consequence = names.length > 1 ? "It stops working at once." : "With no PIN, anyone who is signed in can disarm, and Home Assistant cannot.";
  const remove = () => askToRemove(`Remove the PIN of ${name || "the household"}?`, consequence, `api/pins?${new URLSearchParams({ name })}`);
  return row(name || HOUSEHOLD, name ? "Named in the history" : "Not named in the history", button("Change…", () => askPin(name)), button("Remove…", remove));
}

export async function showSetup() {
  const pins = await get("api/pins").catch(() => null);
  if (!pins) return;
  names = pins.map(({ name }) => name);
  render(list, names, () => names.map(item));
  render(note, names.length, () => [muted(names.length ? "Any of them disarms." : "There is none, so anyone who is signed in can disarm.")]);
}
