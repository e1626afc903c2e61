// Every case of a board, with how each candidate did on it.

const MAX_MARKS = 12; // with more candidates, a row has only their mean
const SCORE_FILTERS = {
  "": ["Any", () => true],
  lost: ["Some lost points", (each) => each.mean !== null && each.mean < 1],
  zero: ["All scored 0", (each) => each.mean === 0],
  full: ["Full marks", (each) => each.mean === 1],
  differ: ["They differ", (each) => distinct(each.attempts.map((one) => one.value).filter((value) => value !== null)).length > 1],
  open: ["Some have no score", (each) => each.attempts.some((one) => one.value === null)],
};

function casesView({ board, tasks, rows }) {
  const cells = rows.flatMap((row) => row.cells);
  const marked = rows.length > 1 && rows.length <= MAX_MARKS ? rows.map((row) => row.candidate) : [];
  const content = later("div.padded.stack", async () => {
    const cases = (await casesOf(cells)).filter((each) => !each.retired || board.kind === "earlier");
    const [sort, score, tag] = [chosenOf("sort", Object.keys(SORTS)), chosenOf("score", Object.keys(SCORE_FILTERS)), query.get("tag")];
    const tags = sortedBy(distinct([...cases.flatMap((each) => each.tags), ...query.getAll("tag")]), naturalKey);
    const kept = cases.filter((each) => SCORE_FILTERS[score][1](each) && (!tag || each.tags.includes(tag)));
    const options = (kinds) => Object.entries(kinds).map(([key, [label]]) => [key, label]);
    const draw = (found) => casesTable(found, cases.length, marked, tasks.length > 1);
    const [box, results] = searchBox("q", sort === "case" ? kept : sortedBy(kept, SORTS[sort][1]), draw);
    return [
      h("div.row", null, box,
        tags.length && chooser("tag", "Tag", [["", "Any"], ...tags.map((each) => [each, each])], tag ?? ""),
        chooser("score", "Score", options(SCORE_FILTERS), score),
        chooser("sort", "Sort by", options(SORTS), sort)),
      marked.length && h("ol.legend.numbers", null, marked.map((each, index) => h("li", null, h("span.badge", null, `${index + 1}`), each.name))),
      results,
    ];
  });
  return panel(`Cases ${board.where}`, "Choose one to read every candidate's reply.", content);
}

function casesTable(found, total, marked, withTask) {
  if (!found.length) return empty("No case matches", "Try fewer words, or another tag or score.");
  const mark = (attempts, name) => {
    if (!attempts.length) return h("span.mark", { title: `${name}: not run` }, "·");
    const { kind, sign, text } = outcomeOf(attempts);
    return h(`span.mark.${kind}`, { title: `${name}: ${text}` }, sign);
  };
  const line = (each) =>
    h("li", null, caseLink(".case-row", each, caseHeading(each, withTask),
      h("span.marks", null, marked.map((candidate) => mark(attemptsBy(each, candidate), candidate.name))),
      h("span.num.score", null, percent(each.mean))));
  const list = h("ol.case-list");
  const head = h("div.case-row.head", null,
    h("span.heading", { role: "status" }, found.length < total ? `${whole(found.length)} of ${counted(total, "case")}` : counted(total, "case")),
    h("span.marks", null, marked.map((_, index) => h("span.mark", null, `${index + 1}`))),
    h("span.num.score", null, "Mean"));
  return [head, list, paged(list, found, line)];
}

const caseLink = (classes, { task, name }, ...content) =>
  link(classes, { ...DRAWER_KEYS, on: task, case: name }, { "data-key": `case ${task} ${name}` }, content);

/** Draws the start of a case's own words, and under it what else tells it apart. */
function caseHeading({ task, name, text, tags, expected, image }, withTask, more) {
  const about = dotted([withTask && task, !IS_HASH.test(name) && `Case ${name}`, more, tags, expected && `expects ${expected}`]);
  return h("span.heading", null,
    image && h("img", { src: image, alt: "", loading: "lazy" }),
    h("span.gist", { dir: "auto" }, text.slice(0, 300) || `Case ${name}`),
    h("span.note", null, about));
}
