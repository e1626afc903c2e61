// Attempts, for reading: those of one cell, and two candidates' side by side.
"use strict";

const PAGE_ROWS = 30;

/** Loads a cell's attempts without their texts. With best-of, keeps the best of each case; the newest wins a tie. */
async function attemptsOf(cell) {
  const rows = (await loadShard(cell.shard)).rows.map(([page, id, caseId, name, repeat, status, value, failure, retired]) => (
    { cell, caseId, page, name, repeat, id, status, value, failure, retired }
  ));
  if (!isBestOf()) return rows;
  const better = (a, b) => (b.value ?? -1) - (a.value ?? -1) || b.id - a.id;
  return [...Map.groupBy(rows, (row) => row.caseId).values()].map((repeats) => repeats.sort(better)[0]);
}

const hasFailed = (row) => (row.value === null ? row.status !== "completed" : row.value < 1);
const block = (label, text, tag = "pre") => text && h("div.block", null, h("h4", null, label), h(tag, { tabindex: 0 }, text));
const folded = (label, content) => content && h("details.block", null, h("summary", null, label), content);
const facts = (pairs) => h("dl", null, pairs.filter((pair) => pair[1]).map(([name, value]) => [h("dt", null, name), h("dd", null, value)]));

function verdict({ value, status }) {
  const [kind, sign] = value === null ? ["open", "○"] : value === 1 ? ["pass", "✓"] : value ? ["fail", "◐"] : ["fail", "✕"];
  const text = [value !== null && percent(value), (status !== "completed" || value === null) && words(status)];
  return h(`span.verdict.${kind}`, null, `${sign} ${text.filter(Boolean).join(" ")}`);
}

async function caseOf({ cell, page, caseId }) {
  const { cases, turns } = await loadShard(`${cell.case_shard}-${page}`);
  return { ...cases[caseId], turns: cases[caseId].turns.map((number) => turns[number]) };
}

/** Draws a case's id and the start of its prompt, since an id may be a hash. */
function caseHeading(row) {
  const gist = later("span.gist", async () => (await caseOf(row)).turns.at(-1)[1].slice(0, 160));
  return [h("span.name", null, `Case ${row.name}` + (row.cell.repeats > 1 ? `, repeat ${row.repeat}` : "")), gist];
}

function picture({ file, link }) {
  if (!file) return h("p.note", null, `An image that is not shown: ${link}`);
  return h("a", { href: file, target: "_blank" }, h("img", { src: file, alt: "An image that the model was given" }));
}

const attemptOf = async ({ cell, page, id }) => (await loadShard(`${cell.shard}-${page}`))[id];

async function caseBlocks(row) {
  const [{ messages: sent }] = await attemptOf(row);
  const { turns, logged, expected, rubric, tags, origin } = await caseOf(row);
  const labels = { user: sent ? "Case" : "Prompt", tool: "Tool result" };
  const drawn = turns.map(([role, text, images]) => [
    block(labels[role] ?? role, text),
    images.length && h("div.block.pictures", null, images.map(picture)),
  ]);
  const earlier = logged ? drawn.splice(0, turns.length - (turns.at(-1)[0] === "tool" ? 2 : 1)) : [];
  return [
    earlier.length && folded(counted(earlier.length, "earlier message"), h("div.earlier", null, earlier)),
    drawn,
    block(logged ? "Logged reply" : "Expected", expected),
    block("Rubric", rubric),
    h("p.note", null, [...tags, origin].filter(Boolean).join(" · ")),
  ];
}

