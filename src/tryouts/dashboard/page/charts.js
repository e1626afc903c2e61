// The views that Vega draws, from the specs that the PNG images share. Vega is loaded only for these.
"use strict";

const MAX_LINES = 8; // there are no more colours that everyone can tell apart
const COSTS = {
  speed: { label: "Speed", title: "Tokens/s (more is better)", more: true, of: (row) => row.candidate.cost.decode_tps },
  time: { label: "Time", title: "Seconds an attempt (less is better)", more: false, of: (row) => row.seconds },
  memory: { label: "Memory", title: "Peak memory in GB (less is better)", more: false, of: (row) => row.candidate.peak_bytes / 1e9 },
};

const charts = new Map();

function showTip(_, event, __, text) {
  const tip = fill(document.querySelector("#tip"), text);
  tip.hidden = !text;
  if (!text) return;
  tip.style.left = `${Math.max(8, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${event.clientY + 14}px`;
}

/** Fills a spec with its parameters and a theme, as charts.py does for a PNG. */
function themedSpec(name, given, themeName) {
  const [spec, theme] = [site.specs[name], site.specs.themes[themeName]];
  const values = { ...theme, ...Object.fromEntries(spec.params.map((each) => [each.name, each.value])), ...given };
  const params = Object.entries(values).map(([name, value]) => ({ name, value }));
  return { ...spec, params, config: site.specs.themes.config };
}

/** Draws a chart. Making one is slow, so a later call gives the existing chart new data. */
function chart(name, rows, given) {
  const { theme } = document.documentElement.dataset;
  const key = JSON.stringify([name, given, theme]);
  return later("div.chart", async (container) => {
    await loadScript("page/vega.js");
    if (!charts.has(key)) {
      const spec = { ...themedSpec(name, given, theme), data: { name: "rows", values: structuredClone(rows) }, autosize: { type: "fit-x", contains: "padding" } };
      // The page may neither evaluate text as code nor add styles, hence `ast` and a tooltip of our own.
      const options = { renderer: "svg", ast: true, actions: false, defaultStyle: false, tooltip: showTip, logLevel: 1 };
      charts.set(key, vegaEmbed(h("div"), spec, options));
    }
    const { view } = await charts.get(key);
    if (!container.isConnected) return;
    container.append(view.container());
    await view.width(container.clientWidth).data("rows", rows).resize().runAsync();
  });
}

function tradeoffsView({ board, ranked }) {
  const known = (key) => ranked.filter((row) => COSTS[key].of(row));
  const asked = Object.keys(COSTS).find((key) => key === query.get("against"));
  const chosen = asked ?? least(Object.keys(COSTS), (key) => -known(key).length);
  const { label, title, more, of } = COSTS[chosen];
  const rows = known(chosen).map((row) => ({
    name: plain(row.candidate.name),
    x: of(row),
    mean: row.mean,
    low: row.low,
    high: row.high,
    tip: [row.candidate.name, percent(row.mean), `${fixed(row.candidate.cost.decode_tps)} tokens/s`, gigabytes(row.candidate.peak_bytes)].join("\n"),
  }));
  const unknown = ranked.length > rows.length ? ` Not measured for ${counted(ranked.length - rows.length, "candidate")}.` : "";
  return panel(
    `${isBestOf() ? `Best-of ${board.measure.toLowerCase()}` : board.measure} ${board.where}, against ${label.toLowerCase()}`,
    `Diamonds are the Pareto front: nothing else is better on both. Lines are 95% intervals.${unknown}`,
    rows.length
      ? chart("tradeoff", rows, { xTitle: title, measure: board.measure, more, labels: innerWidth < 560 ? 3 : 9 })
      : empty("Nothing to plot", `This needs ranked candidates whose ${label.toLowerCase()} is known.`, "tryouts speed CANDIDATE..."),
    segments("against", Object.entries(COSTS).map(([key, each]) => [key, each.label]), chosen),
  );
}

function speedView() {
  const selected = selectedCandidates().map((each) => each.id);
  const timings = site.timings.filter((each) => selected.includes(each.candidate));
  if (!timings.length) {
    return empty("No timings", "Time candidates at several depths of context and numbers of streams.", "tryouts speed CANDIDATE... --depth 0,8192 --concurrency 1,4");
  }
  const fastest = distinct(timings.toSorted((a, b) => b.decode_tps - a.decode_tps).map((each) => each.candidate));
  const cache = timings.some((each) => each.cache === "cold") ? "cold" : "warm";
  const plotted = timings.filter((each) => each.cache === cache && fastest.indexOf(each.candidate) < MAX_LINES);
  const single = plotted.filter((each) => each.streams === 1);
  const wave = plotted.find((each) => each.streams > 1);
  const waves = plotted.filter((each) => each.prompt === wave?.prompt && each.depth === wave?.depth);
  const lines = (title, about, some, [x, xTitle], [y, yTitle], command) => {
    const rows = some.filter((each) => each[x] && each[y]).map((each) => {
      const name = plain(candidates.get(each.candidate).name);
      return { name, x: each[x], y: each[y], tip: `${name}\n${each.condition}\n${fixed(each[y])} ${yTitle}` };
    });
    const content = rows.length ? chart("speed", rows, { xTitle, yTitle, shows: y, columns: innerWidth < 560 ? 1 : 2 }) : empty("Nothing to plot", ...command);
    return panel(title, about, content);
  };
  const context = ["context", "Tokens of context"];
  const noCounts = ["This needs one stream alone, and a server that reports token counts."];
  return [
    fastest.length > MAX_LINES && h("p.notice", null, `The charts show the ${MAX_LINES} fastest of ${fastest.length} candidates. Filter to see others.`),
    h("div.pairs", null,
      lines("Decoding against context", "One stream.", single, context, ["decode_tps", "Tokens/s"], noCounts),
      lines("Throughput against concurrency", "All streams together.", waves, ["streams", "Streams"], ["throughput_tps", "Tokens/s"],
        ["Only one stream was timed.", "tryouts speed CANDIDATE... --concurrency 1,4,8"]),
      lines("First token against context", `With a ${cache} cache.`, single, context, ["first_token_ms", "Milliseconds"], noCounts),
      lines("Prefill against context", "Only where candidates did the same work.", single, context, ["prefill_tps", "Tokens/s"],
        ["Their prompt or cached counts differ. The parity below says how."])),
    panel("Timings", "Medians. @N is after N tokens of conversation, ×N is N streams at once.", timingsTable(timings)),
  ];
}

function timingsTable(timings) {
  const line = (each) => {
    const prefill = (each.prefill_tps && each.prefill_estimated ? "≥" : "") + fixed(each.prefill_tps);
    const figures = [fixed(each.context, 0), fixed(each.first_token_ms), prefill, fixed(each.decode_tps), fixed(each.throughput_tps)];
    return h("tr", null,
      h("td", null, each.condition),
      rowHeading(candidates.get(each.candidate).name),
      figures.map((text) => h("td.num", null, text)),
      h(each.parity && each.parity !== "comparable" ? "td.warn" : "td.note", null, each.parity ?? UNKNOWN),
      h("td", null, each.flags.length && h("details", null, h("summary.warn", null, counted(each.flags.length, "doubt")), each.flags.map((flag) => h("p.note", null, flag)))));
  };
  const numbers = ["Prompt", "First token ms", "Prefill/s", "Decode/s", "All streams/s"].map((name) => `.num:${name}`);
  return table("timings", ["Case", "Candidate", ...numbers, "Parity", "Doubts"], timings.map(line));
}
