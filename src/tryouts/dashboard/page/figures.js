// What a task shows beside its mean, such as a rating or its scores by tag.
"use strict";

/** Formats a figure's value and its interval, as `figure_text` does in Python. */
function figureTexts({ value, low, high, unit }) {
  const [scale, suffix] = unit === null ? [100, "%"] : [1, ` ${unit}`.trimEnd()];
  const number = (each) => fixed(scale * each, value && Math.abs(scale * value) < 1 ? 3 : 1);
  return [number(value) + suffix, low === null || high === null ? "" : `${number(low)}–${number(high)}`];
}

function figuresView({ tasks, rows }) {
  const having = tasks.filter((task) => rows.some((row) => cellOf(row.candidate, task)?.figures.length));
  if (!having.length) {
    return empty("No figures", "Some tasks have a rating, or scores by part. Your own have scores by tag, given a column named tags.", "tryouts run CANDIDATE --tasks instruct");
  }
  const task = having.find((each) => each === query.get("task")) ?? having[0];
  const controls = having.length > 1 && chooser("task", "Figures of", having.map((each) => [each, each]), task);
  return figuresPanel(task, standings(boards.get(task)).rows, controls);
}

function figuresPanel(task, rows, controls) {
  const shown = rows.map(({ candidate }) => [candidate, cellOf(candidate, task)]).filter(([, cell]) => cell?.figures.length);
  const names = distinct(shown.flatMap(([, cell]) => cell.figures.map((each) => each.name)));
  if (!names.length) return null;
  const box = (cell, name) => {
    const figure = cell.figures.find((each) => each.name === name);
    if (!figure) return h("span.heat.none", null, "·");
    const [value, range] = figureTexts(figure);
    const share = figure.unit === null ? figure.value : 0;
    return h(`span${shade(share)}`, { "--value": share, title: figure.cases && counted(figure.cases, "case") }, value, h("small", null, range));
  };
  const lines = shown.map(([candidate, cell]) => h("tr", null, rowHeading(candidate.name), names.map((name) => h("td", null, box(cell, name)))));
  const noted = shown.flatMap(([candidate, cell]) => cell.figures.filter((each) => each.note).map((each) => [`${each.name}: ${each.note}`, candidate.name]));
  const notes = [...Map.groupBy(noted, ([note]) => note)].map(([note, holders]) =>
    h("p.note", null, holders.length < shown.length && `${holders.map(([, name]) => name).join(", ")}: `, note));
  const content = [table("grid.figures", ["Candidate", ...names.map((name) => h("span.label", null, name))], lines), notes.length && h("div.padded", null, notes)];
  return panel(`Figures of ${task}`, "Of all repeats, with 95% intervals where they are known.", content, controls);
}
