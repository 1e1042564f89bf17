// A waterfall of the channel above the detector's score, on one time axis.

import { colour, html } from "./dom.js";

const AXIS_PX = 38;
const RIGHT_PX = 14;
const SCORE_HEIGHT_PX = 116;
const ROWS_PER_S = 10;
const HOLD_S = 1; // A slow radio's row is stretched this far; a longer silence is left blank.
const FULL_COLOUR_DB = 3;
const FONT = "11px system-ui, sans-serif";

const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

function median(values) {
  const sorted = Float32Array.from(values).sort();
  return sorted[sorted.length >> 1];
}

/** Rows of `{ time, amplitudes, score, motion, confirmed }` from the columns that the service sends. */
export const rowsOf = (trace) =>
  trace.time_s.map((time, row) => ({
    time,
    amplitudes: trace.amplitude_db[row],
    score: trace.score[row],
    motion: trace.motion[row],
    confirmed: trace.confirmed[row],
  }));

export class Chart {
  #canvas = html("canvas", { role: "img", "aria-label": "Change of each subcarrier over time" });
  #view = { rows: [], from: -30, to: 0, origin: 0, threshold: 1 };
  #plot;
  #resizing;
  #redraw = () => this.draw(this.#view);

  constructor(parent) {
    const axis = {
      font: FONT,
      stroke: () => colour("muted"),
      ticks: { show: false },
      grid: { stroke: () => colour("line"), width: 1 },
    };
    const scoreBox = html("div");
    parent.replaceChildren(
      html("div", { class: "waterfall" }, html("span", {}, "Band"), this.#canvas),
      scoreBox,
    );
    this.#plot = new uPlot(
      {
        width: 300,
        height: SCORE_HEIGHT_PX,
        padding: [10, RIGHT_PX, 0, 0],
        legend: { show: false },
        cursor: { show: false },
        scales: {
          x: { time: false, range: () => [this.#view.from, this.#view.to] },
          y: { distr: 4, asinh: 1, range: () => this.#scoreRange() },
        },
        axes: [
          { ...axis, size: 22, gap: 4, incrs: [1, 2, 5, 10, 20, 30, 60, 120, 300],
            values: (_, ticks) => ticks.map((tick) => `${tick} s`) },
          { ...axis, size: AXIS_PX, splits: () => [1, 10, 100, 1000], filter: (_, all) => all,
            values: (_, ticks) => ticks.map((tick) => `${tick}×`) },
        ],
        series: [{}, { stroke: () => colour("accent"), width: 1.75, points: { show: false } }],
        hooks: { drawAxes: [(plot) => this.#drawBackdrop(plot)] },
      },
      [[], []],
      scoreBox,
    );
    this.#resizing = new ResizeObserver(() => {
      if (parent.clientWidth) this.#plot.setSize({ width: parent.clientWidth, height: SCORE_HEIGHT_PX });
    });
    this.#resizing.observe(parent);
    addEventListener("theme", this.#redraw);
  }

  /** Shows rows up to `until`, between `from` and `to` seconds after `origin`. */
  draw(view) {
    this.#view = view;
    const times = [];
    const scores = [];
    for (const row of this.#shownRows()) {
      const time = row.time - view.origin;
      if (time - times.at(-1) > HOLD_S) {
        times.push(time - HOLD_S);
        scores.push(null);
      }
      times.push(time);
      scores.push(row.score === null ? null : row.score / this.#unit());
    }
    this.#plot.setData([times, scores]);
    this.#drawWaterfall();
  }

  destroy() {
    removeEventListener("theme", this.#redraw);
    this.#resizing.disconnect();
    this.#plot.destroy();
  }

  #shownRows() {
    const { rows, origin, until = Infinity } = this.#view;
    return rows.filter((row) => row.time - origin <= until);
  }

  // Scores are drawn as multiples of the threshold, so that every method reads alike.
  #unit() {
    return Math.abs(this.#view.threshold) || 1;
  }

  #scoreRange() {
    const scores = this.#view.rows.map((row) => (row.score ?? 0) / this.#unit());
    return [Math.min(0, ...scores) - 0.05, Math.max(1.5, ...scores) * 1.2];
  }

  #drawBackdrop(plot) {
    const { ctx, bbox } = plot;
    const { origin, threshold } = this.#view;
    const rows = this.#shownRows();
    const x = (row) => Math.max(bbox.left, plot.valToPos(row.time - origin, "x", true));
    ctx.save();
    for (const [tier, tint] of [["motion", "motion"], ["confirmed", "person"]]) {
      ctx.beginPath();
      rows.forEach((row, index) => {
        const next = rows[index + 1];
        if (row[tier] && next && next.time - row.time <= HOLD_S) {
          ctx.rect(x(row), bbox.top, x(next) - x(row), bbox.height);
        }
      });
      ctx.fillStyle = `${colour(tint)}30`;
      ctx.fill();
    }

    const level = plot.valToPos(threshold / this.#unit(), "y", true);
    ctx.beginPath();
    ctx.moveTo(bbox.left, level);
    ctx.lineTo(bbox.left + bbox.width, level);
    ctx.setLineDash([4 * devicePixelRatio, 4 * devicePixelRatio]);
    ctx.strokeStyle = ctx.fillStyle = colour("muted");
    ctx.lineWidth = devicePixelRatio;
    ctx.stroke();
    ctx.textAlign = "left";
    ctx.textBaseline = "bottom";
    ctx.fillText("threshold", bbox.left + 4 * devicePixelRatio, level - 2 * devicePixelRatio);
    ctx.restore();
  }

  // The band's fixed shape would hide the motion, so each column is drawn against its median.
  #drawWaterfall() {
    const { rows, from, to, origin } = this.#view;
    const height = rows.at(-1)?.amplitudes.length ?? 1;
    const width = Math.max(1, Math.round((to - from) * ROWS_PER_S));
    const fits = (row) => row.amplitudes.length === height;
    const alike = rows.filter(fits);
    const usual = Array.from({ length: height }, (_, y) => median(alike.map((row) => row.amplitudes[y])));
    const [weaker, calm, stronger] = ["weaker", "calm", "stronger"].map((name) => channels(colour(name)));
    const image = new ImageData(width, height);
    const column = (time) => Math.round((time - origin - from) * ROWS_PER_S);

    const shown = this.#shownRows().filter(fits);
    shown.forEach((row, index) => {
      const before = shown[index - 1]?.time;
      const last = Math.min(column(row.time), width - 1);
      const first = row.time - before <= HOLD_S ? Math.min(column(before) + 1, last) : last;
      for (let y = 0; y < height; y++) {
        const change = (row.amplitudes[y] - usual[y]) / FULL_COLOUR_DB;
        const end = change < 0 ? weaker : stronger;
        const share = Math.min(1, Math.abs(change));
        for (let x = Math.max(0, first); x <= last; x++) {
          const at = 4 * ((height - 1 - y) * width + x);
          for (let c = 0; c < 3; c++) image.data[at + c] = calm[c] + share * (end[c] - calm[c]);
          image.data[at + 3] = 255;
        }
      }
    });
    Object.assign(this.#canvas, { width, height });
    this.#canvas.getContext("2d").putImageData(image, 0, 0);
  }
}
