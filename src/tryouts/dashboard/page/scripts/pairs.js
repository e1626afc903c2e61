// Two candidates' replies to the same cases.

const PAIR_GROUPS = {
  disagree: ["Disagree", ["a", "b"]],
  a: ["A better", ["a"]],
  b: ["B better", ["b"]],
  open: ["Not known", ["open"]],
  all: ["All", ["a", "b", "open", "same"]],
};

/** Returns the least and the most that one side can have scored on a case. */
function scoreBounds(own, other) {
  const { cell } = own[0];
  const isProse = boards.get(cell.task).measure === "Agreement" && own.every((each) => each.value === null && each.status === "completed");
  const usual = isProse && meanScore(other) !== null && placingOf(candidates.get(cell.candidate), cell.task).score;
  return usual ? [usual.low, usual.high] : [0, 1].map((unknown) => mean(own.map((each) => each.value ?? unknown)));
}

/** Counts as `compare` does: a case is won by the mean of its repeats, and only if no missing score could undo that. */
function winnerOf([a, b]) {
  const [[aLow, aHigh], [bLow, bHigh]] = [scoreBounds(a, b), scoreBounds(b, a)];
  return aLow - bHigh > 1e-9 ? "a" : bLow - aHigh > 1e-9 ? "b" : aLow < aHigh || bLow < bHigh ? "open" : "same";
}

function repliesView({ board, tasks, rows }) {
  const entered = rows.map((row) => row.candidate);
  const gone = ["a", "b"].map((key) => query.get(key)).find((name) => name && !addressed(name));
  const a = addressed(query.get("a")) ?? entered[0];
  const b = addressed(query.get("b")) ?? entered.find((each) => each !== a);
  const menu = (key, chosen) => {
    const isGone = query.has(key) && !addressed(query.get(key));
    const options = distinct([...entered, chosen]).filter(Boolean).map((each) => [each.address, each.name]);
    return chooser(key, key.toUpperCase(), isGone ? [["", "Choose…"], ...options] : options, isGone ? "" : chosen.address);
  };
  const framed = (content) =>
    panel(`Side by side ${board.where}`, "A case with repeats counts by their mean.", content, b && h("div.row", null, menu("a", a), menu("b", b)));
  if (gone) return framed(notInReport(gone));
  if (!b) return framed(empty("Nothing to put side by side", `Only ${a.name} has results ${board.where} and passes the filters.`, "tryouts run A B --tasks TASK"));
  if (a === b) return framed(empty("Choose two candidates", `A and B are both ${a.name}.`));
  const shared = tasks.filter((task) => cellOf(a, task) && cellOf(b, task));
  if (!shared.length) return framed(empty("Nothing to put side by side", `${a.name} and ${b.name} have not both run a task ${board.where}.`));
  noteInAddress({ board: board.id, a: a.address, b: b.address });
  const cells = shared.flatMap((task) => [cellOf(a, task), cellOf(b, task)]);
  return framed(later("div.padded.stack", async () => replyPairs(await casesOf(cells), [a, b], shared.length > 1)));
}

function replyPairs(cases, both, withTask) {
  const pairs = cases
    .map((each) => ({ case: each, sides: both.map((candidate) => attemptsBy(each, candidate)) }))
    .filter((pair) => !pair.case.retired && pair.sides.every((side) => side.length))
    .map((pair) => ({ ...pair, winner: winnerOf(pair.sides) }));
  if (!pairs.length) return empty("They ran different cases", "Run both with the same --seed.");
  const members = (key) => pairs.filter((pair) => PAIR_GROUPS[key][1].includes(pair.winner));
  const keys = Object.keys(PAIR_GROUPS).filter((key) => key !== "open" || members(key).length);
  const chosen = chosenOf("where", [members("disagree").length ? "disagree" : "all", ...keys]);
  const side = async (attempts, index) =>
    h("div", null, h("h3", null, `${"AB"[index]}: ${both[index].name}`, verdict(attempts)), await repeatBlocks(attempts));
  const body = async ({ sides }) => [await caseBlocks(sides[0][0]), h("div.pairs", null, await Promise.all(sides.map(side)))];
  const summary = (pair) => [caseHeading(pair.case, withTask), pair.sides.map((own, index) => verdict(own, `${"AB"[index]} `))];
  const [box, results] = searchBox("q", members(chosen), (found) => readingList(found, summary, body), (pair) => pair.case);
  const options = keys.map((key) => [key, `${PAIR_GROUPS[key][0]} ${whole(members(key).length)}`]);
  return [h("div.row", null, segments("where", options, chosen), box), results];
}
