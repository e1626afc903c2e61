// The frame: views, filters and the drawer, all drawn from the query string.
"use strict";

const VIEWS = new Map([
  ["leaderboard", { label: "Leaderboard", draw: leaderboardView, onBoard: true }],
  ["tradeoffs", { label: "Trade-offs", draw: tradeoffsView, onBoard: true }],
  ["tasks", { label: "Tasks", draw: tasksView, onBoard: true }],
  ["figures", { label: "Figures", draw: figuresView, onBoard: true }],
  ["failures", { label: "Failures", draw: failuresView, onBoard: true }],
  ["replies", { label: "Side by side", draw: repliesView, onBoard: true }],
  ["speed", { label: "Speed", draw: speedView }],
  ["needle", { label: "Needle", draw: needleView }],
]);
const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

const $ = (selector) => document.querySelector(selector);
const NO_FILTERS = Object.fromEntries(FACETS.map((facet) => [facet, null]));
let behindDrawer; // the selection that the view was last drawn for

function segments(key, options, chosen) {
  const button = ([value, label]) =>
    h("button", { "aria-pressed": `${value === chosen}`, "data-key": `${key} ${value}`, onclick: () => go({ [key]: value }) }, label);
  return h("div.segments", { role: "group" }, options.map(button));
}

function chooser(key, label, options, chosen, also = {}) {
  const onchange = (event) => go({ [key]: event.target.value, ...also });
  const choices = options.map(([value, text]) => h("option", { value, selected: value === chosen, disabled: !value }, text));
  return h("label.chooser", null, h("span", null, label), h("select", { onchange, "data-key": key }, choices));
}

function toggle(key, label) {
  const onchange = (event) => go({ [key]: event.target.checked ? 1 : null });
  return h("label.toggle", null, h("input", { type: "checkbox", checked: query.has(key), onchange, "data-key": key }), label);
}

function boardControls(board) {
  const named = (kind) => site.boards.filter((each) => each.kind === kind).map((each) => [each.id, each.name]);
  const menu = (label, kind) =>
    named(kind).length && chooser("board", label, [["", "Choose…"], ...named(kind).sort()], board.kind === kind ? board.id : "");
  return h("div.row", null,
    named("suite").length && segments("board", named("suite"), board.id),
    menu("Task", "task"),
    menu("Retired or older", "earlier"),
    h("span.spacer"),
    board.kind === "suite" && toggle("shared", "Only tasks shared by the selected candidates"),
    (isBestOf() || site.cells.some((cell) => cell.repeats > 1)) && toggle("best", "Best of N"));
}

/** Draws the menu of one filter, unless every candidate has the same values. */
function filter(facet, open) {
  const [chosen, owned] = [query.getAll(facet), site.candidates.map((candidate) => facetOf(candidate, facet))];
  const values = distinct([...owned.flat(), ...chosen]).sort();
  if (!chosen.length && owned.every((own) => own.length === values.length)) return null;
  const option = (value) => {
    const onchange = () => go({ [facet]: chosen.includes(value) ? chosen.filter((other) => other !== value) : [...chosen, value] });
    const box = h("input", { type: "checkbox", checked: chosen.includes(value), onchange, "data-key": `${facet} ${value}` });
    return h("label", null, box, h("span", null, value), h("small", null, `${owned.filter((own) => own.includes(value)).length}`));
  };
  return h(chosen.length ? "details.filter.active" : "details.filter", { name: "filter", "data-facet": facet, open: open === facet },
    h("summary", { "data-key": facet }, facet, chosen.length && h("b", null, `${chosen.length}`)),
    h("div.menu", null, values.map(option)));
}

