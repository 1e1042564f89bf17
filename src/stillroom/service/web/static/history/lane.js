// One line of the timeline. A tap tells what happened there, and when.

import { html, setText, svg } from "../dom.js";
import { SENSOR_STATES, byName, duration, moment, shownState } from "../words.js";

/** In the order of painting: what matters more goes on top. */
export const SPAN_NAMES = {
  quiet: SENSOR_STATES.quiet,
  disarmed: "Disarmed",
  armed_away: "Armed away",
  armed_home: "Armed home",
  armed_night: "Armed night",
  arming: "Exit delay",
  unavailable: SENSOR_STATES.unavailable,
  motion: SENSOR_STATES.motion,
  blind: "Not running",
  pending: "Entry",
  confirmed: SENSOR_STATES.confirmed,
  triggered: "Alarm",
};
const ORDER = Object.keys(SPAN_NAMES);
const UNITS = 1000;
const LEAST_UNITS = 5; // so that a moment's motion shows in a whole day
const REACH_PX = 10;

export class Lane {
  #spans = [];
  #period;
  #chosen;
  #bars = svg("svg", { viewBox: `0 0 ${UNITS} 1`, preserveAspectRatio: "none", "aria-hidden": true });
  #cursor = html("i", { hidden: "" });
  #text = html("p", { role: "status" });
  #readout = html(
    "div",
    { class: "readout", hidden: "" },
    this.#text,
    html("button", { "aria-label": "Earlier", click: () => this.#step(-1) }, "‹"),
    html("button", { "aria-label": "Later", click: () => this.#step(1) }, "›"),
  );

  constructor(name, onChoose) {
    const click = (event) => (onChoose(), this.#chooseAt(event));
    const track = html("span", { class: "track" }, this.#bars, this.#cursor);
    this.node = html("div", { class: "lane" }, html("button", { click }, html("span", {}, name), track), this.#readout);
  }

  /** `spans` are in the order of time. */
  draw(spans, period) {
    this.#spans = spans.filter((span) => span.end_at > period.start_at);
    this.#period = period;
    const paths = new Map(ORDER.map((state) => [state, ""]));
    for (const span of this.#spans) {
      const right = this.#share(span.end_at) * UNITS;
      const width = Math.max(right - this.#share(span.start_at) * UNITS, LEAST_UNITS);
      const left = Math.min(this.#share(span.start_at) * UNITS, UNITS - width);
      const bar = `M${left.toFixed(1)} 0h${width.toFixed(1)}v1H${left.toFixed(1)}z`;
      paths.set(shownState(span), paths.get(shownState(span)) + bar);
    }
    const drawn = [...paths].filter(([, d]) => d);
    this.#bars.replaceChildren(...drawn.map(([state, d]) => svg("path", { "data-state": state, d })));
    if (this.#chosen) this.choose(this.#chosen);
  }

  choose(span) {
    this.#chosen = span;
    this.#readout.hidden = this.#cursor.hidden = !span;
    if (!span) return;
    const { start_at, end_at, wasCut } = span;
    const length = `${wasCut ? "over " : ""}${duration(end_at - start_at)}`;
    setText(this.#text, `${SPAN_NAMES[shownState(span)]}: ${wasCut ? "before " : ""}${moment(start_at, "medium")}, for ${length}${byName(span.by_name)}`);
    this.#cursor.style.left = `${100 * this.#share(start_at)}%`;
    this.#cursor.style.right = `${100 * (1 - this.#share(end_at))}%`;
  }

  #share(at) {
    const { start_at, end_at } = this.#period;
    return Math.max(0, (at - start_at) / (end_at - start_at));
  }

  // A finger is wider than most spans, so it takes the one that matters most within its reach.
  #chooseAt({ clientX, detail: taps }) {
    const { left, width } = this.#bars.getBoundingClientRect();
    const x = taps ? clientX - left : width; // A key takes the latest.
    const away = (span) => Math.max(this.#share(span.start_at) * width - x, x - this.#share(span.end_at) * width, 0);
    const rank = (span) => ORDER.indexOf(shownState(span));
    const near = this.#spans.filter((span) => away(span) <= REACH_PX);
    this.choose(near.sort((a, b) => rank(b) - rank(a) || away(a) - away(b))[0]);
  }

  #step(direction) {
    const isPast = (span) => direction * (span.start_at - this.#chosen.start_at) > 0.01;
    this.choose((direction > 0 ? this.#spans.find(isPast) : this.#spans.findLast(isPast)) ?? this.#chosen);
  }
}
