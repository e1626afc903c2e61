// Load the cases that some cells ran, without their long texts, and search and sort them.

const IS_HASH = /^[0-9a-f]{12}/;
const SORTS = {
  case: ["Case", (each) => naturalKey(IS_HASH.test(each.name) ? each.text : each.name)],
  prompt: ["Prompt", (each) => naturalKey(each.text)],
  tag: ["Tag", (each) => naturalKey(each.tags.join(" ") || "\uffff")],
  low: ["Lowest score", (each) => each.mean ?? 2],
  high: ["Highest score", (each) => -(each.mean ?? -1)],
};

const indexes = new WeakMap();

/** Loads what each case of a cell's task asks, by its stored id. `text` is its prompt after the opening that many share. */
async function indexOf(cell) {
  const index = await loadTexts(cell, (each) => `${each.case_shard}-index`);
  return remembered(indexes, index, () => {
    const openings = index.openings.map((text) => text.toLowerCase());
    const entry = ([id, opening, text, tags, expected, image]) =>
      [id, { opening: openings[opening], text, tags, expected, image, searched: [text, expected, ...tags].join("\n").toLowerCase() }];
    return new Map(index.cases.map(entry));
  });
}

/** Loads the cases of some cells in their order, each with its `attempts`. With best-of, only each candidate's best. */
function casesOf(cells) {
  site.cases ??= new Map();
  return remembered(site.cases, `${isBestOf()} ${cells.map((cell) => cell.shard)}`, async () => {
    const loaded = await Promise.all(cells.map((cell) => Promise.all([loadTexts(cell, (each) => each.shard), indexOf(cell)])));
    const found = new Map();
    loaded.forEach(([rows, index], place) => {
      const cell = cells[place];
      for (const [page, id, caseId, name, repeat, status, value, failure, picked, retired] of rows) {
        const make = () => ({ task: cell.task, name, retired, ...index.get(caseId), attempts: [] });
        const own = remembered(found, `${retired} ${cell.task} ${name}`, make);
        own.attempts.push({ case: own, cell, caseId, page, id, repeat, status, value, failure, picked });
      }
    });
    for (const each of found.values()) {
      if (isBestOf()) each.attempts = bestAttempts(each.attempts);
      each.mean = meanScore(each.attempts);
    }
    return sortedBy(sortedBy([...found.values()], SORTS.case[1]), (each) => each.task);
  });
}

const meanScore = (attempts) => mean(attempts.map((each) => each.value).filter((value) => value !== null));
const attemptsBy = (each, candidate) => each.attempts.filter((attempt) => attempt.cell.candidate === candidate.id);

/** Keeps each candidate's best attempt. The newest wins a tie. */
function bestAttempts(attempts) {
  const better = (a, b) => (b.value ?? -1) - (a.value ?? -1) || b.id - a.id;
  return [...Map.groupBy(attempts, (each) => each.cell).values()].map((repeats) => repeats.sort(better)[0]);
}

/**
 * Keeps the items whose case has this phrase in its id, prompt, tags or expected value. If none has the phrase, keeps
 * those that have all of its words.
 */
function searched(items, text, caseOf = (item) => item) {
  const phrase = text.trim().toLowerCase();
  const having = (terms) => {
    const inOpening = terms.map(() => new Map());
    const has = (each, term, index) =>
      each.searched.includes(term) ||
      (IS_HASH.test(each.name) ? term.length > 5 && each.name.startsWith(term) : each.name.toLowerCase().includes(term)) ||
      (inOpening[index].get(each.opening) ?? inOpening[index].set(each.opening, each.opening.includes(term)).get(each.opening));
    return items.filter((item) => terms.every((term, index) => has(caseOf(item), term, index)));
  };
  const found = phrase ? having([phrase]) : items;
  return found.length || !phrase.includes(" ") ? found : having(phrase.split(/\s+/));
}

/** Makes a search box, and the place where `draw` shows what it finds. Typing draws only that again. */
function searchBox(key, items, draw, caseOf) {
  const results = h("div.found");
  const show = () => fill(results, draw((results.items = searched(items, box.value, caseOf))));
  const oninput = () => (noteInAddress({ [key]: box.value || null }), show());
  const label = "Search prompts, tags and answers";
  const box = h("input.search", { type: "search", value: query.get(key), placeholder: label, "aria-label": label, "data-key": key, dir: "auto", oninput });
  show();
  return [box, results];
}
