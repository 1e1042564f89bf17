// Downloading a backup, and restoring one.

import { download, get, upload } from "../api.js";
import { ask, commandButton } from "../commands.js";
import { card, html, muted, row } from "../dom.js";
import { withPin } from "../pin.js";

const RESTART_S = 300;
const PATH = "api/restore";

const outcome = html("div", { role: "status" });
const picker = html("input", { type: "file", hidden: "", change: confirm });
const items = [
  row("Back up everything", "Settings, history, clips and PINs. It holds your passwords.", commandButton({}, save, "Download")),
  row("Restore a backup", "What is here now is set aside.", html("button", { click: () => picker.click() }, "Choose a file…")),
];
export const node = card("backup", "Backup", html("ul", { class: "list" }, ...items), outcome, picker);

let needsPin;

function tell(tone, text) {
  outcome.replaceChildren(html("p", { class: "notice", "data-tone": tone }, text));
  outcome.scrollIntoView({ block: "nearest" });
}

async function save() {
  outcome.replaceChildren();
  const name = `stillroom-${new Date().toLocaleDateString("sv")}.backup`;
  await withPin((pin) => download("api/backup", name, pin)).catch((error) => tell("danger", `No backup: ${error.message}`));
}

async function restarted(before) {
  for (let waitedS = 0; waitedS < RESTART_S; waitedS++) {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    const now = await get(PATH).catch(() => before);
    if (now.finished !== before.finished) return now;
  }
  return { error: "Stillroom has not come back; see its log" };
}

async function restore(file) {
  outcome.replaceChildren();
  // The first try only brings up the keypad, so it need not carry the file.
  const before = await withPin(({ code }) => upload(PATH, needsPin && !code ? new Blob() : file, code));
  if (!before) return;
  tell("warning", "Stillroom is restarting with the backup…");
  restarted(before).then(({ error }) => (error ? tell("danger", `Not restored: ${error}`) : tell("quiet", "The backup is restored.")));
}

function confirm() {
  const [file] = picker.files;
  picker.value = "";
  if (!file) return;
  const work = () => restore(file).catch((error) => tell("danger", `Not restored: ${error.message}`));
  ask(
    { title: "Restore this backup?", verb: "Restore", work },
    html("strong", {}, file.name),
    muted("Stillroom restarts with the backup’s settings, history and PINs, and is armed if the backup was made while armed. You stay signed in."),
  );
}

export function show(state) {
  needsPin = state.pin_set && state.mode !== null;
}
