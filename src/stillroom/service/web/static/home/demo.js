// The buttons that steer the simulated home of `stillroom demo`.

import { get } from "../api.js";
import { change, commandButton } from "../commands.js";
import { card, html, muted } from "../dom.js";

const buttons = html("div", { class: "buttons" });
export const node = card("demo", "Simulated home", muted("No radio is in use. Arm the alarm, then send someone in."), buttons);
node.hidden = true;

let hasAsked = false;

const button = ({ action, title }) => commandButton({}, () => change("Not done", "POST", "api/demo", { action }), title);

export async function show({ simulated }) {
  if (!simulated || hasAsked) return;
  hasAsked = true;
  // A replay of simulated captures is marked too, but has nothing to steer.
  const actions = await get("api/demo").catch(() => []);
  buttons.replaceChildren(...actions.map(button));
  node.hidden = !actions.length;
}
