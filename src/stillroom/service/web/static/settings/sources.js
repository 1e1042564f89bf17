// What ports and cables have lost. It is told once for each, as several sensors may share one.

import { card, html, render, row } from "../dom.js";
import { listing } from "../words.js";

const LOSSES = { skipped: "damaged", dropped: "dropped", thinned: "thinned", ignored: "from other senders" };

const list = html("ul", { class: "list" });
export const node = card("sources", "Records lost since the start", list);
node.hidden = true;
node.classList.add("live");

export function show({ sources, sensors }) {
  const lines = Object.entries(sources).flatMap(([key, source]) => {
    const losses = Object.keys(LOSSES).filter((kind) => source[kind]);
    const names = Object.keys(sensors).filter((name) => sensors[name].source === key);
    const text = losses.map((kind) => `${source[kind].toLocaleString()} ${LOSSES[kind]}`).join(" · ");
    return text ? [[`The source of ${listing(names)}`, text]] : [];
  });
  node.hidden = !lines.length;
  render(list, lines, () => lines.map((line) => row(...line)));
}
