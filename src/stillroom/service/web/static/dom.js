// Building the page. Text always goes in as text: nothing here parses HTML.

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

export const icon = (name) =>
  svg("svg", { class: "icon", "aria-hidden": true }, svg("use", { href: `#icon-${name}` }));

export const card = (id, title, ...children) =>
  html("section", { id, class: "card stack" }, html("h2", {}, title), ...children);

export const muted = (text) => html("p", { class: "muted" }, text);

/** A line of a list: a name above its detail, and controls beside them. */
export const row = (name, detail, ...controls) =>
  html(
    "li",
    { class: "row" },
    html("div", {}, html("strong", {}, name), muted(detail)),
    html("div", { class: "buttons" }, ...controls),
  );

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
  node.replaceChildren(...build().filter(Boolean));
}

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
