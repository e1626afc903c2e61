// The query string, which holds all that the user has chosen.

const DRAWER_KEYS = { open: null, on: null, only: null, case: null, find: null };

let query;

function readQuery() {
  const found = new URLSearchParams(location.search);
  if (!found.has("board") && site.boards[0]?.kind === "shared") {
    found.set("board", firstBoard().id);
    found.set("shared", 1);
  }
  return found;
}

/** Returns the query string with these changes. A list sets several values, and null removes the key. */
function queryWith(changes) {
  const next = new URLSearchParams(query);
  for (const [key, value] of Object.entries(changes)) {
    next.delete(key);
    for (const each of [value ?? []].flat()) next.append(key, each);
  }
  return `?${next}`;
}

function go(changes) {
  history.pushState(null, "", queryWith(changes));
  render();
}

/** Puts into the address what is already on the screen. */
function noteInAddress(changes) {
  history.replaceState(null, "", queryWith(changes));
  query = readQuery();
  drawnFor = viewKey();
}

/** Makes a link that can be copied or opened in a tab, and that a plain click follows without loading. */
function link(classes, changes, properties, ...children) {
  const onclick = (event) => event.metaKey || event.ctrlKey || event.shiftKey || (event.preventDefault(), go(changes));
  return h(`a${classes}`, { href: queryWith(changes), onclick, ...properties }, children);
}

function segments(key, options, chosen) {
  const button = ([value, label]) =>
    h("button", { "aria-pressed": `${value === chosen}`, "data-key": `${key} ${value}`, onclick: () => go({ [key]: value }) }, label);
  return h("div.segments", { role: "group" }, options.map(button));
}

/** Makes a menu. An option is a value and its text, or the title of a group and its options. */
function chooser(key, label, options, chosen, also = {}) {
  const onchange = (event) => go({ [key]: event.target.value || null, ...also });
  const option = ([value, text]) =>
    Array.isArray(text) ? h("optgroup", { label: value }, text.map(option)) : h("option", { value, selected: value === chosen }, text);
  return h("label.chooser", null, h("span", null, label), h("select", { onchange, "data-key": key, "aria-label": label }, options.map(option)));
}

function toggle(key, label) {
  const onchange = (event) => go({ [key]: event.target.checked ? 1 : null });
  return h("label.toggle", null, h("input", { type: "checkbox", checked: query.has(key), onchange, "data-key": key }), label);
}

/** Returns the first of `keys` unless the address asks for another of them. */
const chosenOf = (key, keys) => keys.find((each) => each === query.get(key)) ?? keys[0];

/** Says that an address names something that these results lack, in place of showing something else. */
function notInReport(name) {
  const advice = "It may have been run again with other settings or under another name, or this is another report.";
  return empty(`${name} is not in this report`, advice);
}
