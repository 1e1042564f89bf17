// What is kept in this browser alone: the theme and the sign-in.

import { isInHomeAssistant } from "../api.js";
import { card, html } from "../dom.js";
import { signOut } from "../session.js";
import { chooseTheme, chosenTheme } from "../theme.js";

const THEMES = [[null, "Automatic"], ["light", "Light"], ["dark", "Dark"]];

const buttons = THEMES.map(([theme, text]) => html("button", { click: () => (chooseTheme(theme), show()) }, text));

export const node = card(
  "browser",
  "This browser",
  html(
    "div",
    { class: "row" },
    html("div", { class: "segments", role: "group", "aria-label": "Theme" }, ...buttons),
    !isInHomeAssistant && html("button", { click: () => signOut() }, "Sign out"),
  ),
);

export function show() {
  THEMES.forEach(([theme], at) => (buttons[at].ariaPressed = theme === chosenTheme()));
}
