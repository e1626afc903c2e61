// Tables of shaded cells: tasks, needles and types of failure.
"use strict";

const shade = (value) => (value === null ? ".heat.none" : value > 0.58 ? ".heat.strong" : ".heat");
const rowHeading = (text) => h("th", { scope: "row", title: text }, h("span.name", null, text));
const slanted = (names) => names.map((name) => h("span.slant", { title: name }, name));

/** A button that opens the attempts of a cell. */
function cellButton(classes, cell, { only = null, ...properties }, text) {
  const onclick = () => go({ open: candidates.get(cell.candidate).label, on: cell.task, only });
  return h(`button${classes}`, { onclick, "data-key": `${cell.candidate} ${cell.task} ${only}`, ...properties }, text);
}

const taskCells = new Map(); // kept, since a filter would spend most of its time making a thousand of them again

function tasksView({ board, tasks, rows }) {
  const heat = (candidate, task) => {
    const [cell, mean] = [cellOf(candidate, task), meanOn(candidate, task)];
    if (!cell) return h("span.heat.none", { title: "Not run" }, "·");
    const unfinished = Object.keys(cell.statuses).some((status) => status !== "completed");
    const properties = { "--value": mean, "aria-label": `${candidate.name} on ${task}: ${percent(mean)}` };
    return cellButton(shade(mean) + (unfinished ? ".flagged" : ""), cell, properties, points(mean));
  };
  const kept = (candidate, task) => {
    const key = `${isBestOf()} ${candidate.id} ${task}`;
    return taskCells.get(key) ?? taskCells.set(key, h("td", null, heat(candidate, task))).get(key);
  };
  const whole = board.kind === "suite";
  const lines = rows.map(({ candidate, mean }) =>
    h("tr", null,
      rowHeading(candidate.name + (candidate.tool ? ` (from ${candidate.tool})` : "")),
      whole && h("td.num.score", null, points(mean)),
      tasks.map((task) => kept(candidate, task))),
  );
  const headings = ["Candidate", ...(whole ? [isBestOf() ? ".num:Best-of" : ".num:Mean"] : []), ...slanted(tasks)];
  const about = "Choose a cell to read its attempts. A corner marks attempts that were not completed.";
  const title = `${isBestOf() ? "Best-of scores" : "Scores"} by task`;
  return panel(title, about, table(tasks.length > 10 ? "grid.many" : "grid", headings, lines));
}

function failuresView({ tasks, rows }) {
  const countOf = (cell, type) => (Object.hasOwn(cell.failures, type) ? cell.failures[type] : 0);
  const total = (cells, type) => sum(cells.map((cell) => countOf(cell, type)));
  const every = rows.flatMap((row) => row.cells);
  const totals = distinct(every.flatMap((cell) => Object.keys(cell.failures))).map((type) => [type, total(every, type)]);
  const types = totals.sort((a, b) => b[1] - a[1]).map(([type]) => type);
  if (!types.length) return empty("No failures", `No graded attempt lost points on ${counted(tasks.length, "task")}.`);
  const most = Math.max(...rows.flatMap((row) => types.map((type) => total(row.cells, type) / (row.attempts || 1))));
  const heat = ({ candidate, cells, attempts }, type) => {
    const count = total(cells, type);
    if (!count) return h("span.heat.none", null, "·");
    const value = count / attempts / most;
    const properties = { only: `failure:${type}`, "--value": value, "aria-label": `${candidate.name}: ${count} ${words(type)}` };
    return cellButton(shade(value), least(cells, (cell) => -countOf(cell, type)), properties, fixed(count, 0));
  };
  const lines = rows.map((row) =>
    h("tr", null, rowHeading(row.candidate.name), h("td.num", null, fixed(row.attempts, 0)), types.map((type) => h("td", null, heat(row, type)))),
  );
  const about = "Attempts that lost points, shaded by their share. A cell opens the task that has the most of them.";
  const headings = ["Candidate", ".num:Attempts", ...slanted(types.map(words))];
  return panel("Types of failure", about, table(`grid.faults${types.length > 10 ? ".many" : ""}`, headings, lines));
}

function needleView() {
  const selected = selectedCandidates().map((each) => each.id);
  const found = site.cells.filter((cell) => cell.needles.length && selected.includes(cell.candidate));
  if (!found.length) {
    return empty("No needle results", "See how far into a long text each candidate still finds a fact.", "tryouts run CANDIDATE --tasks needle");
  }
  const axis = (index) => distinct(found.flatMap((cell) => cell.needles.map((each) => each[index]))).sort((a, b) => a - b);
  const [lengths, positions] = [axis(0), axis(1)];
  const heat = (cell, length, position) => {
    const mean = cell.needles.find((each) => each[0] === length && each[1] === position)?.[2] ?? null;
    if (mean === null) return h("span.heat.none", { title: "Not run, or beyond its window" }, "·");
    const label = `${length} tokens, ${position}% in: ${percent(mean)}`;
    const text = mean === 1 ? "✓" : mean ? fixed(100 * mean, 0) : "✕";
    return cellButton(shade(mean), cell, { only: `needle:${length}-${position}`, "--value": mean, "aria-label": label }, text);
  };
  const severalTasks = distinct(found.map((cell) => cell.task)).length > 1;
  const grid = (cell) =>
    h("figure", null,
      h("figcaption", null, candidates.get(cell.candidate).name, severalTasks && h("span.note", null, ` ${cell.task}`)),
      table("grid.needles", [".rank:At", ...lengths.map((each) => (each % 1024 ? `${each}` : `${each / 1024}k`))],
        positions.map((at) => h("tr", null, h("th", { scope: "row" }, `${at}%`), lengths.map((length) => h("td", null, heat(cell, length, at)))))));
  const about = "Whether one fact is found, by the text's length in tokens and the fact's position. A dot was not run.";
  return panel("Needle in a long text", about, h("div.multiples", null, found.map(grid)));
}
