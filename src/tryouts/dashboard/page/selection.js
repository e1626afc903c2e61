// What the query string selects. Intervals and ties come with the data: only weighted means are worked out here.
"use strict";

const site = shards.get("site");
const candidates = new Map(site.candidates.map((each) => [each.id, each]));
const boards = new Map(site.boards.map((each) => [each.id, each]));
const cells = new Map(site.cells.map((each) => [`${each.candidate} ${each.task}`, each]));
const entries = new Map(site.boards.flatMap((b) => b.entries.map((each) => [`${each.candidate} ${b.id}`, each])));
const cellOf = (candidate, task) => cells.get(`${candidate.id} ${task}`);
const entryOf = (candidate, board) => entries.get(`${candidate.id} ${board}`);
const labelled = (label) => site.candidates.find((each) => each.label === label);
const attemptsIn = (entry) => sum(Object.values(entry.statuses));

const FACETS = ["candidate", "model", "family", "runtime", "settings", "thinking", "agent", "provider", "result", "machine", "source"];

let query = new URLSearchParams(location.search);

/** A list sets several values, and null none. */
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

const currentBoard = () => boards.get(query.get("board")) ?? site.boards[0];
const isBestOf = () => query.has("best");

function facetOf(candidate, facet, board = currentBoard()) {
  if (facet === "candidate") return [candidate.label];
  if (facet !== "result") return candidate.facets[facet];
  const entry = board && entryOf(candidate, board.id);
  if (!entry) return [];
  const mean = entry.score?.mean;
  const result = mean === undefined ? "unscored" : mean > 1 - 1e-9 ? "passed" : mean ? "partly passed" : "failed";
  return [result, ...Object.keys(entry.statuses).filter((status) => status !== "completed").map(words)];
}

/** Values of one filter are alternatives; all filters must hold. */
function selectedCandidates() {
  const filters = FACETS.map((facet) => [facet, query.getAll(facet)]).filter(([, wanted]) => wanted.length);
  return site.candidates.filter((each) =>
    filters.every(([facet, wanted]) => facetOf(each, facet).some((value) => wanted.includes(value))),
  );
}

function meanOn(candidate, task) {
  return (isBestOf() ? cellOf(candidate, task)?.best : entryOf(candidate, task)?.score?.mean) ?? null;
}

/** The leaderboard of the selection: its tasks, and a row for each candidate, the best first. */
function standings(board = currentBoard()) {
  const entered = selectedCandidates().filter((each) => entryOf(each, board.id));
  const scored = entered.filter((each) => board.shares.some(([task]) => meanOn(each, task) !== null));
  const isShared = ([task]) => scored.every((each) => meanOn(each, task) !== null);
  const shares = query.has("shared") ? board.shares.filter(isShared) : board.shares;
  const tasks = shares.map(([task]) => task);
  const same = (other) => other?.shares.length === tasks.length && other.shares.every(([t]) => tasks.includes(t));
  const source = [board, boards.get(`shared:${board.id.slice("suite:".length)}`), boards.get(tasks[0])].find(same);
  const rows = entered.map((each) => standing(each, shares, source));
  const ranked = rows.filter((row) => row.mean !== null && !row.candidate.tool);
  const tested = Boolean(source) && !isBestOf();
  for (const row of ranked) {
    if (tested) {
      const beats = (a, b) => source.beats[a.candidate.id].includes(b.candidate.id);
      const [above, below] = [ranked.filter((other) => beats(other, row)), ranked.filter((other) => beats(row, other))];
      row.rank = [1 + above.length, ranked.length - below.length];
    }
    row.tied = row.rank?.[0] === 1;
  }
  const best = (a, b) => (b.mean ?? -1) - (a.mean ?? -1);
  const others = rows.filter((row) => !ranked.includes(row)).sort(best);
  const uneven = tasks.some((task) => distinct(ranked.map((row) => cellOf(row.candidate, task).cases)).length > 1);
  return { board, tasks, tested, uneven, ranked: ranked.sort(best), others, rows: [...ranked, ...others] };
}

function standing(candidate, shares, source) {
  const parts = shares.map(([task]) => entryOf(candidate, task)).filter(Boolean);
  const missing = shares.filter(([task]) => meanOn(candidate, task) === null).map(([task]) => task);
  const entry = source && entryOf(candidate, source.id);
  const score = isBestOf() ? null : entry?.score;
  const plainMean = () => (missing.length ? null : weightedMean(shares.map(([t, share]) => [meanOn(candidate, t), share])));
  const counts = new Map();
  for (const [status, count] of (entry ? [entry] : parts).flatMap((each) => Object.entries(each.statuses))) {
    counts.set(status, (counts.get(status) ?? 0) + count);
  }
  return {
    candidate,
    missing,
    mean: entry && !isBestOf() ? (score?.mean ?? null) : plainMean(),
    low: score?.low,
    high: score?.high,
    statuses: [...counts],
    attempts: sum([...counts.values()]),
    planned: sum(parts.map((each) => each.planned ?? 0)),
    opinions: distinct(parts.flatMap((each) => Object.keys(each.opinions))),
    seconds: entry?.seconds ?? weightedMean(parts.filter((p) => p.seconds).map((p) => [p.seconds, attemptsIn(p)])),
    cells: shares.map(([task]) => cellOf(candidate, task)).filter(Boolean),
  };
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = plain(value).replace(/^(?=\s*[=+\-@＝＋－＠]|\t)/, "'");
  return /[",\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** The columns of dataset/results.csv, and how each score was taken. */
function selectionCsv() {
  const shown = standings();
  const parts = shown.board.kind === "suite" ? shown.tasks.filter((task) => boards.has(task)) : [];
  const lines = [shown, ...parts.map((task) => standings(boards.get(task)))].flatMap(({ board, tasks, rows }) =>
    rows
      .filter((row) => shown.rows.some((each) => each.candidate === row.candidate))
      .map(({ candidate, ...row }) => ({
        ...site.columns,
        ...Object.fromEntries(row.statuses),
        ...candidate.columns,
        ...cellOf(candidate, board.id)?.columns,
        task: board.name,
        score: row.mean,
        low: row.low,
        high: row.high,
        best_rank: row.rank?.[0],
        worst_rank: row.rank?.[1],
        attempts: row.attempts,
        seconds_an_attempt: row.seconds,
        method: (isBestOf() ? "best of repeats" : "mean") + (tasks.length < board.shares.length ? ", shared tasks" : ""),
      })),
  );
  return csv(lines);
}

function timingsCsv() {
  const selected = selectedCandidates().map((each) => each.id);
  const shown = site.timings.filter((each) => selected.includes(each.candidate));
  return csv(shown.map((each) => ({ ...each, candidate: candidates.get(each.candidate).label, flags: each.flags.join(" ") })));
}

function csv(lines) {
  const rows = [Object.keys(lines[0] ?? {}), ...lines.map(Object.values)];
  return rows.map((row) => `${row.map(csvCell).join(",")}\n`).join("");
}
