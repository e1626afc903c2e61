// Tables of shaded cells: tasks, failures and needles.

const DARKEST_SHARE = 0.25; // the darkest shade takes at least this share of the attempts, so a rare fault looks pale

const rowHeading = (text) => h("th", { scope: "row" }, h("span.name", null, text));
const columnHeadings = (names) => names.map((name) => h("span.column", { title: name }, name));
const noValue = (title) => h("span.heat.none", { title }, "·");

/** Heads a row with a candidate's name. A narrow screen shows only the part that sets it apart. */
const candidateHeading = ({ name, short, tool }) =>
  h("th", { scope: "row", title: name }, h("span.name.long", null, name, tool && ` (from ${tool})`), h("span.name.short", null, short));

/** Makes a button that opens the attempts of a cell, or `only` some of them. */
function cellButton(classes, cell, { only = null, ...properties }, ...content) {
  const onclick = () => go({ ...DRAWER_KEYS, open: candidates.get(cell.candidate).address, on: cell.task, only });
  return h(`button${classes}`, { onclick, "data-key": `${cell.candidate} ${cell.task} ${only}`, ...properties }, content);
}

const heatButton = (cell, value, properties, ...content) =>
  cellButton(value === null ? ".heat.none" : ".heat", cell, { "--value": value, ...properties }, content);

function tasksView({ board, tasks, rows }) {
  const heat = (candidate, task) => {
    const [cell, score] = [cellOf(candidate, task), meanOn(candidate, task)];
    if (!cell) return noValue("Not run");
    const unfinished = Object.keys(cell.statuses).some((status) => status !== "completed");
    return heatButton(cell, score, { "data-flagged": unfinished, "aria-label": `${candidate.name} on ${task}: ${percent(score)}` }, points(score));
  };
  site.taskCells ??= new Map(); // kept, since a filter would spend most of its time making a thousand of them again
  const kept = (candidate, task) => remembered(site.taskCells, `${isBestOf()} ${candidate.id} ${task}`, () => h("td", null, heat(candidate, task)));
  const isSuite = board.kind === "suite";
  const lines = rows.map(({ candidate, mean }) =>
    h("tr", null, candidateHeading(candidate), isSuite && h("td.num.score", null, points(mean)), tasks.map((task) => kept(candidate, task))));
  const headings = ["Candidate", isSuite && (isBestOf() ? ".num:Best-of" : ".num:Mean"), ...columnHeadings(tasks)];
  const about = "Choose a cell to read its attempts. A corner marks attempts that were not completed.";
  return panel(`${isBestOf() ? "Best-of scores" : "Scores"} by task`, about, table(tasks.length > 10 ? "grid.many" : "grid", headings, lines));
}

/** Returns the kinds of trouble that some rows have, the commonest first. `field` is "failures" or "statuses". */
function troublesOf(rows, field) {
  const countIn = (cell, kind) => (Object.hasOwn(cell[field], kind) ? cell[field][kind] : 0);
  const total = (cells, kind) => sum(cells.map((cell) => countIn(cell, kind)));
  const every = rows.flatMap((row) => row.cells);
  const kinds = distinct(every.flatMap((cell) => Object.keys(cell[field]))).filter((kind) => kind !== "completed");
  return { kinds: sortedBy(kinds, (kind) => -total(every, kind)), countIn, total };
}

function failuresView({ tasks, rows }) {
  const grid = (field, only, title, about) => {
    const { kinds, countIn, total } = troublesOf(rows, field);
    const most = Math.max(DARKEST_SHARE, ...rows.flatMap((row) => kinds.map((kind) => total(row.cells, kind) / (row.attempts || 1))));
    const heat = ({ candidate, cells, attempts }, kind) => {
      const count = total(cells, kind);
      const properties = { only: `${only}:${kind}`, "aria-label": `${candidate.name}: ${count} ${words(kind)}` };
      return count ? heatButton(least(cells, (cell) => -countIn(cell, kind)), count / attempts / most, properties, whole(count)) : noValue("None");
    };
    const line = (row) =>
      h("tr", null, candidateHeading(row.candidate), h("td.num", null, whole(row.attempts)), kinds.map((kind) => h("td", null, heat(row, kind))));
    const headings = ["Candidate", ".num:Attempts", ...columnHeadings(kinds.map(words))];
    return kinds.length && panel(title, about, table(`grid.faults${kinds.length > 10 ? ".many" : ""}`, headings, rows.map(line)));
  };
  const remedies = rows.flatMap(({ candidate, cells }) => cells.flatMap((cell) => cell.remedies.map((text) => [`${candidate.name} on ${cell.task}: `, text])));
  const panels = [
    grid("failures", "failure", "Why points were lost", "Shaded by their share of the attempts. A cell opens the task that has the most of them."),
    grid("statuses", "status", "Attempts that were not completed", "Errors, skips and unsure replies have no score. The others are also counted above, if they lost points."),
    remedies.length && panel("What may help", null, h("ul.padded.remedies", null, remedies.map(([where, text]) => h("li", null, h("b", null, where), prose(text))))),
  ];
  return panels.some(Boolean) ? panels : empty("No failures", `Every attempt at ${counted(tasks.length, "task")} was completed, and none lost points.`);
}

const needleCandidates = () => distinct(site.cells.filter((cell) => cell.needles.length).map((cell) => candidates.get(cell.candidate)));

function selectedNeedles() {
  const selected = selectedCandidates().map((each) => each.id);
  return site.cells.filter((cell) => cell.needles.length && selected.includes(cell.candidate));
}

function needleView() {
  const found = selectedNeedles();
  if (!found.length) {
    return empty("No needle results", "See how far into a long text each candidate still finds a fact.", "tryouts run CANDIDATE --tasks needle");
  }
  const axis = (index) => distinct(found.flatMap((cell) => cell.needles.map((each) => each[index]))).sort((a, b) => a - b);
  const [lengths, positions] = [axis(0), axis(1)];
  const heat = (cell, length, position) => {
    const score = cell.needles.find((each) => each[0] === length && each[1] === position)?.[2] ?? null;
    if (score === null) return noValue("Not run, or beyond its window");
    const properties = { only: `needle:${length}-${position}`, "aria-label": `${length} tokens, ${position}% in: ${percent(score)}` };
    return heatButton(cell, score, properties, score === 1 ? "✓" : score ? whole(100 * score) : "✕");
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

const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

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
