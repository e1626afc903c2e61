// Score against speed, time or memory.

const MAX_LABELS = 8;
const COSTS = {
  speed: { title: "Tokens/s (more is better)", of: (row) => row.candidate.cost.decode_tps, text: rate },
  time: { title: "Seconds an attempt (less is better)", of: (row) => row.seconds, text: duration },
  memory: { title: "Peak memory in GB (less is better)", of: (row) => row.candidate.peak_bytes / 1e9, text: (size) => gigabytes(1e9 * size) },
};

function tradeoffsView(shown) {
  const { board, source, tested, rows } = shown;
  const isPlotted = (key) => (row) => row.mean !== null && COSTS[key].of(row) && !row.candidate.tool;
  const { tradeoffs } = source ?? board;
  const comparable = (key) => rows.filter(isPlotted(key)).filter((row) => !tradeoffs[key].unlike[row.candidate.id]);
  const chosen = chosenOf("against", sortedBy(Object.keys(COSTS), (key) => -comparable(key).length));
  const { title, of, text } = COSTS[chosen];
  const plotted = rows.filter(isPlotted(chosen));
  const dots = plotted.map((row, index) => {
    const { id, name, short } = row.candidate;
    const roles = (tested && source.answer.picks.find((pick) => pick.candidate === id)?.roles) || [];
    const unlike = tradeoffs[chosen].unlike[id];
    return {
      id,
      number: index + 1,
      x: of(row),
      y: 100 * row.mean,
      ...(row.low !== undefined && { low: 100 * row.low, high: 100 * row.high }),
      classes: (row.isClose ? ".close" : "") + (unlike ? ".unlike" : ""),
      label: (roles.length || plotted.length <= MAX_LABELS) && dotted([short, roles.join(", ").toLowerCase()]),
      tip: [name, percent(row.mean), text(of(row)), ...roles, unlike].filter(Boolean),
      roles,
      unlike,
    };
  });
  const entry = (dot) =>
    keyEntry(dot, h("span.name", null, dot.tip[0]), h("span.note", null, dotted(dot.tip.slice(1, 3)), dot.roles.map((role) => h("b", null, role))),
      dot.unlike && h("span.note.warn", null, dot.unlike));
  const absent = (row) => {
    const why = row.candidate.tool ? `from ${row.candidate.tool}` : row.mean === null ? whyNoMean(row) : `its ${chosen} is not measured`;
    return h("li", null, h("span.badge.absent", null, UNKNOWN), h("span.name", null, row.candidate.name), h("span.note", null, `Not drawn: ${why}`));
  };
  const measure = isBestOf() ? `Best-of ${board.measure.toLowerCase()}` : board.measure;
  const front = tested ? tradeoffs[chosen].front.flatMap((id) => dots.filter((dot) => dot.id === id)) : [];
  const reading = tested && `Upright lines are 95% intervals.${front.length > 1 ? " The dashed line joins the best score at each cost." : ""}`;
  const chart = dots.length
    ? plot(dots, [front], { title }, { title: measure, unit: "%", most: 100 })
    : empty("Nothing to plot", `This needs ranked candidates whose ${chosen} is known.`, "tryouts speed CANDIDATE...");
  const key = h("ol.legend", null, dots.map(entry), rows.filter((row) => !plotted.includes(row)).map(absent));
  return panel(
    `${measure} ${board.where}, against ${chosen}`,
    reading && `${source.lead.bargains} ${reading}`.trim(),
    h("div.charted.beside", null, h("div", null, closeKey(shown), chart), key),
    segments("against", Object.keys(COSTS).map((each) => [each, capital(each)]), chosen),
  );
}
