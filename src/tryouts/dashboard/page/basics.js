// Elements, numbers and loading. The page's files are plain scripts that share one scope: modules do not load from disk.
"use strict";

const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const UNKNOWN = "–";

/** Replaces escape sequences and changes of direction with their visible codes. */
function plain(text) {
  return text.replaceAll("\r\n", "\n").replace(CONTROL, (found) => {
    const code = found.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** Makes an element; `tag` may end in .classes. Nothing else adds to the page, so text is never read as HTML. */
function h(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(properties ?? {})) {
    if (value === undefined || value === null || value === false) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.startsWith("--")) element.style.setProperty(key, value);
    else element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  const shown = children.flat(Infinity).filter(Boolean);
  element.replaceChildren(...shown.map((child) => (typeof child === "string" ? plain(child) : child)));
  return element;
}

/** Formats a number. Exact halves go to the even digit, as they do in the terminal. */
function fixed(value, digits = 1) {
  if (value === null || value === undefined) return UNKNOWN;
  const scale = 10 ** digits;
  const rounded = (value * 2 ** (digits + 1)) % 2 === 1 ? (2 * Math.round((value * scale) / 2)) / scale : value;
  return rounded.toFixed(digits).replace(/^\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

const points = (share) => (share === null || share === undefined ? UNKNOWN : fixed(100 * share));
const percent = (share) => (share === null || share === undefined ? UNKNOWN : `${points(share)}%`);
const gigabytes = (bytes) => (bytes ? `${fixed(bytes / 1e9, 2)} GB` : UNKNOWN);
const duration = (seconds) => (seconds ? `${fixed(seconds, seconds < 0.1 ? 3 : seconds < 10 ? 2 : 1)} s` : UNKNOWN);
const counted = (count, noun) => `${fixed(count, 0)} ${noun}${count === 1 ? "" : "s"}`;
const words = (name) => name.replaceAll("_", " ");
const sum = (values) => values.reduce((total, value) => total + value, 0);
const distinct = (values) => [...new Set(values)];
const least = (items, measure) => items.reduce((a, b) => (measure(b) < measure(a) ? b : a), items[0]);

/** Takes pairs of value and weight. */
const weightedMean = (pairs) =>
  pairs.length ? sum(pairs.map(([value, weight]) => value * weight)) / sum(pairs.map((pair) => pair[1])) : null;

const shards = new Map();
const scripts = new Map();

/** Each file of results or texts calls this. */
function receive(name, json) {
  shards.set(name, JSON.parse(json));
}

function loadScript(src, advice = "Write the report again.") {
  if (!scripts.has(src)) {
    const load = (onload, fail) => {
      const onerror = () => fail(new Error(`${src} is missing. ${advice}`));
      document.head.append(h("script", { src, onload, onerror }));
    };
    scripts.set(src, new Promise(load));
  }
  return scripts.get(src);
}

const NO_TEXTS =
  "If the report was refreshed, reload this page. If it was published without its texts, it has only the scores: tryouts report adds them.";
const loadShard = (name) => loadScript(`texts/${name}.js`, NO_TEXTS).then(() => shards.get(name));

/** Makes an element that is filled once `content` is there. */
function later(tag, content) {
  const element = h(tag, { "aria-busy": "true" });
  Promise.resolve(element)
    .then(content)
    .then((children) => children && fill(element, children))
    .catch((error) => fill(element, empty("This could not be shown", error.message)))
    .finally(() => element.removeAttribute("aria-busy"));
  return element;
}

function empty(title, advice, command) {
  return h("div.empty", null, h("h3", null, title), h("p", null, advice), command && h("code", null, command));
}

function panel(title, about, content, controls) {
  const heading = h("div", null, h("h2", null, title), about && h("p", null, about));
  return h("section.panel", null, h("div.panel-head", null, heading, controls), content);
}

/** Makes a table. A heading may start with the classes of its column, as in ".num:Score". */
function table(classes, headings, rows) {
  const cells = headings.map((heading) => {
    const [, kind = "", text] = typeof heading === "string" ? heading.match(/^(?:(\.[a-z.]+):)?(.*)$/s) : [, "", heading];
    return h(`th${kind}`, { scope: "col" }, text);
  });
  const whole = h(`table.${classes}`, null, h("thead", null, h("tr", null, cells)), h("tbody", null, rows));
  return h("div.scroll", null, whole);
}
