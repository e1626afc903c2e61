// What each view exports as CSV. Lines of scores and timings come ready from Python.

const FORMULA = /^(\s*[=+\-@＝＋－＠]|[\t\r])/;

/** Formats a line in which no text can act as a formula or an escape sequence, as Python does. */
function csvLine(values) {
  const cell = (value) => {
    if (typeof value !== "string") return `${value ?? ""}`;
    const text = FORMULA.test(value) && !/^-\d+(\.\d+)?$/.test(value) ? `'${plain(value)}` : plain(value);
    return /[",\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  return values.map(cell).join(",");
}

const readyLines = () => loadFresh("page/export.js", "export");
const labelOf = (cell) => candidates.get(cell.candidate).label;
const foundItems = () => $("main .found")?.items ?? [];

async function scoreLines({ source, tasks, rows }) {
  const ready = await readyLines();
  const byBoard = new Map(Object.entries(isBestOf() ? ready.best : ready.mean));
  const linesOf = (board) => rows.map((row) => byBoard.get(board)?.[row.candidate.id]);
  return [ready.header, ...distinct([source?.id, ...tasks]).flatMap(linesOf).filter(Boolean)];
}

async function timingLines() {
  const [ready, selected] = [await readyLines(), selectedCandidates().map((candidate) => candidate.id)];
  return [ready.timingHeader, ...ready.timings.filter(([id]) => selected.includes(id)).map(([, line]) => line)];
}

function figureLines({ tasks, rows }) {
  const fields = ["name", "value", "low", "high", "unit", "cases", "note"];
  const linesOf = (cell) => cell.figures.map((figure) => [labelOf(cell), cell.task, ...fields.map((field) => figure[field])]);
  return [["candidate", "task", ...fields], ...tasks.flatMap((task) => cellsWithFigures(task, rows)).flatMap(linesOf)].map(csvLine);
}

function failureLines({ rows }) {
  const linesOf = ([field, name]) => {
    const { kinds, total } = troublesOf(rows, field);
    return rows.flatMap((row) => kinds.map((kind) => [row.candidate.label, row.attempts, name, kind, total(row.cells, kind)]));
  };
  return [["candidate", "attempts", "by", "kind", "count"], ...[["failures", "failure"], ["statuses", "status"]].flatMap(linesOf)].map(csvLine);
}

function needleLines() {
  const linesOf = (cell) => cell.needles.map(([length, position, score]) => [labelOf(cell), cell.task, length, position, score]);
  return [["candidate", "task", "length", "position", "score"], ...selectedNeedles().flatMap(linesOf)].map(csvLine);
}

function caseLines({ rows }) {
  const line = (each) => [each.task, each.name, each.text, each.tags.join(" "), each.mean, ...rows.map((row) => meanScore(attemptsBy(each, row.candidate)))];
  return [["task", "case", "prompt", "tags", "mean", ...rows.map((row) => row.candidate.label)], ...foundItems().map(line)].map(csvLine);
}

async function pairLines() {
  const replyOf = async (attempt) => {
    const [{ reply, tool_calls }] = await recordOf(attempt);
    return [reply, callsText(tool_calls)].filter(Boolean).join("\n");
  };
  const side = async (own) => [labelOf(own[0].cell), meanScore(own), (await Promise.all(own.map(replyOf))).join("\n\n")];
  const line = async ({ case: each, sides, winner }) => [each.task, each.name, each.text, winner, ...(await Promise.all(sides.map(side))).flat()];
  const header = ["task", "case", "prompt", "better", "a", "a_score", "a_reply", "b", "b_score", "b_reply"];
  return [header, ...(await Promise.all(foundItems().map(line)))].map(csvLine);
}

async function download(name, lines) {
  const href = URL.createObjectURL(new Blob([(await lines).join("\n"), "\n"], { type: "text/csv" }));
  h("a", { href, download: `tryouts-${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