async function attemptBlocks(row) {
  const [[found, score], { failure }] = [await attemptOf(row), row];
  const tokens = (found.calls ?? []).map((call) => call.output_tokens);
  const pre = (content) => content && h("pre", { tabindex: 0 }, content);
  const diffLine = (line) => h(line[0] === "+" ? "ins" : line[0] === "-" ? "del" : "span", null, `${line}\n`);
  const small = [
    found.wall_s && duration(found.wall_s),
    tokens.length && !tokens.includes(null) && counted(sum(tokens), "token"),
    found.max_tokens && `cap ${fixed(found.max_tokens, 0)}`,
    found.deadline_s && `deadline ${fixed(found.deadline_s, 0)} s`,
    found.solver?.profile && `profile ${found.solver.profile}`,
    Object.entries(found.solver?.interventions ?? {}).map(([kind, count]) => `${words(kind)} ×${count}`),
    found.machine && `on ${found.machine}`,
    Object.entries(score.parts ?? {}).map(([name, value]) => `${name} ${fixed(value, 2)}`),
    (score.marks ?? []).map(words),
  ];
  return [
    folded("Before the prompt", pre(found.messages?.slice(0, -1).map(({ role, content }) => `${role}: ${content}`).join("\n\n"))),
    block("Prompt", found.messages?.at(-1).content),
    folded("Earlier replies", pre(found.earlier_replies?.join("\n\n"))),
    folded("Earlier tries", pre(found.earlier_tries?.map(({ role, content }) => `${role}: ${content}`).join("\n\n"))),
    folded("Reasoning", pre(found.reasoning)),
    block("Reply", found.reply ?? (!found.tool_calls && "(none)")),
    block("Tool calls", found.tool_calls?.map((call) => `${call.name}(${call.arguments})`).join("\n")),
    block(failure ? `Why points were lost: ${words(failure)}` : "Reason", score.reason ?? found.detail, "pre.reason"),
    folded("Transcript", pre(found.artifacts?.transcript)),
    folded("Diff", pre(found.artifacts?.diff?.split("\n").map(diffLine))),
    h("p.note", null, small.flat().filter(Boolean).join(" · ")),
  ];
}

/** Draws rows that load their text when they are opened, a page at a time. The first starts open. */
function caseList(items, summary, body) {
  const list = h("div.cases");
  const more = h("button.button", { onclick: () => extend() });
  const row = (item) => {
    const load = () => details.open && details.children.length === 1 && details.append(later("div.case", () => body(item)));
    const details = h("details", { open: item === items[0], ontoggle: load }, h("summary", null, summary(item)));
    load();
    return details;
  };
  const extend = () => {
    list.append(...items.slice(list.children.length, list.children.length + PAGE_ROWS).map(row));
    fill(more, `Show more (${fixed(items.length - list.children.length, 0)} left)`).hidden = list.children.length === items.length;
  };
  extend();
  return [list, more];
}

function cellDrawer(candidate, cell) {
  const { score } = placingOf(candidate, cell.task);
  const own = site.cells.filter((each) => each.candidate === candidate.id).map((each) => [each.task, each.task]);
  const range = isBestOf() ? `best of ${cell.repeats}` : score && `95% interval ${points(score.low)}–${points(score.high)}`;
  const beside = () => go({ view: "replies", task: cell.task, a: candidate.label, b: null, open: null, on: null, only: null });
  const provenance = [
    ...candidate.facts,
    ["task version", cell.version],
    ["hardware", cell.machines.join("\n")],
    ["last attempt", cell.ended_at && new Date(1000 * cell.ended_at).toLocaleString()],
  ];
  const written = later("div", () => loadShard(cell.shard).then((shard) => facts(Object.entries(shard.words)), () => null));
  return h("div.drawer", null,
    h("div.drawer-head", null,
      h("div", null, h("h2", null, candidate.name), h("p.note", null, candidate.badges.join(" · "))),
      h("button.button", { onclick: () => document.querySelector("dialog").close(), "data-key": "close" }, "Close")),
    h("div.row", null, chooser("on", "Task", own, cell.task, { only: null }), h("button.button", { onclick: beside }, "Side by side")),
    h("p.figure", null, percent(meanOn(candidate, cell.task)), h("small", null, range && ` ${range}`)),
    h("p.statuses", null, statusCounts(totalsOf([cell]))),
    cell.figures.length && folded("Figures", facts(cell.figures.map((each) => [each.name, [...figureTexts(each), each.note].join(" ")]))),
    folded("Settings, fingerprints and hardware", h("div.facts", null, facts(provenance), written)),
    later("div", async () => cellAttempts(cell, await attemptsOf(cell))));
}

