// The answer, and the leaderboard under it.
"use strict";

function leaderboardView(shown) {
  const { board, ranked, others } = shown;
  const foreign = others.filter((row) => row.candidate.tool);
  const unranked = others.filter((row) => !row.candidate.tool);
  const hasShared = board.kind === "suite" && !query.has("shared") && unranked.some((row) => row.missing.length);
  const compareShared = h("button.button", { onclick: () => go({ shared: 1 }) }, "Compare on shared tasks");
  return [
    answer(shown),
    ranked.length && panel("Leaderboard", method(shown), leaderboard(ranked, shown)),
    unranked.length &&
      panel("Not ranked", "A mean needs a score on every task.", leaderboard(unranked, shown), hasShared && compareShared),
    foreign.length &&
      panel("From other tools", "Their prompts and grading differ, so they are never ranked.", leaderboard(foreign, shown)),
    board.kind !== "suite" && figuresPanel(board.id, shown.rows),
  ];
}

function method({ tested, source }) {
  if (isBestOf()) return "Each case counts by its best repeat. That flatters, so there are no intervals or ties.";
  if (!tested) return "Weighted means over the shared tasks. Intervals and ties are not known for this choice of tasks.";
  const caution = source.leaderboard.uneven ? " These ran different cases: trust the ranks over the means." : "";
  return `Means with 95% intervals. A range of ranks is a tie, by a paired test on the cases that both ran.${caution}`;
}

function answer({ board, source, tasks, ranked, rows, tested, rowOf }) {
  const facts = [
    board.kind === "earlier" ? "Retired or older version" : board.kind === "task" && "Task",
    counted(rows.length, "candidate"),
    board.kind === "suite" && counted(tasks.length, tasks.length < board.shares.length ? "shared task" : "task"),
    counted(sum(rows.map((row) => row.attempts)), "attempt"),
  ];
  const hero = (headline, ...rest) =>
    h("section.answer", null, h("p.eyebrow", null, facts.filter(Boolean).join(" · ")), h("h1", null, headline), rest);
  if (!ranked.length) return hero(`Results ${board.where}`);
  if (!tested) {
    const what = isBestOf() ? `Best-of-${mostRepeats(ranked)} scores` : "Weighted means";
    return hero(`${what} ${board.where}`, h("p.lede", null, "Whether any lead is real is not tested."));
  }
  const { headline, detail } = source.lead;
  const tied = source.lead.tied.map((id) => rowOf(candidates.get(id)));
  const leader = tied[0]?.candidate.name ?? "";
  const everyone = source.leaderboard.placings.filter((placing) => placing.rank).length;
  const hidden = everyone - ranked.length;
  return hero([h("em", null, leader), headline.slice(leader.length)],
    h("p.lede", null, detail),
    hidden && h("p.notice", null, `This answer and the ranks are of all ${everyone} ranked candidates. The filters hide ${hidden}.`),
    everyone > 1 && h("div.cards", null, cards(tied, board.measure.toLowerCase())));
}

const lacking = ({ placing }) => (placing.unsure ? "replies are unsure" : "attempts failed");
const mostRepeats = (rows) => Math.max(...rows.flatMap((row) => row.cells.map((cell) => cell.repeats)));

