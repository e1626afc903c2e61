// The answer: what to use, how sure that is, what it costs, and how to run it. Its words come from Python.

function answerSection({ board, source, tasks, ranked, rows, tested, rowOf }) {
  const facts = dotted([
    board.kind === "earlier" && "Retired or older version",
    counted(rows.length, "candidate"),
    board.kind === "suite" && counted(tasks.length, tasks.length < board.shares.length ? "shared task" : "task"),
    counted(sum(rows.map((row) => row.attempts)), "attempt"),
  ]);
  const section = (headline, ...rest) => h("section.answer", null, h("p.eyebrow", null, facts), h("h1", null, headline), rest);
  if (!ranked.length) return section(`Results ${board.where}`);
  if (!tested) {
    const what = isBestOf() ? `Best-of-${mostRepeats(ranked)} scores` : "Weighted means";
    return section(`${what} ${board.where}`, h("p.lede", null, "Whether any lead is real is not tested."));
  }
  const { headline, certainty, is_certain, detail, picks, notes } = source.answer;
  const picked = picks.map((pick) => [pick, rowOf(candidates.get(pick.candidate))]);
  const name = picked.map(([, row]) => row.candidate.name).find((each) => headline.startsWith(each)) ?? "";
  const everyone = source.leaderboard.placings.filter((placing) => placing.rank).length;
  const hidden = everyone > ranked.length && h("small", null, ` Of all ${everyone} ranked candidates. The filters hide ${everyone - ranked.length}.`);
  return section([h("em", null, name), headline.slice(name.length), hidden],
    h("p.lede", null, certainty && h(is_certain ? "b.certain" : "b", null, certainty), h("span", null, prose(detail))),
    picked.length && h("div.picks", null, picked.map(([pick, row], index) => pickCard(pick, row, source, index === 0))),
    notes.map((note) => h("p.note", null, note)));
}

function pickCard({ roles, claim }, row, board, isFirst) {
  const { candidate, placing } = row;
  const figure = (label, value, note) => h("div", null, h("dt", null, label), h("dd", null, value), h("dd.note", null, note));
  const [tps, size] = [candidate.cost.decode_tps, candidate.peak_bytes];
  const how = [usageOf("candidates", candidate.id, candidate.usage), candidate.wording && promptBlocks(row.cells[0]), tuningNote(candidate)];
  return h("article.pick", null,
    h("div.who", null, h("p.eyebrow", null, dotted(roles)), h("h3", null, candidate.name), claim && h("p.note", null, prose(claim))),
    h("dl.costs", null,
      row.mean === null
        ? figure(board.measure, `≥${percent(placing.bounds[0])}`, `too many ${lacking(row)}`)
        : figure(board.measure, percent(row.mean), interval(row)),
      tps ? figure("Speed", fixed(tps), "tokens/s") : figure("Time", duration(row.seconds), row.seconds ? "an attempt" : "not measured"),
      figure("Memory", gigabytes(size), size ? "at its peak" : "not measured")),
    how.some(Boolean) && (isFirst ? h("div.how", null, how) : h("details.how", null, h("summary", null, "How to run it"), how)));
}

/** Draws how to use a candidate or a tuning: as it works on this machine if the page is in its store, and else as shared. */
function usageOf(kind, key, shared) {
  const isInStore = decodeURIComponent(location.pathname).endsWith(`/${site.store}/report/index.html`);
  const local = isInStore && (site.usages ??= loadLocal("usages"));
  return shared && later("div.usage", async () => usageLines((await local)?.[kind]?.[key] ?? shared));
}

function usageLines({ caption, command, left_to_requests: left, saved_as: name }) {
  return [
    commandLine(caption, command),
    left.length && h("p.note", null, `Your requests must carry these settings: ${left.join(", ")}.`),
    name && h("p.note", null, "In the project's folder, ", h("code.inline", null, "tryouts serve"), " and the other commands take it as ", h("code", null, name)),
  ];
}

function tuningNote({ label }) {
  const found = site.tunings.find((each) => each.model === label && each.speedup > 1);
  return found && h("p.note", null, `${found.sentence} `, link("", { view: "speed" }, null, "See the flags"));
}

/** Draws the system prompt and the template with which a candidate was asked, unless the texts were left out. */
function promptBlocks(cell) {
  const draw = (written) => ["system prompt", "prompt template"].map((name) => block(capital(name), written[name]));
  return later("div", () => wordsOf(cell).then(draw, () => null));
}
