// What a sensor has been taught, how well it knows each, and changing that.

import { about } from "../api.js";
import { commandButton } from "../commands.js";
import { card, html, muted, render, row, setText } from "../dom.js";
import { askForm, askToRemove, button, field, tick } from "../settings/forms.js";
import { capitalised, counted, listing, moment } from "../words.js";

const STANDINGS = {
  untried: { word: "Not tried yet", tone: "idle" },
  weak: { word: "Not well known", tone: "warning" },
  good: { word: "Well known", tone: "quiet" },
  stale: { word: "Out of date", tone: "danger" },
};

const training = html("p", { class: "muted live", role: "status" });
const failure = html("p", { class: "notice", "data-tone": "danger", role: "alert" });
const list = html("ul", { class: "list" });
export const node = card("lessons", "What it knows", muted("Once a name has enough takes, each is put to a model that was trained without it."), training, failure, list);
node.hidden = true;

function askRename(sensor, { name }) {
  const send = ({ title }) => ["PATCH", "api/teaching/lesson", { sensor, name, new_name: title.value }];
  askForm({ title: `Rename ${name}`, send }, field("Name", "title", name, { required: "", maxlength: 64 }), muted("Automations that use the old name need the new one."));
}

function askDelete(sensor, { name, takes }) {
  const send = ({ latest }) => ["DELETE", `api/teaching/lesson?${new URLSearchParams({ sensor, name, only_latest: Boolean(latest?.checked) })}`];
  askForm({ title: `Delete ${name}?`, verb: "Delete", send }, muted(`It has ${counted(takes, "take")}.`), takes > 1 && tick("Only the latest take", "latest", false));
}

function lessonRow(sensor, lesson, record) {
  const { name, kind, takes, tried, right, mistaken_for, standing } = lesson;
  const others = mistaken_for.map((other) => (other === "empty" ? "the empty room" : other));
  const detail = [
    `${capitalised(kind)}, ${counted(takes, "take")}.`,
    `${STANDINGS[standing].word}${tried ? `: ${right} of ${tried} recognised` : ""}.`,
    others.length ? `Taken for ${listing(others)}.` : "",
  ];
  const item = row(
    name,
    detail.join(" ").trim(),
    commandButton({ "aria-label": `Record again: ${name}` }, () => record(kind, name), "Record again"),
    html("button", { "aria-label": `Rename: ${name}`, click: () => askRename(sensor, lesson) }, "Rename…"),
    html("button", { "aria-label": `Delete: ${name}`, click: () => askDelete(sensor, lesson) }, "Delete…"),
  );
  item.dataset.tone = STANDINGS[standing].tone;
  return item;
}

const emptyRow = (sensor, at, record) =>
  row(
    "The empty room",
    `${at === null ? "Not recorded" : `Recorded ${moment(at)}`}. It renews itself while you are armed away. Record it again after moving furniture.`,
    commandButton({ "aria-label": "Record again: the empty room" }, () => record("empty"), "Record again"),
    button("Start over…", () => askToRemove(`Remove all that ${sensor} was taught?`, "Do this after moving a board: its places and actions no longer hold.", `api/teaching?${about(sensor)}`)),
  );

export function show(sensor, { lessons, empty_at, is_training, error }, record) {
  node.hidden = empty_at === null && !lessons.length && !error;
  setText(training, is_training ? "Learning from the latest takes. You can go on recording." : "");
  setText(failure, error ? `Not learnt: ${error}` : "");
  render(list, [sensor, lessons, empty_at], () => [...lessons.map((lesson) => lessonRow(sensor, lesson, record)), emptyRow(sensor, empty_at, record)]);
}
