// What the query string selects. Order, ranks, intervals, the answer and CSV lines all come from Python.
"use strict";

const received = shards.get("site");
const site = { ...received, candidates: Object.values(received.candidates), cells: Object.values(received.cells).flatMap(Object.values) };
const candidates = new Map(site.candidates.map((each) => [each.id, each]));
const boards = new Map(site.boards.map((each) => [each.id, each]));
const cells = new Map(site.cells.map((each) => [`${each.candidate} ${each.task}`, each]));
const placings = new Map(site.boards.flatMap((b) => b.leaderboard.placings.map((p) => [`${p.candidate} ${b.id}`, p])));
const cellOf = (candidate, task) => cells.get(`${candidate.id} ${task}`);
const cellsOf = (candidate, board) => board.tasks.map((task) => cellOf(candidate, task)).filter(Boolean);
const placingOf = (candidate, board) => placings.get(`${candidate.id} ${board}`);
const labelled = (label) => site.candidates.find((each) => each.label === label);

const FACETS = ["candidate", "model", "family", "runtime", "settings", "thinking", "agent", "provider", "result", "machine", "source"];

// The page shows a board of shared tasks as its suite's board, narrowed to those tasks.
const firstBoard = boards.get(site.boards[0]?.id.replace(/^shared:/, "suite:")) ?? site.boards[0];

let query = readQuery();

function readQuery() {
  const found = new URLSearchParams(location.search);
  if (!found.has("board") && site.boards[0]?.kind === "shared") {
    found.set("board", firstBoard.id);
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

const currentBoard = () => boards.get(query.get("board")) ?? firstBoard;
const isBestOf = () => query.has("best");

function facetOf(candidate, facet, board = currentBoard()) {
  if (facet === "candidate") return [candidate.label];
  if (facet !== "result") return candidate.facets[facet];
  const placing = board && placingOf(candidate, board.id);
  if (!placing) return [];
  const mean = placing.score?.mean;
  const result = mean === undefined ? "unscored" : mean > 1 - 1e-9 ? "passed" : mean ? "partly passed" : "failed";
  const statuses = distinct(cellsOf(candidate, board).flatMap((cell) => Object.keys(cell.statuses)));
  return [result, ...statuses.filter((status) => status !== "completed").map(words)];
}

/** Returns the candidates that match at least one value of every filter. */
function selectedCandidates() {
  const filters = FACETS.map((facet) => [facet, query.getAll(facet)]).filter(([, wanted]) => wanted.length);
  return site.candidates.filter((each) =>
    filters.every(([facet, wanted]) => facetOf(each, facet).some((value) => wanted.includes(value))),
  );
}

function meanOn(candidate, task) {
  return (isBestOf() ? cellOf(candidate, task)?.best : placingOf(candidate, task)?.score?.mean) ?? null;
}

/**
 * Returns the selected tasks of a board, and a row for each selected candidate. `source` is the board that Python made
 * for exactly those tasks. Without one, or with best-of, nothing is `tested`, and rows have only a weighted mean.
 */
function standings(board = currentBoard()) {
  const entered = selectedCandidates().filter((candidate) => placingOf(candidate, board.id));
  const scored = entered.filter((candidate) => board.shares.some(([task]) => cellOf(candidate, task)?.weight));
  const isShared = ([task]) => scored.every((candidate) => cellOf(candidate, task)?.graded_weight);
  const shares = query.has("shared") ? board.shares.filter(isShared) : board.shares;
  const tasks = shares.map(([task]) => task);
  const same = (other) => other?.shares.length === tasks.length && other.shares.every(([t]) => tasks.includes(t));
  const source = [board, boards.get(`shared:${board.id.slice("suite:".length)}`), boards.get(tasks[0])].find(same);
  const tested = Boolean(source) && !isBestOf();
  const rowOf = (candidate) => standing(candidate, shares, source ?? { tasks }, tested && placingOf(candidate, source.id));
  const place = (row) => source.leaderboard.placings.indexOf(row.placing) + 1 || Infinity;
  const rows = entered.map(rowOf).sort((a, b) => (tested ? place(a) - place(b) : (b.mean ?? -1) - (a.mean ?? -1)));
  const ranked = rows.filter((row) => (tested ? row.rank : row.mean !== null && !row.candidate.tool));
  const others = rows.filter((row) => !ranked.includes(row));
  return { board, source, tasks, tested, ranked, others, rows: [...ranked, ...others], rowOf };
}

function standing(candidate, shares, source, placing) {
  const own = cellsOf(candidate, source);
  const missing = shares.map(([task]) => task).filter((task) => meanOn(candidate, task) === null);
  const untestedMean = () => (missing.length ? null : weightedMean(shares.map(([t, share]) => [meanOn(candidate, t), share])));
  return {
    candidate,
    placing,
    missing,
    rank: placing?.rank,
    ...(placing ? (placing.score ?? { mean: null }) : { mean: untestedMean() }),
    ...totalsOf(own),
    opinions: distinct(own.flatMap((cell) => cell.opinions)),
    seconds: weightedMean(own.filter((cell) => cell.seconds).map((cell) => [cell.seconds, sum(Object.values(cell.statuses))])),
  };
}

/** Adds up the attempts of some cells. */
function totalsOf(cells) {
  const statuses = new Map();
  for (const [status, count] of cells.flatMap((cell) => Object.entries(cell.statuses))) {
    statuses.set(status, (statuses.get(status) ?? 0) + count);
  }
  return { cells, statuses: [...statuses], attempts: sum([...statuses.values()]), planned: sum(cells.map((cell) => cell.planned)) };
}

/** Picks the CSV lines of the selected candidates, on the board and on each of its selected tasks. */
function selectedScoreLines(ready) {
  const { source, tasks, rows } = standings();
  const byBoard = new Map(Object.entries(isBestOf() ? ready.best : ready.mean));
  const linesOf = (board) => rows.map((row) => byBoard.get(board)?.[row.candidate.id]);
  return [ready.header, ...distinct([source?.id, ...tasks]).flatMap(linesOf).filter(Boolean)];
}

function selectedTimingLines(ready) {
  const selected = selectedCandidates().map((candidate) => candidate.id);
  return [ready.timingHeader, ...ready.timings.filter(([id]) => selected.includes(id)).map(([, line]) => line)];
}
