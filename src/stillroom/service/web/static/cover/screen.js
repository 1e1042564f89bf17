// Testing the cover: a walk in each room, and a time with nobody there.

import { get } from "../api.js";
import { html } from "../dom.js";
import * as quiet from "./quiet.js";
import * as walk from "./walk.js";

const REFRESH_MS = 700;

export const tab = { title: "Test", icon: "test" };
export const node = html("div", { class: "stack narrow" }, walk.node, quiet.node);

let askedAt = -Infinity;
let isAsking = false;

export function show(state) {
  walk.show(state);
  if (isAsking || performance.now() - askedAt < REFRESH_MS) return;
  [askedAt, isAsking] = [performance.now(), true];
  get("api/coverage")
    .then((coverage) => [walk, quiet].forEach((part) => part.showCoverage(coverage)), console.warn)
    .finally(() => (isAsking = false));
}