function cards(tied, measure) {
  const card = (label, value, unit, name, note) =>
    h("div.card", null, h("p.eyebrow", null, label), h("p.figure", null, value, h("small", null, unit)), h("p.who", null, name), h("p.note", null, note));
  const [first] = tied;
  const among = (known) =>
    tied.length === 1 ? "" : known.length < tied.length ? `Measured for ${known.length} of the ${tied.length} tied. ` : "";
  const timed = tied.filter((row) => row.candidate.cost.decode_tps);
  const sized = tied.filter((row) => row.candidate.peak_bytes);
  const fastest = least(timed, (row) => -row.candidate.cost.decode_tps);
  const quickest = least(tied.filter((row) => row.seconds), (row) => row.seconds);
  const smallest = least(sized, (row) => row.candidate.peak_bytes);
  const machines = distinct(timed.flatMap((row) => row.candidate.facets.machine)).length;
  const [speed, size] = tied.length > 1 ? ["Fastest of the tied", "Smallest of the tied"] : ["Its speed", "Its memory"];
  return first && [
    first.mean === null
      ? card(`Its ${measure} is at least`, points(first.placing.bounds[0]), "%", first.candidate.name, `Too many ${lacking(first)} to give a mean`)
      : card(tied.length > 1 ? "Best of the tied" : `Its ${measure}`, points(first.mean), "%", first.candidate.name, `95% interval ${points(first.low)}–${points(first.high)}`),
    fastest
      ? card(speed, fixed(fastest.candidate.cost.decode_tps), " tokens/s", fastest.candidate.name,
          `${among(timed)}${tied.length > 1 ? `Scores ${percent(fastest.mean)}` : "Decoding one stream"}${machines > 1 ? `; timed on ${machines} machines` : ""}`)
      : quickest
        ? card(speed, duration(quickest.seconds), "", quickest.candidate.name, "For an attempt. tryouts speed gives tokens/s")
        : card(speed, UNKNOWN, "", "Not measured", "tryouts speed times one stream alone"),
    smallest
      ? card(size, fixed(smallest.candidate.peak_bytes / 1e9, 2), " GB", smallest.candidate.name,
          among(sized) + (tied.length > 1 ? `Scores ${percent(smallest.mean)}` : "Peak RAM and VRAM together"))
      : card(size, UNKNOWN, "", "Not measured", "Its server must run on the same machine"),
  ];
}

function leaderboard(rows, { board }) {
  const score = isBestOf() ? `Best of ${mostRepeats(rows)}` : board.measure;
  const headings = [".rank:Rank", "Candidate", `.num:${score}`, ".track:95% interval", ".num.wide:Tokens/s", ".num.wide:Memory", ".num.wide:Time", ".wide:Attempts"];
  const line = (row) => {
    const { candidate, rank, cells } = row;
    const weakest = least(cells, (cell) => meanOn(candidate, cell.task) ?? 2);
    const missing = board.kind === "suite" && row.missing.length && `missing ${row.missing.slice(0, 3).join(", ")}${row.missing.length > 3 ? ` and ${row.missing.length - 3} more` : ""}`;
    const failed = (row.placing?.cases || row.placing?.unsure) && `${lacking(row)}: anywhere in ${row.placing.bounds.map(points).join("–")}`;
    const corrected = row.placing?.reviews == null ? [] : [`corrected by ${counted(row.placing.reviews, "random review")}`];
    return h(
      rank?.[0] === 1 ? "tr.tied" : "tr",
      null,
      h("td.rank", null, h("span", null, rank ? distinct(rank).join("–") : UNKNOWN)),
      h("th", { scope: "row" },
        weakest ? cellButton(".name", weakest, {}, candidate.name) : h("span.name", null, candidate.name),
        h("span.badges", null, [...candidate.badges, ...row.opinions, ...corrected].join(" · "))),
      h("td.num.score", null, percent(row.mean)),
      h("td.track", null, row.mean === null ? h("span.note", null, failed || missing || "nothing is graded") : track(row)),
      h("td.num.wide", null, fixed(candidate.cost.decode_tps)),
      h("td.num.wide", null, gigabytes(candidate.peak_bytes)),
      h("td.num.wide", null, duration(row.seconds)),
      h("td.statuses", null, statusCounts(row)),
    );
  };
  return table("leaderboard", headings, rows.map(line));
}

function track({ mean, low, high }) {
  const range = low === undefined ? "" : `${points(low)}–${points(high)}`;
  const rail = h("span.rail", { "--mean": mean, "--low": low ?? mean, "--high": high ?? mean });
  return h("div", null, rail, h("span.range", null, range));
}

function statusCounts({ statuses, attempts, planned, cells }) {
  const caps = distinct(cells.flatMap((cell) => cell.caps)).sort((a, b) => a - b).map((cap) => fixed(cap, 0));
  const cap = caps.length ? ` at ${distinct([caps[0], caps.at(-1)]).join("–")} tokens` : "";
  const texts = statuses.map(([status, count]) =>
    h(status === "completed" ? "span" : "span.warn", null, `${fixed(count, 0)} ${words(status)}${status === "cut_off" ? cap : ""}`),
  );
  const ungraded = sum(cells.map((cell) => cell.ungraded));
  if (ungraded) texts.push(h("span.warn", null, `${fixed(ungraded, 0)} ungraded`));
  const partial = attempts < planned && h("span.warn", null, `partial, ${attempts} of ${planned}`);
  return [partial, texts.sort((a, b) => a.className.length - b.className.length)];
}
