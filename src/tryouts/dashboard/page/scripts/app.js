// The frame: views, controls and the drawer, all drawn from the address. The scripts share one scope, and this runs last.

const VIEWS = new Map([
  ["live", { label: "Live", draw: liveView, isListed: () => query.has("run") }],
  ["leaderboard", { label: "Leaderboard", draw: leaderboardView, csv: scoreLines, onBoard: true }],
  ["tradeoffs", { label: "Trade-offs", draw: tradeoffsView, csv: scoreLines, onBoard: true }],
  ["tasks", { label: "Tasks", draw: tasksView, csv: scoreLines, onBoard: true }],
  ["cases", { label: "Cases", draw: casesView, csv: caseLines, onBoard: true }],
  ["replies", { label: "Side by side", draw: repliesView, csv: pairLines, onBoard: true }],
  ["figures", { label: "Figures", draw: figuresView, csv: figureLines, onBoard: true }],
  ["failures", { label: "Failures", draw: failuresView, csv: failureLines, onBoard: true }],
  ["speed", { label: "Speed", draw: speedView, csv: timingLines, of: timedCandidates }],
  ["needle", { label: "Needle", draw: needleView, csv: needleLines, of: needleCandidates, isListed: () => needleCandidates().length }],
]);
const BOARD_KINDS = { suite: "Suites", task: "Tasks", earlier: "Retired or older" };
const isSystemDark = matchMedia("(prefers-color-scheme: dark)");

let drawnFor; // the key of the view that is on the screen
let opener; // the key of what had the focus before the drawer opened

const viewKey = () => `${site.stamp} ${queryWith({ ...DRAWER_KEYS, theme: null })}`;
const viewName = () => chosenOf("view", [site.boards.length || !(site.timings.length + site.tunings.length) ? "leaderboard" : "speed", ...VIEWS.keys()]);

function boardControls(board) {
  const named = (kind) => sortedBy(site.boards.filter((each) => each.kind === kind).map((each) => [each.id, each.name]), ([, name]) => naturalKey(name));
  const groups = Object.entries(BOARD_KINDS).map(([kind, title]) => [title, named(kind)]).filter(([, options]) => options.length);
  const isRagged = board?.kind === "suite" && board.leaderboard.placings.some((placing) => !placing.rank);
  return [
    chooser("board", "Results on", board ? groups : [["", "Choose…"], ...groups], board?.id ?? "", { tag: null }),
    (isRagged || query.has("shared")) && toggle("shared", "Only shared tasks"),
    (isBestOf() || site.cells.some((cell) => cell.repeats > 1)) && toggle("best", "Best of N"),
  ];
}

function drawFrame(name, { csv, onBoard, of }, board) {
  const listed = [...VIEWS].filter(([view, { isListed }]) => view === name || (isListed?.() ?? true));
  fill($("nav"), listed.map(([view, { label }]) => link("", { view }, { "aria-current": view === name && "page", "data-key": view }, label)));
  const shown = onBoard ? site.candidates.filter((each) => board && placingOf(each, board.id)) : (of?.() ?? []);
  const scrolled = $(".filter .menu")?.scrollTop;
  const save = h("button.button.export", { onclick: () => download(name, csv(onBoard && standings())) }, "Export CSV");
  fill($("#controls"), csv && [
    h("div.row", null, onBoard && site.boards.length && boardControls(board), filterMenu(shown), shown.length && save),
    activeFilters(shown),
  ]);
  if (scrolled) $(".filter .menu")?.scrollTo(0, scrolled);
  const latest = site.cells.reduce((time, cell) => Math.max(time, cell.ended_at), 0);
  fill($("footer"), dotted(["Measured with tryouts", latest && `last attempt on ${new Date(1000 * latest).toLocaleDateString("en", { dateStyle: "long" })}`]));
}

function drawTheme() {
  const theme = chosenOf("theme", [isSystemDark.matches ? "dark" : "light", "dark", "light"]);
  const other = theme === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = theme;
  fill($("#theme"), h("button.button", { onclick: () => go({ theme: other }), "data-key": "theme" }, capital(other)));
}

function viewContent({ draw, onBoard }, board) {
  if (!onBoard) return draw();
  if (!site.boards.length) return empty("No scores yet", "Run candidates on a task, and this page is refreshed.", "tryouts run CANDIDATE... --tasks quick");
  if (!board) return notInReport(query.get("board").replace(/^suite:/, ""));
  const shown = standings();
  if (!shown.rows.length) return empty("No candidate matches", `None with results ${board.where} passes these filters.`);
  if (!shown.tasks.length) return empty("No task to compare on", "The selected candidates share no graded task.");
  return draw(shown);
}

function render() {
  const [focused, before] = [document.activeElement?.dataset.key, query && viewName()];
  query = readQuery();
  if (viewName() !== before && newest.stamp !== site.stamp) return showNews(); // nobody is reading the view that they left
  drawTheme();
  if (viewKey() !== drawnFor) {
    const view = VIEWS.get(viewName());
    drawnFor = viewKey();
    drawFrame(viewName(), view, currentBoard());
    fill($("main"), viewContent(view, currentBoard()));
    document.title = `${view.label} · tryouts`;
  }
  const content = drawerContent();
  fill($("dialog"), content);
  if (content && !$("dialog").open) (opener = focused), $("dialog").showModal();
  else if (!content) $("dialog").close();
  offerNews();
  setTimeout(() => refocus(focused)); // once loaded attempts are drawn again
}

function refocus(key) {
  if (key && document.activeElement === document.body) $(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** Newer results are only offered, so that nothing moves under the reader. */
function offerNews() {
  $("#news").hidden = !query || newest.stamp === site.stamp || viewName() === "live";
}

function showNews() {
  adopt(newest);
  render();
}

function listen() {
  let pressed; // a drag that starts in the drawer and ends outside it is no click on the backdrop
  addEventListener("popstate", render);
  addEventListener("focus", () => loadResults().catch(() => null));
  addEventListener("keydown", (event) => (event.key === "Escape" ? closeFilterMenu() : moveInGrid(event)));
  addEventListener("pointerdown", (event) => (pressed = event.target).closest(".filter") || closeFilterMenu());
  isSystemDark.addEventListener("change", drawTheme);
  $("#news").addEventListener("click", showNews);
  $("dialog").addEventListener("click", (event) => event.target === $("dialog") && pressed === $("dialog") && $("dialog").close());
  $("dialog").addEventListener("close", () => {
    if (!$("dialog").open && (query.has("open") || query.has("case"))) go(DRAWER_KEYS);
    refocus(opener);
  });
}

function start() {
  showNews();
  listen();
  if (query.has("run")) followRun();
}

loadResults().then(start, (error) => fill($("main"), empty("This could not be shown", error.message)));
