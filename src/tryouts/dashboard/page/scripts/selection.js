// The results, and the part of them that the address selects. Order, ranks, intervals and the answer come from Python.

let site, candidates, boards, placings;

function adopt(results) {
  site = { ...results, candidates: Object.values(results.candidates), cells: Object.values(results.cells).flatMap(Object.values) };
  site.cellAt = new Map(site.cells.map((each) => [`${each.candidate} ${each.task}`, each]));
  candidates = new Map(site.candidates.map((each) => [each.id, each]));
  boards = new Map(site.boards.map((each) => [each.id, each]));
  placings = new Map(site.boards.flatMap((b) => b.leaderboard.placings.map((p) => [`${p.candidate} ${b.id}`, p])));
}

const cellOf = (candidate, task) => site.cellAt.get(`${candidate.id} ${task}`);
const cellsOf = (candidate, board) => board.tasks.map((task) => cellOf(candidate, task)).filter(Boolean);
const placingOf = (candidate, board) => placings.get(`${candidate.id} ${board}`);
const isBestOf = () => query.has("best");

// The page shows a board of shared tasks as its suite's board, narrowed to those tasks.
const firstBoard = () => boards.get(site.boards[0]?.id.replace(/^shared:/, "suite:")) ?? site.boards[0];
const currentBoard = () => (query.has("board") ? boards.get(query.get("board")) : firstBoard());

/** Finds the candidate that an address names. A label may pass to a later run, so links add the fingerprint. */
function addressed(name) {
  const tests = [(each) => each.address === name, (each) => each.label === name, (each) => name?.endsWith(each.address.slice(each.label.length))];
  return tests.map((test) => site.candidates.find(test)).find(Boolean);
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
  const shares = query.has("shared") && board.kind === "suite" ? board.shares.filter(isShared) : board.shares;
  const tasks = shares.map(([task]) => task);
  const same = (other) => other?.shares.length === tasks.length && other.shares.every(([t]) => tasks.includes(t));
  const source = [board, boards.get(`shared:${board.id.slice("suite:".length)}`), boards.get(tasks[0])].find(same);
  const tested = Boolean(source) && !isBestOf();
  const rowOf = (candidate) => ({
    ...standing(candidate, shares, source ?? { tasks }, tested && placingOf(candidate, source.id)),
    isClose: tested && source.leaderboard.close.includes(candidate.id),
  });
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
