// Teaching a sensor places and actions: what to record next, the take under way, and what it knows.

import { about, get } from "../api.js";
import { change, commandButton } from "../commands.js";
import { card, html, muted, render, setText } from "../dom.js";
import { Whereabouts } from "../home/whereabouts.js";
import { askForm, choice, field } from "../settings/forms.js";
import { capitalised, countdown, listing } from "../words.js";
import * as lessons from "./lessons.js";

const REFRESH_MS = 500;
const COUNTDOWNS = { 5: "5 s", 10: "10 s", 20: "20 s", 60: "1 min" };
const KINDS = {
  place: { before: "Go there", during: "Stay there, as you usually would" },
  action: { before: "Get ready", during: "Do it now" },
  empty: { before: "Everyone out of the room, and away from it", during: "Stay out" },
};

let askedAt = -Infinity;
let isAsking = false;

const sensor = html("select", { change: forgetShown });
const delay = choice("Time to get there", "countdown", COUNTDOWNS, "10");
const whereabouts = new Whereabouts();
const step = html("p", { role: "status" });
const left = html("strong", { role: "timer" });
const cancel = commandButton({}, () => change("Not cancelled", "DELETE", "api/teaching/take"), "Cancel");
const take = html("div", { id: "take", class: "notice row live", hidden: "" }, step, left, cancel);
const next = html("div", { id: "next-take", class: "row" });

const takeOf = (kind, name) => ({ sensor: sensor.value, kind, name, countdown_s: Number(delay.lastChild.value) });

async function record(kind, name) {
  if (await change("Not recorded", "POST", "api/teaching/take", takeOf(kind, name))) scrollTo(0, 0);
}

function askNew(kind, example, advice) {
  const send = ({ title }) => ["POST", "api/teaching/take", takeOf(kind, title.value)];
  askForm({ title: `A new ${kind}`, verb: "Record", send }, field("Name", "title", "", { required: "", maxlength: 64, placeholder: example }), muted(advice));
}

const adders = html(
  "div",
  { class: "buttons", hidden: "" },
  html("button", { click: () => askNew("place", "Sofa", "Go there during the countdown, and stay. Use the same spot each time: half a metre away is another place.") }, "New place…"),
  html("button", { click: () => askNew("action", "Walking", "Do it where it usually happens. Keep up a lasting one throughout; do a short one once, with a rest before and after.") }, "New action…"),
);

const noSensor = muted("Add a sensor under Settings first.");
const controls = html(
  "div",
  { class: "stack" },
  take,
  muted("Show a sensor where you are or what you do, one person at a time. It then reports that here and in Home Assistant. The alarm does not depend on it."),
  html("div", { class: "pair" }, html("label", {}, "Sensor", sensor), delay),
  next,
  adders,
  html("div", { class: "live" }, whereabouts.node),
);

export const tab = { title: "Teach", icon: "teach" };
export const node = html("div", { class: "stack narrow" }, card("teach", "Teach places and actions", noSensor, controls), lessons.node);

/** Its buttons would act on the sensor that has just been chosen. */
function forgetShown() {
  askedAt = -Infinity;
  lessons.node.hidden = adders.hidden = true;
  render(next, null, () => []);
}

function showTake(latest) {
  take.hidden = !latest;
  if (!latest) return;
  const { kind, state, error } = latest;
  const what = `${kind === "empty" ? "the empty room" : `“${latest.name}”`}${latest.sensor === sensor.value ? "" : ` for ${latest.sensor || "a board that is gone"}`}`;
  const [tone, text] = {
    countdown: ["warning", `${KINDS[kind].before}. About to record ${what}.`],
    recording: ["armed", `Recording ${what}. ${KINDS[kind].during}.`],
    kept: ["quiet", `Recorded ${what}.`],
    failed: ["danger", `Could not record ${what}: ${error}.`],
  }[state];
  take.dataset.tone = tone;
  setText(step, text);
  left.hidden = cancel.hidden = state === "kept" || state === "failed";
  setText(left, countdown(latest.remaining_s));
}

function advice({ next_take, lessons: known, is_training }) {
  if (!next_take) {
    const weak = known.filter((one) => one.standing === "weak").map((one) => `“${one.name}”`);
    const done = weak.length ? `More takes will not mend ${listing(weak)}. Delete one of any two that are taken for each other, or choose a spot nearer to the line between the boards.` : "Nothing more needs recording.";
    const said = !known.length ? "Now add a place or an action." : is_training ? "" : done;
    return [said && html("p", {}, said)];
  }
  const { kind, name, reason } = next_take;
  return [
    html("div", {}, html("strong", {}, `Next: ${kind === "empty" ? "the empty room" : name}`), muted(`${capitalised(reason)}.`)),
    commandButton({ class: "primary" }, () => record(kind, name), "Record it"),
  ];
}

function showTeaching(name, teaching) {
  if (name !== sensor.value) return;
  showTake(teaching.take);
  const isBusy = ["countdown", "recording"].includes(teaching.take?.state);
  render(next, [teaching.next_take, teaching.lessons, teaching.is_training], () => advice(teaching));
  [next.hidden, adders.hidden] = [isBusy, isBusy || teaching.empty_at === null];
  lessons.show(name, teaching, record);
}

export function show(state) {
  const [names, chosen] = [Object.keys(state.sensors), sensor.value];
  render(sensor, names, () => names.map((name) => html("option", { value: name, ...(name === chosen && { selected: "" }) }, name)));
  [noSensor.hidden, controls.hidden] = [names.length > 0, !names.length];
  const name = sensor.value;
  if (name !== chosen) forgetShown();
  if (!names.length) return;
  whereabouts.show(state.sensors[name]);
  if (isAsking || performance.now() - askedAt < REFRESH_MS) return;
  [askedAt, isAsking] = [performance.now(), true];
  get(`api/teaching?${about(name)}`)
    .then((teaching) => showTeaching(name, teaching), console.warn)
    .finally(() => (isAsking = false));
}
