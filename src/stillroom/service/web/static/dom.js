// Building and formatting. Text always goes in as text: nothing here parses HTML.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Leaves unchanged text alone, so that screen readers do not repeat it. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const shown = new WeakMap();

/** Rebuilds a node's children only when `data` has changed, so that taps and focus survive. */
export function render(node, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(node) === key) return;
  shown.set(node, key);
  node.replaceChildren(...build());
}

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const timeOfDay = (at) => new Date(at * 1000).toLocaleTimeString([], { timeStyle: "short" });

export function moment(at) {
  const date = new Date(at * 1000);
  if (date.toDateString() === new Date().toDateString()) return timeOfDay(at);
  return `${date.toLocaleDateString([], { day: "numeric", month: "short" })}, ${timeOfDay(at)}`;
}

export function duration(seconds) {
  if (seconds < 120) return `${Math.ceil(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return `${Math.round(seconds / 3600)} h`;
}

let toastTimer;

export function toast(error) {
  const node = $("#toast");
  node.textContent = capitalised(error.message);
  node.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (node.hidden = true), 6000);
}
