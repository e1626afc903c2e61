// The drawer, which shows one candidate's attempts at a task, or every candidate's attempts at one case.

const OPEN_REPLIES = 4;

function drawerContent() {
  const [name, task] = [query.get("open"), query.get("on")];
  if (query.has("case")) return drawer(`A case of ${task}`, null, later("div", () => caseReplies(task, query.get("case"))));
  if (!name) return null;
  const candidate = addressed(name);
  const cell = candidate && cellOf(candidate, task);
  return cell ? cellDrawer(candidate, cell) : drawer("Not found", null, notInReport(candidate ? `${candidate.name} on ${task}` : name));
}

function drawer(title, about, ...content) {
  const close = h("button.button", { onclick: () => $("dialog").close(), "data-key": "close" }, "Close");
  return [h("div.drawer-head", null, h("div", null, h("h2", null, title), h("p.note", null, about)), close), h("div.drawer", null, content)];
}

async function caseReplies(task, name) {
  const entered = boards.has(task) ? standings(boards.get(task)).rows.map((row) => row.candidate) : [];
  const named = (await casesOf(entered.map((candidate) => cellOf(candidate, task)))).filter((each) => each.name === name);
  const found = least(named, (each) => each.retired);
  if (!found) return notInReport(`The case ${name}`);
  const sides = entered.map((candidate) => [candidate, attemptsBy(found, candidate)]).filter(([, own]) => own.length);
  const side = ([candidate, own], index) => unfolding(index < OPEN_REPLIES, [h("span.heading.name", null, candidate.name), verdict(own)], () => repeatBlocks(own));
  return [h("div.case", null, await caseBlocks(found.attempts[0])), h("div.cases", null, sides.map(side))];
}

function cellDrawer(candidate, cell) {
  const placing = placingOf(candidate, cell.task);
  const { score } = placing;
  const own = site.cells.filter((each) => each.candidate === candidate.id).map((each) => [each.task, each.task]);
  const range = isBestOf() ? `best of ${cell.repeats}` : score ? `95% interval ${interval(score)}` : whyNoMean({ candidate, placing, missing: [] });
  const beside = () => go({ ...DRAWER_KEYS, view: "replies", board: cell.task, a: candidate.address, b: null, q: null });
  const provenance = [
    ...candidate.facts,
    ["max tokens", cell.columns.max_tokens],
    ["deadline s", cell.columns.deadline_s],
    ["task version", cell.version],
    ["hardware", cell.machines.join("\n")],
    ["last attempt", cell.ended_at && new Date(1000 * cell.ended_at).toLocaleString()],
  ];
  const written = later("div", () => wordsOf(cell).then((found) => facts(Object.entries(found)), () => null));
  return drawer(candidate.name, dotted(candidate.badges),
    h("div.row", null, chooser("on", "Task", own, cell.task, { only: null }), h("button.button", { onclick: beside }, "Side by side")),
    h("div", null,
      h("p.figure", null, percent(meanOn(candidate, cell.task)), h("small", null, range)),
      h("p.about", null, statusCounts(totalsOf([cell])))),
    cell.remedies.map((text) => h("p.note", null, prose(text))),
    folded("Settings, fingerprints and hardware", h("div.stack", null, facts(provenance), written, usageOf("candidates", candidate.id, candidate.usage))),
    later("div.stack", async () => cellAttempts(cell, (await casesOf([cell])).flatMap((each) => each.attempts))));
}

/** Returns the label and the predicate for a selection of attempts, such as "status:loop", that another view links to. */
function narrowing(cell, only) {
  const [, kind, wanted] = only.match(/^(\w+):(.*)/s) ?? [];
  const caseIds = cell.needles.find(([length, position]) => `${length}-${position}` === wanted)?.[3] ?? [];
  const figure = cell.figures.find((each) => each.name === wanted);
  if (kind === "needle") return ["This cell", (each) => caseIds.includes(each.caseId)];
  if (kind === "figure") return [wanted, (each) => figure && countsIn(figure, each)];
  return ["failure", "status"].includes(kind) && [capital(words(wanted)), (each) => each[kind] === wanted];
}

function cellAttempts(cell, attempts) {
  const current = attempts.filter((each) => !each.case.retired);
  const kinds = new Map([
    ["failed", ["Lost points", (each) => each.value !== null && each.value < 1]],
    ...["error", "unsure", "skipped"].map((status) => [`status:${status}`, narrowing(cell, `status:${status}`)]),
    ["all", ["All", () => true]],
    ["passed", ["Full marks", (each) => each.value === 1]],
    ["ungraded", ["Ungraded", (each) => each.value === null && each.status === "completed"]],
  ]);
  const only = query.get("only");
  if (only && narrowing(cell, only)) kinds.set(only, narrowing(cell, only));
  const groups = [...kinds].map(([key, [label, test]]) => ({ key, label, members: current.filter(test) }));
  groups.push({ key: "retired", label: "Retired", members: attempts.filter((each) => each.case.retired) });
  const shown = groups.filter(({ key, members }) => members.length || key === only);
  const chosen = shown.find(({ key }) => key === only) ?? shown[0];
  if (!chosen) return empty("No attempts", "These results came without their replies.");
  const summary = (each) => [caseHeading(each.case, false, cell.repeats > 1 && `repeat ${each.repeat}`), verdict([each])];
  const body = (each) => Promise.all([caseBlocks(each), attemptBlocks(each)]);
  const options = sortedBy(shown, ({ key }) => key !== "all").map(({ key, label, members }) => [key, `${label} ${whole(members.length)}`]);
  return [
    segments("only", options, chosen.key),
    chosen.key === "retired" && h("p.note", null, "The task has since lost or reworded these cases, so they count in no mean."),
    searchBox("find", chosen.members, (found) => readingList(found, summary, body), (each) => each.case),
  ];
}
