// What a sensor's models recognise: the activity, and the position on a map of the trained cells.

import { html, render } from "../dom.js";
import { capitalised } from "../words.js";

const MAX_COLUMNS = 8;
const MAX_ROWS = 24;
const MAX_NAMED_COLUMNS = 4; // Narrower tiles are numbered, with a key below.

const isPlaced = (cell) => cell?.x_m != null && cell?.y_m != null;

function reading(title, answer) {
  const percent = answer && html("span", { class: "muted" }, ` ${Math.round(100 * answer.confidence)}%`);
  const value = html("dd", {}, answer ? capitalised(answer.label) : "–", percent);
  return html("div", {}, html("dt", { class: "muted" }, title), value);
}

/**
 * Puts the cells on the coarsest grid that gives each a tile, with y upwards as on a floor plan.
 * Cells that are too close for any grid that fits a phone take the nearest free tile.
 */
function layOut(cells) {
  const [xs, ys] = [cells.map((cell) => cell.x_m), cells.map((cell) => cell.y_m)];
  const [left, top] = [Math.min(...xs), Math.max(...ys)];
  const [width, height] = [Math.max(...xs) - left, top - Math.min(...ys)];
  const finest = Math.max(width / (MAX_COLUMNS - 1), height / (MAX_ROWS - 1)) || 1;
  const snap = (pitch) => cells.map((cell) => [cell.x_m - left, top - cell.y_m].map((m) => Math.round(m / pitch)));
  const pitches = Array.from({ length: MAX_ROWS }, (_, steps) => Math.max(width, height) / (steps + 1));
  const pitch = pitches.find((each) => each >= finest && new Set(snap(each).map(String)).size === cells.length) ?? finest;

  const columns = Math.round(width / pitch) + 1;
  const rows = Math.round(height / pitch) + cells.length;
  const free = Array.from({ length: columns * rows }, (_, at) => [at % columns, Math.floor(at / columns)]);
  const tiles = snap(pitch).map(([column, row]) => {
    const distances = free.map(([x, y]) => Math.hypot(x - column, y - row));
    return free.splice(distances.reduce((best, each, at) => (each < distances[best] ? at : best), 0), 1)[0];
  });
  return { pitch, columns, tiles };
}

export class Whereabouts {
  #readings = html("dl");
  #map = html("div", { class: "map", role: "img", "aria-label": "Position map" });
  #key = html("ol", { class: "map-key muted" });
  #dot = html("i");
  #pitch = 1;
  node = html("div", { class: "whereabouts stack" }, this.#readings, this.#map, this.#key);

  show({ activities, cells, activity, position }) {
    this.node.hidden = !activities.length && !cells.length;
    render(this.#readings, [activity, position, activities.length, cells.length], () => [
      activities.length && reading("Activity", activity),
      cells.length && reading("Position", position),
    ]);
    const placed = cells.filter(isPlaced);
    render(this.#map, placed, () => (placed.length ? this.#tiles(placed) : []));
    const index = placed.findIndex((cell) => cell.label === position?.label);
    [...this.#map.children].forEach((tile, at) => tile.classList.toggle("here", at === index));
    if (index < 0 || !isPlaced(position)) this.#dot.remove();
    else this.#placeDot(this.#map.children[index].firstChild, placed[index], position);
  }

  #tiles(cells) {
    const { pitch, columns, tiles } = layOut(cells);
    const isNamed = columns <= MAX_NAMED_COLUMNS;
    this.#pitch = pitch;
    this.#map.style.setProperty("--columns", columns);
    this.#key.replaceChildren(...(isNamed ? [] : cells.map(({ label }) => html("li", {}, label))));
    return cells.map(({ label }, at) => {
      const tile = html("div", {}, html("span", { class: "floor" }), html("span", {}, isNamed ? label : at + 1));
      tile.style.gridArea = `${tiles[at][1] + 1} / ${tiles[at][0] + 1}`;
      return tile;
    });
  }

  // The coordinates are smoothed over time and the cell is not, so they can disagree. The cell wins.
  #placeDot(floor, cell, position) {
    const share = (metres) => `${100 * Math.min(Math.max(0.5 + metres / this.#pitch, 0), 1)}%`;
    if (this.#dot.parentNode !== floor) floor.append(this.#dot);
    this.#dot.style.left = share(position.x_m - cell.x_m);
    this.#dot.style.top = share(cell.y_m - position.y_m);
  }
}