function cellAttempts(cell, rows) {
  const current = rows.filter((row) => !row.retired);
  const groups = new Map([["failed", current.filter(hasFailed)], ["all", current], ["retired", rows.filter((row) => row.retired)]]);
  const chosen = query.get("only") ?? [...groups.keys()].find((key) => groups.get(key).length) ?? "all";
  const [, kind, wanted] = chosen.match(/^(failure|needle):(.*)/s) ?? [];
  const caseIds = cell.needles.find(([length, position]) => `${length}-${position}` === wanted)?.[3] ?? [];
  if (kind) groups.set(chosen, current.filter((row) => (kind === "needle" ? caseIds.includes(row.caseId) : row.failure === wanted)));
  const label = (key) => (kind && key === chosen ? (kind === "needle" ? "This cell" : words(wanted)) : key);
  const options = [...groups].filter(([key, some]) => key !== "retired" || some.length).map(([key, some]) => [key, `${label(key)} ${fixed(some.length, 0)}`]);
  const summary = (row) => [
    caseHeading(row),
    h("span.note", null, row.failure && words(row.failure)),
    verdict(row),
  ];
  const shown = groups.get(chosen) ?? [];
  return [
    segments("only", options, chosen),
    chosen === "retired" && h("p.notice", null, "The task has since lost or reworded these cases, so they count in no mean."),
    shown.length ? caseList(shown, summary, (row) => Promise.all([caseBlocks(row), attemptBlocks(row)])) : empty("None", "No attempt is of this kind."),
  ];
}

function repliesView({ tasks, rows }) {
  const selected = distinct([...rows.map((row) => row.candidate), ...selectedCandidates()]);
  const entered = (task) => selected.filter((each) => cellOf(each, task));
  const readable = distinct([...tasks, ...site.cells.map((cell) => cell.task)]).filter((task) => entered(task).length > 1);
  if (!readable.length) return empty("Nothing to put side by side", "This needs two candidates that ran the same task.", "tryouts run A B --tasks TASK");
  const task = readable.find((each) => each === query.get("task")) ?? readable[0];
  const pick = (key, among) => among.find((each) => each.label === query.get(key)) ?? among[0];
  const a = pick("a", entered(task));
  const b = pick("b", entered(task).filter((each) => each !== a));
  const names = (other) => entered(task).filter((each) => each !== other).map((each) => [each.label, each.name]);
  const choosers = [chooser("task", "Task", readable.map((each) => [each, each]), task), chooser("a", "A", names(), a.label), chooser("b", "B", names(a), b.label)];
  const content = later("div.padded", async () => replyPairs(...(await Promise.all([a, b].map((each) => attemptsOf(cellOf(each, task)))))));
  return panel("Side by side", "Two candidates' replies to the same cases.", content, h("div.row", null, choosers));
}

function replyPairs(ofA, ofB) {
  const key = (row) => JSON.stringify([row.name, isBestOf() || row.repeat]);
  const partners = new Map(ofB.filter((row) => !row.retired).map((row) => [key(row), row]));
  const pairs = ofA.filter((row) => !row.retired && partners.has(key(row))).map((row) => [row, partners.get(key(row))]);
  const groups = {
    disagree: ["Disagree", ([a, b]) => a.value !== b.value],
    a: ["A better", ([a, b]) => b.value !== null && a.value > b.value],
    b: ["B better", ([a, b]) => a.value !== null && b.value > a.value],
    all: ["All", () => true],
  };
  const chosen = Object.keys(groups).find((each) => each === query.get("where")) ?? (pairs.some(groups.disagree[1]) ? "disagree" : "all");
  const options = Object.entries(groups).map(([each, [label, holds]]) => [each, `${label} ${fixed(pairs.filter(holds).length, 0)}`]);
  const side = async (row) => h("div", null, h("h3", null, candidates.get(row.cell.candidate).name, verdict(row)), await attemptBlocks(row));
  const body = async (pair) => [await caseBlocks(pair[0]), h("div.pairs", null, await Promise.all(pair.map(side)))];
  const summary = (pair) => [caseHeading(pair[0]), pair.map(verdict)];
  const shown = pairs.filter(groups[chosen][1]);
  const none = pairs.length ? "No case is of this kind." : "They ran different cases. Run both with the same --seed.";
  return [segments("where", options, chosen), shown.length ? caseList(shown, summary, body) : empty("None", none)];
}
