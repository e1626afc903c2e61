// What a task shows beside its mean: a rating, confusions between labels, and scores by field or by tag.

const MAX_MATRIX_LABELS = 8; // with more, some confusions may be past the limit on figures
const MAX_SIDE_BY_SIDE = 6; // with more candidates, each gets a row instead of a column
const FIGURE_KINDS = {
  other: ["Figures of", "Parts of the score, such as the fields of a JSON reply, with 95% intervals where they are known."],
  tag: ["Scores by tag on", "With 95% intervals. A cell opens those cases."],
  confusion: ["Confusions on", "The share of one label's cases that were given another. A cell opens them."],
  label: ["Labels of", "Recall is how many of a label's cases were found, and precision how often giving it was right."],
};

const cellsWithFigures = (task, rows) => rows.map((row) => cellOf(row.candidate, task)).filter((cell) => cell?.figures.length);

function figuresView({ tasks, rows }) {
  const panels = tasks.flatMap((task) => figurePanels(task, rows));
  const advice = "Some tasks have a rating, or scores by part. Your own have scores by tag, by label and by JSON field.";
  return panels.length ? panels : empty("No figures", advice, "tryouts run CANDIDATE --tasks instruct");
}

function figurePanels(task, rows) {
  const cells = cellsWithFigures(task, rows);
  return Object.entries(FIGURE_KINDS).flatMap(([kind, [title, about]]) => {
    const figures = cells.flatMap((cell) => cell.figures.filter((each) => each.kind === kind));
    if (!figures.length) return [];
    const labels = distinct(cells.flatMap((cell) => cell.figures.flatMap((each) => each.labels))).sort();
    const isMatrix = kind === "confusion" && labels.length <= MAX_MATRIX_LABELS;
    const content = isMatrix
      ? h("div.multiples", null, cells.map((cell) => confusionMatrix(cell, labels)))
      : figuresTable(cells, distinct(figures.map((each) => each.name)), kind);
    return panel(`${title} ${task}`, about, [content, figureNotes(cells, kind)]);
  });
}

function figureBox(cell, figure, ...content) {
  if (!figure) return noValue("None");
  const [share, title] = [figure.unit === null ? figure.value : 0, dotted([figure.name, figure.cases && counted(figure.cases, "case")])];
  if (figure.kind === "other") return h("span.heat", { "--value": share, title }, content);
  return heatButton(cell, share, { only: `figure:${figure.name}`, title, "data-kind": figure.kind }, content);
}

function figuresTable(cells, names, kind) {
  const box = (cell, name) => {
    const figure = cell.figures.find((each) => each.name === name && each.kind === kind);
    const [value, range] = figure?.texts ?? [];
    return h("td", null, figureBox(cell, figure, value, h("small", null, range)));
  };
  const who = (cell) => candidates.get(cell.candidate);
  return cells.length <= MAX_SIDE_BY_SIDE
    ? table("grid.figures", [" ", ...columnHeadings(cells.map((cell) => who(cell).short))],
        names.map((name) => h("tr", null, rowHeading(name), cells.map((cell) => box(cell, name)))))
    : table("grid.figures", ["Candidate", ...columnHeadings(names)],
        cells.map((cell) => h("tr", null, candidateHeading(who(cell)), names.map((name) => box(cell, name)))));
}

/** Draws a row for each expected label, and a column for each that was given. The diagonal is recall. */
function confusionMatrix(cell, labels) {
  const box = (expected, given) => {
    const figure = cell.figures.find(({ labels }) => labels[0] === expected && labels[1] === given);
    return h("td", null, figureBox(cell, figure, figure && `${whole(100 * figure.value)}%`));
  };
  const lines = labels.map((expected) => h("tr", null, rowHeading(expected), labels.map((given) => box(expected, given))));
  return h("figure", null, h("figcaption", null, candidates.get(cell.candidate).name),
    table("grid.matrix", ["Expected ↓ Given →", ...columnHeadings(labels)], lines));
}

function figureNotes(cells, kind) {
  const noted = cells.flatMap((cell) =>
    cell.figures.filter((each) => each.note && each.kind === kind).map((each) => [`${each.name}: ${each.note}`, candidates.get(cell.candidate).name]));
  return [...Map.groupBy(noted, ([note]) => note)].map(([note, holders]) =>
    h("p.note.foot", null, holders.length < cells.length && `${holders.map(([, name]) => name).join(", ")}: `, note));
}

/** Returns whether an attempt is one of those that a figure of a tag or of labels counts. */
function countsIn({ kind, name, labels: [expected, given] }, attempt) {
  if (kind === "tag") return attempt.case.tags.includes(name);
  const key = (label) => label?.toLowerCase().replace(/[\s_.?-]+/g, " ").trim();
  if (given === undefined) return key(attempt.picked) === key(expected);
  return key(attempt.case.expected) === key(expected) && (given === expected || key(attempt.picked) === key(given));
}