async function exportCsv(selectLines) {
  await loadScript("page/export.js");
  const href = URL.createObjectURL(new Blob([selectLines(shards.get("export")).join("\n"), "\n"], { type: "text/csv" }));
  h("a", { href, download: "tryouts.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function drawFrame(name, board) {
  const light = query.get("theme") === "light";
  document.documentElement.dataset.theme = light ? "light" : "dark";
  const link = ([view, { label }]) => {
    const onclick = (event) => event.metaKey || event.ctrlKey || (event.preventDefault(), go({ view }));
    return h("a", { href: queryWith({ view }), onclick, "aria-current": view === name && "page", "data-key": view }, label);
  };
  fill($("nav"), [...VIEWS].map(link));
  $("nav").scrollLeft = $("[aria-current]").offsetLeft - innerWidth / 3;
  const selectLines = name === "speed" ? site.timings.length && selectedTimingLines : board && selectedScoreLines;
  fill($(".actions"),
    selectLines && h("button.button", { onclick: () => exportCsv(selectLines) }, "Export CSV"),
    h("button.button", { onclick: () => go({ theme: light ? null : "light" }), "data-key": "theme" }, light ? "Dark" : "Light"));
  const open = $(".filter[open]")?.dataset.facet;
  const scrolled = $(".filter[open] .menu")?.scrollTop;
  const clear = FACETS.some((facet) => query.has(facet)) && h("button.link", { onclick: () => go(NO_FILTERS) }, "Clear filters");
  fill($("#controls"), board && VIEWS.get(name).onBoard && boardControls(board), h("div.row.filters", null, FACETS.map((facet) => filter(facet, open)), clear));
  if (scrolled) $(".filter[open] .menu")?.scrollTo(0, scrolled);
}

function viewContent({ draw, onBoard }, board) {
  if (!onBoard) return draw();
  if (!board) return empty("No scores yet", "Run candidates on a task, and this page is refreshed.", "tryouts run CANDIDATE... --tasks quick");
  const shown = standings();
  if (!shown.rows.length) return empty("No candidate matches", `None with results ${board.where} passes these filters.`);
  if (!shown.tasks.length) return empty("No task to compare on", "The selected candidates share no graded task.");
  return draw(shown);
}

function render() {
  query = readQuery();
  const focused = document.activeElement?.dataset.key;
  const name = VIEWS.has(query.get("view")) ? query.get("view") : site.boards.length || !site.timings.length ? "leaderboard" : "speed";
  const selection = `${queryWith({ open: null, on: null, only: null })} ${innerWidth}`;
  if (selection !== behindDrawer) {
    behindDrawer = selection;
    showTip();
    drawFrame(name, currentBoard());
    fill($("main"), viewContent(VIEWS.get(name), currentBoard()));
    document.title = `${VIEWS.get(name).label} · tryouts`;
  }
  const candidate = labelled(query.get("open"));
  const cell = candidate && cellOf(candidate, query.get("on"));
  fill($("dialog"), cell && cellDrawer(candidate, cell));
  if (Boolean(cell) !== $("dialog").open) cell ? $("dialog").showModal() : $("dialog").close();
  if (focused) setTimeout(() => refocus(focused)); // once loaded attempts are drawn again
}

function refocus(key) {
  if (document.activeElement === document.body) $(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** Arrow keys move between the cells of a grid. */
function moveInGrid(event) {
  const [step, from] = [STEPS[event.key], event.target.closest(".grid td")];
  if (!step || !from) return;
  event.preventDefault();
  const { rows } = from.closest("table");
  for (let far = 1; ; far++) {
    const cell = rows[from.parentElement.rowIndex + far * step[0]]?.cells[from.cellIndex + far * step[1]];
    if (!cell || cell.querySelector("button")) return cell?.querySelector("button").focus();
  }
}

addEventListener("popstate", render);
addEventListener("resize", () => $(".chart") && !$("dialog").open && render());
addEventListener("keydown", moveInGrid);
addEventListener("keydown", (event) => event.key === "Escape" && $(".filter[open]")?.removeAttribute("open"));
addEventListener("pointerdown", (event) => event.target.closest(".filter") || $(".filter[open]")?.removeAttribute("open"));
$("dialog").addEventListener("click", (event) => event.target === $("dialog") && $("dialog").close());
$("dialog").addEventListener("close", () => !$("dialog").open && query.has("open") && go({ open: null, on: null, only: null }));

const latest = site.cells.reduce((time, cell) => Math.max(time, cell.ended_at), 0);
fill($("footer"), "Measured with tryouts", latest && ` · last attempt on ${new Date(1000 * latest).toLocaleDateString("en", { dateStyle: "long" })}`);
render();
