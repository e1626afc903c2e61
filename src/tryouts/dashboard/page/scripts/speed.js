// What `tryouts speed` timed, and what `tryouts tune` found.

const COLOURS = 8; // there are no more that everyone can tell apart, so each candidate also has a number
const WHY_NO_PREFILL = {
  "missing-case": "another could not be timed on this case",
  "prompt-missing": "a server does not count the prompt's tokens",
  "prompt-diff": "their prompts came to different numbers of tokens",
  "cache-missing": "a server does not count its cached tokens",
  "cache-diff": "they had different parts of the prompt cached",
};

const timedCandidates = () => site.candidates.filter(({ id }) => site.timings.some((each) => each.candidate === id));

function selectedTimings() {
  const selected = selectedCandidates().map((each) => each.id);
  return site.timings.filter((each) => selected.includes(each.candidate));
}

function speedView() {
  const [timings, tuned] = [selectedTimings(), site.tunings.map(tuningPanel)];
  if (!timings.length) {
    const command = "tryouts speed CANDIDATE... --depth 0,8192 --concurrency 1,4";
    return [tuned, empty("No timings", "Time candidates at several depths of context and numbers of streams.", command)];
  }
  const about = "Medians. @N is after N tokens of conversation, and ×N is N streams at once.";
  return [tuned, speedCharts(timings), panel("Timings", about, timingsTable(timings))];
}

function speedCharts(timings) {
  const series = timedCandidates()
    .map((candidate, index) => ({ candidate, number: index + 1, colour: `var(--series-${index % COLOURS})` }))
    .filter(({ candidate }) => timings.some((each) => each.candidate === candidate.id));
  const workloadOf = ({ task, cache }) => task || `${cache} cache`;
  const workloads = distinct(timings.map(workloadOf));
  const workload = chosenOf("workload", workloads);
  const shown = timings.filter((each) => workloadOf(each) === workload);
  const single = shown.filter((each) => each.streams === 1);
  const wave = shown.find((each) => each.streams > 1);
  const chart = (title, some, [x, xAxis], [y, unit]) => {
    const dotsOf = ({ candidate, ...mark }) =>
      sortedBy(some.filter((each) => each.candidate === candidate.id && each[x] && each[y]), (each) => each[x])
        .map((each) => ({ ...mark, x: each[x], y: each[y], tip: [candidate.name, each.condition, `${fixed(each[y])} ${unit}`] }));
    const lines = series.map(dotsOf);
    const absent = series.filter((_, index) => !lines[index].length).map(({ candidate }) => candidate.short);
    return lines.flat().length > 1 && h("div", null, h("h3", null, title),
      plot(lines.flat(), lines, xAxis, { title: capital(unit), fromZero: true }),
      absent.length && h("p.note", null, `No such figure for ${absent.join(", ")}.`));
  };
  const context = ["context", { title: "Tokens of context" }];
  const charts = [
    chart("Writing a reply", single, context, ["decode_tps", "tokens/s"]),
    chart("Reading the prompt", single, context, ["prefill_tps", "tokens/s"]),
    chart("Wait for the first token", single, context, ["first_token_ms", "milliseconds"]),
    wave && chart("Writing several replies at once", shown.filter((each) => each.prompt === wave.prompt && each.depth === wave.depth),
      ["streams", { title: "Streams", atValues: true }], ["throughput_tps", "tokens/s in all"]),
  ];
  const machines = distinct(shown.map((each) => each.hardware).filter(Boolean));
  const machineOf = ({ id }) => shown.find((each) => each.candidate === id)?.hardware;
  const entry = (each) =>
    keyEntry(each, h("span.name", null, each.candidate.name), machines.length > 1 && h("span.note", null, machineOf(each.candidate)));
  return charts.some(Boolean) && panel(`Speed: ${workload}`, machines.length > 1 ? "These were timed on different machines." : machines[0],
    h("div.charted", null, h("ol.legend.columns", null, series.map(entry)), h("div.pairs", null, charts)),
    workloads.length > 1 && segments("workload", workloads.map((each) => [each, each]), workload));
}

function timingsTable(timings) {
  const line = (each) => {
    const prefill = (each.prefill_tps && each.prefill_estimated ? "≥" : "") + fixed(each.prefill_tps);
    const figures = [whole(each.context), fixed(each.first_token_ms), prefill, fixed(each.decode_tps), fixed(each.throughput_tps)];
    const why = WHY_NO_PREFILL[each.parity];
    const notes = [...(why ? [`prefill is not compared, since ${why}`] : []), ...each.flags];
    return h("tr", null,
      rowHeading(candidates.get(each.candidate).name),
      h("td", null, each.condition),
      figures.map((text) => h("td.num", null, text)),
      h("td", null, notes.length && h("details", null, h("summary.warn", null, counted(notes.length, "note")), notes.map((note) => h("p.note", null, `${capital(note)}.`)))));
  };
  const numbers = [["Prompt", "tokens"], ["First token", "ms"], ["Prefill", "tokens/s"], ["Decode", "tokens/s"], ["All streams", "tokens/s"]];
  return table("lines.timings", ["Candidate", "Case", ...numbers.map(([name, unit]) => `.num:${name}\n${unit}`), "Notes"], timings.map(line));
}

function tuningPanel({ model, sentence, usage, request_s, peak_bytes, notes, hardware, tried }, index) {
  const line = ([flags, speedup, failure]) =>
    h("tr", null, h("td", null, h("code", null, flags), failure && h("p.note.warn", null, `Dropped: ${failure}`)), h("td.num", null, speedup ? `${fixed(speedup, 2)}×` : UNKNOWN));
  const about = dotted([request_s && `${duration(request_s)} a request`, peak_bytes && `${gigabytes(peak_bytes)} of memory`, hardware]);
  return panel(`Tuning of ${model}`, about, h("div.padded.stack", null,
    h("p.lede", null, prose(sentence)),
    notes.map((note) => h("p.note", null, prose(note))),
    usageOf("tunings", index, usage),
    tried.length && folded(`The ${counted(tried.length, "set")} of flags that it tried`, table("lines.tried", ["Flags", ".num:Rough speed-up"], tried.map(line)))));
}
