// Light or dark: as the system has it, unless this browser was told otherwise.

const THEME_KEY = "stillroom.theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

export const chosenTheme = () => localStorage.getItem(THEME_KEY);

function apply() {
  document.documentElement.dataset.theme = chosenTheme() ?? (prefersDark.matches ? "dark" : "light");
  dispatchEvent(new Event("theme"));
}

/** "light", "dark", or null to follow the system. */
export function chooseTheme(theme) {
  if (theme) localStorage.setItem(THEME_KEY, theme);
  else localStorage.removeItem(THEME_KEY);
  apply();
}

prefersDark.addEventListener("change", apply);
apply();
