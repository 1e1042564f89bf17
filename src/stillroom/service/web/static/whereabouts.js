// What a sensor's models recognise: the activity, and the position on a map of the trained cells.

import { $, capitalised, html, render, svg } from "./dom.js";

const isPlaced = (cell) => cell?.x_m != null && cell?.y_m != null;

function reading(title, answer) {
  const percent = answer && html("span", { class: "muted" }, ` ${Math.round(100 * answer.confidence)}%`);
  const value = html("dd", {}, answer ? capitalised(answer.label) : "–", percent);
  return html("div", {}, html("dt", { class: "muted" }, title), value);
}

/** The least distance between two cells along either axis, so that their tiles never overlap. */
function spacing(cells) {
  let least = Infinity;
  for (const a of cells) {
    for (const b of cells) {
      const apart = Math.max(Math.abs(a.x_m - b.x_m), Math.abs(a.y_m - b.y_m));
      if (apart > 0) least = Math.min(least, apart);
    }
  }
  return Number.isFinite(least) ? least : 1;
}

// The map is drawn in tiles of 100 units, with y upwards as on a floor plan.
function drawMap(map, cells, position) {
  render(map, cells, () => {
    const scale = (map.scale = 100 / spacing(cells));
    const xs = cells.map((cell) => cell.x_m * scale);
    const ys = cells.map((cell) => -cell.y_m * scale);
    const [left, top] = [Math.min(...xs) - 50, Math.min(...ys) - 50];
    map.setAttribute("viewBox", [left, top, Math.max(...xs) + 50 - left, Math.max(...ys) + 50 - top]);
    const tiles = cells.map((cell, index) =>
      svg(
        "g",
        { transform: `translate(${xs[index]} ${ys[index]})` },
        svg("title", {}, `${cell.label} (${cell.x_m} m, ${cell.y_m} m)`),
        svg("rect", { x: -47, y: -47, width: 94, height: 94, rx: 10 }),
        svg("text", { y: 36 }, cell.label.length > 11 ? `${cell.label.slice(0, 10)}…` : cell.label),
      ),
    );
    return [...tiles, svg("circle", { r: 12 })];
  });
  cells.forEach((cell, index) => map.children[index].classList.toggle("here", cell.label === position?.label));
  const dot = map.lastElementChild.style;
  dot.opacity = isPlaced(position) ? 1 : 0;
  if (isPlaced(position)) dot.translate = `${position.x_m * map.scale}px ${-position.y_m * map.scale}px`;
}

export function showWhereabouts(node, { activities, cells, activity, position }) {
  node.hidden = !activities.length && !cells.length;
  if (node.hidden) return;
  render($("dl", node), [activity, position], () => [
    ...(activities.length ? [reading("Activity", activity)] : []),
    ...(cells.length ? [reading("Position", position)] : []),
  ]);
  const placed = cells.filter(isPlaced);
  $(".map", node).toggleAttribute("hidden", !placed.length);
  if (placed.length) drawMap($(".map", node), placed, position);
}
