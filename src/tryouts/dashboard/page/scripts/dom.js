// Elements. Only `h` and `fill` add to the page, so text is never read as HTML.

const PAGE_ROWS = 40;

const $ = (selector) => document.querySelector(selector);

/** Makes an element; `tag` may end in .classes. */
function h(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const isSvg = name === "svg" || name === "polyline";
  const element = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  if (classes.length) element.setAttribute("class", classes.join(" "));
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

/** Makes a node look like `wanted` while it stays in the page, so that focus and scrolling are kept. */
function patch(node, wanted) {
  if (node.nodeName !== wanted.nodeName) return node.replaceWith(wanted);
  if (node.isEqualNode(wanted)) return;
  if (!node.tagName) return (node.data = wanted.data);
  node.className = wanted.className;
  node.style.cssText = wanted.style.cssText;
  const [old, children] = [[...node.childNodes], [...wanted.childNodes]];
  children.forEach((child, index) => (old[index] ? patch(old[index], child) : node.append(child)));
  old.slice(children.length).forEach((child) => child.remove());
}

/** Makes an element that is filled once `content` is there. */
function later(tag, content) {
  const element = h(tag, { "aria-busy": "true" });
  Promise.resolve(element)
    .then(content)
    .then((children) => children && fill(element, children))
    .catch((error) => fill(element, empty(error.title ?? "This could not be shown", error.message)))
    .finally(() => element.removeAttribute("aria-busy"));
  return element;
}

/** Draws one of our own sentences, with its commands and options as code. */
const prose = (text) => text.split(/`([^`]+)`|(?<= )(--[a-z-]+)/).map((part, index) => (index % 3 && part ? h("code.inline", null, part) : part));

function empty(title, advice, command) {
  return h("div.empty", null, h("h3", null, title), h("p", null, advice), command && h("code", null, command));
}

function panel(title, about, content, controls) {
  const heading = h("div", null, h("h2", null, title), about && h("p", null, about));
  return h("section.panel", null, h("div.panel-head", null, heading, controls), content);
}

/** Makes a table. A heading may start with the classes of its column, as in ".num:Score". */
function table(classes, headings, rows) {
  const cells = headings.filter(Boolean).map((heading) => {
    const [, kind = "", text] = typeof heading === "string" ? heading.match(/^(?:(\.[a-z.]+):)?(.*)$/s) : [, "", heading];
    return h(`th${kind}`, { scope: "col" }, text);
  });
  return h("div.scroll", null, h(`table.${classes}`, null, h("thead", null, h("tr", null, cells)), h("tbody", null, rows)));
}

/** Adds a page of drawn items to `list`, and returns the button that adds the next. */
function paged(list, items, draw) {
  const extend = () => {
    list.append(...items.slice(list.children.length, list.children.length + PAGE_ROWS).map(draw));
    fill(more, `Show more (${whole(items.length - list.children.length)} left)`).hidden = list.children.length === items.length;
  };
  const more = h("button.button.more", { onclick: extend });
  extend();
  return more;
}

/** Makes a row that loads its content when it is first opened. */
function unfolding(open, summary, content) {
  const load = () => details.open && details.children.length === 1 && details.append(later("div.case", content));
  const details = h("details", { open, ontoggle: load }, h("summary", null, summary));
  load();
  return details;
}

function commandLine(label, text) {
  const onclick = async ({ target }) => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(plain(text)).then(() => fill(target, "Copied"), () => null);
  };
  const code = h("code", null, text.split(/( +)/).map((word) => (/^\S{2,28}$/.test(word) ? h("span.whole", null, word) : word)));
  return h("div.command", null, h("span.note", null, label), code, h("button.button", { onclick }, "Copy"));
}
