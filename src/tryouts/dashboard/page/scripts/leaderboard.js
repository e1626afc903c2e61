// The first view: the answer, and the leaderboard under it.

const MAX_PROMPTS = 12;

const lacking = ({ placing }) => (placing.unsure ? "replies are unsure" : "attempts failed");
const mostRepeats = (rows) => Math.max(...rows.flatMap((row) => row.cells.map((cell) => cell.repeats)));
const rankText = (rank) => (rank ? distinct(rank).join("–") : UNKNOWN);

function leaderboardView(shown) {
  const { board, ranked, others } = shown;
  const foreign = others.filter((row) => row.candidate.tool);
  const unranked = others.filter((row) => !row.candidate.tool);
  const hasShared = board.kind === "suite" && !query.has("shared") && unranked.some((row) => row.missing.length);
  const compareShared = h("button.button", { onclick: () => go({ shared: 1 }) }, "Compare on shared tasks");
  return [
    answerSection(shown),
    shown.tested && shown.source.gate && gatePanel(shown.source),
    ranked.length && panel("Leaderboard", method(shown), leaderboard(ranked, shown), closeKey(shown)),
    unranked.length &&
      panel("Not ranked", "A mean needs a score on every task.", leaderboard(unranked, shown), hasShared && compareShared),
    foreign.length &&
      panel("From other tools", "Their prompts and grading differ, so they are never ranked.", leaderboard(foreign, shown)),
    promptsPanel(ranked),
    board.kind !== "suite" && !ranked.length && figurePanels(board.id, shown.rows),
  ];
}

function method({ tested, source }) {
  if (isBestOf()) return "Each case counts by its best repeat. That flatters, so there are no intervals or ties.";
  if (!tested) return "Weighted means over the shared tasks. Intervals and ties are not known for this choice of tasks.";
  const caution = source.leaderboard.uneven ? " These ran different cases: trust the ranks over the means." : "";
  return `A range of ranks is a tie, by a paired test on the cases that both ran.${caution}`;
}

/** Says what blue means, which is the same in every view. */
function closeKey({ tested, source }) {
  if (!tested || !source.lead.closeness) return null;
  return h("p.key", null, source.leaderboard.close.length > 1 ? `Shown to be ${source.lead.closeness}` : "The leader");
}

/** Says why a row has no mean. */
function whyNoMean(row) {
  const { placing, missing, candidate } = row;
  if (placing?.cases || placing?.unsure) return `${lacking(row)}: anywhere in ${placing.bounds.map(points).join("–")}`;
  const unrun = missing.filter((task) => !cellOf(candidate, task));
  return unrun.length ? `missing ${unrun.slice(0, 3).join(", ")}${unrun.length > 3 ? ` and ${unrun.length - 3} more` : ""}` : "nothing is graded";
}

function leaderboard(rows, { board }) {
  const isUnlike = (row) => row.candidate.id in board.tradeoffs.speed.unlike;
  const score = isBestOf() ? `Best of ${mostRepeats(rows)}` : board.measure;
  const costs = [
    ["Tokens/s", " tokens/s", (row) => (isUnlike(row) ? "* " : "") + fixed(row.candidate.cost.decode_tps)],
    ["Memory", "", (row) => gigabytes(row.candidate.peak_bytes)],
    ["Time", " an attempt", (row) => duration(row.seconds)],
  ].filter(([, , of]) => rows.some((row) => of(row) !== UNKNOWN));
  const capsOf = (row) => distinct(row.cells.map((cell) => cell.columns.max_tokens).filter(Boolean)).join(" ");
  const capsDiffer = distinct(rows.map(capsOf).filter(Boolean)).length > 1;
  const line = (row) => {
    const { candidate, cells } = row;
    const weakest = least(cells, (cell) => meanOn(candidate, cell.task) ?? 2);
    const corrected = row.placing?.reviews != null && `corrected by ${counted(row.placing.reviews, "random review")}`;
    const badges = dotted([candidate.badges, capsDiffer && capsOf(row) && `max tokens ${capsOf(row)}`, row.opinions, corrected]);
    return h(row.isClose ? "tr.close" : "tr", null,
      h("td.rank", null, h("span", null, rankText(row.rank))),
      h("th", { scope: "row" },
        weakest ? cellButton(".name", weakest, {}, candidate.name) : h("span.name", null, candidate.name),
        h("span.about", null, h("span.badges", null, badges), statusCounts(row))),
      h("td.num.score", null, percent(row.mean)),
      h("td.track", null, row.mean === null ? h("span.note", null, whyNoMean(row)) : track(row)),
      costs.map(([, unit, of]) => h(of(row) === UNKNOWN ? "td.num.cost.unknown" : "td.num.cost", { "data-unit": unit }, of(row))));
  };
  const headings = [".rank:Rank", "Candidate", `.num:${score}`, ".track:95% interval", ...costs.map(([name]) => `.num:${name}`)];
  const caution = "* Timed on another task or machine than the rest. `tryouts speed` times all on the same work.";
  return [table("leaderboard", headings, rows.map(line)), rows.some(isUnlike) && h("p.note.foot", null, prose(caution))];
}

function track({ mean, low, high }) {
  const rail = h("span.rail", { "--mean": mean, "--low": low ?? mean, "--high": high ?? mean });
  return h("div", null, rail, h("span.range", null, low !== undefined && interval({ low, high })));
}

function statusCounts({ statuses, attempts, planned, cells }) {
  const caps = distinct(cells.flatMap((cell) => cell.caps)).sort((a, b) => a - b).map(whole);
  const cap = caps.length ? ` at ${distinct([caps[0], caps.at(-1)]).join("–")} tokens` : "";
  const ungraded = sum(cells.map((cell) => cell.ungraded));
  const troubles = [
    ...statuses.filter(([status]) => status !== "completed").map(([status, count]) => `${whole(count)} ${words(status)}${status === "cut_off" ? cap : ""}`),
    ungraded && `${whole(ungraded)} ungraded`,
  ];
  const total = attempts < planned ? `${whole(attempts)} of ${counted(planned, "attempt")}` : counted(attempts, "attempt");
  return [h("span", null, total), troubles.filter(Boolean).map((text) => h("span.warn", null, text))];
}

/** Draws the prompts of candidates that were asked in different ways. */
function promptsPanel(rows) {
  if (distinct(rows.map((row) => row.candidate.wording)).length < 2 || !site.has_texts) return null;
  const line = ({ candidate, mean, cells }) =>
    h("div", null, h("h3", null, candidate.name, h("span.num", null, percent(mean))),
      candidate.wording ? promptBlocks(cells[0]) : h("p.note", null, "Asked as the task has it."));
  return panel("Prompts", "How each was asked.", h("div.prompts", null, rows.slice(0, MAX_PROMPTS).map(line)));
}
