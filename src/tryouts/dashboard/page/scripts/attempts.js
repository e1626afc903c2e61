// A case and its attempts, for reading.

const [HEAD_CHARS, TAIL_CHARS, HEAD_LINES, TAIL_LINES] = [500, 700, 6, 10];

const block = (label, text, classes = "") => text && h(`div.block${classes}`, null, h("h4", null, label), longText(text));
const folded = (label, content) => content && h("details.block", null, h("summary", null, label), content);
const facts = (pairs) => h("dl.facts", null, pairs.filter((pair) => pair[1]).map(([name, value]) => [h("dt", null, name), h("dd", { dir: "auto" }, value)]));
const turnsText = (turns) => turns?.map(({ role, content }) => `${role}: ${content}`).join("\n\n");
const callsText = (calls) => calls?.map((call) => `${call.name}(${call.arguments})`).join("\n");
const wordsOf = (cell) => loadTexts(cell, (each) => `${each.shard}-words`);
const recordOf = async ({ cell, page, id }) => (await loadTexts(cell, (each) => `${each.shard}-${page}`))[id];

/** Draws a text. A long one has its middle folded, since its answer is mostly at the end. */
function longText(text) {
  const head = text.slice(0, HEAD_CHARS).split("\n").slice(0, HEAD_LINES).join("\n").replace(/\s*\S{0,20}$/, "");
  const tail = text.trimEnd().slice(-TAIL_CHARS).split("\n").slice(-TAIL_LINES).join("\n").replace(/^\S{0,20}\s/, "");
  const hidden = text.length - head.length - tail.length;
  const isLong = hidden > TAIL_CHARS || text.split("\n", 99).length > 1.5 * (HEAD_LINES + TAIL_LINES);
  const unfold = h("button.link", { onclick: () => fill(pre, text) }, `Show ${counted(hidden, "more character")}`);
  const pre = h("pre", { dir: "auto" }, isLong && hidden > 0 ? [head, unfold, tail] : text);
  return pre;
}

/** Sums up one candidate's attempts at a case. */
function outcomeOf(attempts) {
  const value = meanScore(attempts);
  const [kind, sign] = value === null ? ["open", "○"] : value === 1 ? ["pass", "✓"] : value ? ["fail", "◐"] : ["fail", "✕"];
  const statuses = attempts.map((each) => (each.status !== "completed" ? words(each.status) : each.value === null && "ungraded"));
  return { kind, sign, text: [value !== null && percent(value), ...distinct(statuses)].filter(Boolean).join(" ") };
}

function verdict(attempts, prefix = "") {
  const { kind, sign, text } = outcomeOf(attempts);
  return h(`span.verdict.${kind}`, null, `${prefix}${sign} ${text}`);
}

function picture({ file, link }) {
  if (!file) return h("p.note", null, `An image that is not shown: ${link}`);
  return h("a", { href: file, target: "_blank" }, h("img", { src: file, alt: "An image that the model was given" }));
}

/** Draws the case of an attempt: what was asked, and what was expected. */
async function caseBlocks(attempt) {
  const [{ messages: sent }] = await recordOf(attempt);
  const page = await loadTexts(attempt.cell, (each) => `${each.case_shard}-${attempt.page}`);
  const { turns: numbers, logged, expected, rubric, tools, origin } = page.cases[attempt.caseId];
  const turns = numbers.map((number) => page.turns[number]);
  const labels = { user: sent ? "Case" : "Prompt", tool: "Tool result" };
  const drawn = turns.map(([role, text, images]) => [
    block(labels[role] ?? capital(role), text),
    images.length && h("div.block.pictures", null, images.map(picture)),
  ]);
  const earlier = logged ? drawn.splice(0, turns.length - (turns.at(-1)[0] === "tool" ? 2 : 1)) : [];
  return [
    earlier.length && folded(counted(earlier.length, "earlier message"), h("div.earlier", null, earlier)),
    drawn,
    tools.length && h("p.note", null, `Tools on offer: ${tools.join(", ")}`),
    block(logged ? "Logged reply" : "Expected", expected),
    block("Rubric", rubric),
    h("p.note", null, dotted([`Case ${attempt.case.name}`, attempt.case.tags, origin]), !query.has("case") && [" · ", caseLink("", attempt.case, "Link to this case")]),
  ];
}

async function attemptBlocks(attempt) {
  const [found, score] = await recordOf(attempt);
  const tokens = (found.calls ?? []).map((call) => call.output_tokens);
  const foldedText = (label, text) => text && folded(label, longText(text));
  const diffLine = (line) => h(line[0] === "+" ? "ins" : line[0] === "-" ? "del" : "span", null, `${line}\n`);
  const part = ([name, value]) => h(`span.verdict.${value === 1 ? "pass" : value ? "open" : "fail"}`, null, value === 1 ? `✓ ${name}` : value ? `${name} ${fixed(value, 2)}` : `✕ ${name}`);
  const small = dotted([
    found.wall_s && duration(found.wall_s),
    tokens.length && !tokens.includes(null) && counted(sum(tokens), "token"),
    found.max_tokens && `cap ${whole(found.max_tokens)}`,
    found.deadline_s && `deadline ${whole(found.deadline_s)} s`,
    found.solver?.profile && `profile ${found.solver.profile}`,
    Object.entries(found.solver?.interventions ?? {}).map(([kind, count]) => `${words(kind)} ×${count}`),
    found.machine && `on ${found.machine}`,
    (score.marks ?? []).map(words),
  ]);
  return [
    foldedText("Before the prompt", turnsText(found.messages?.slice(0, -1))),
    block("Prompt", found.messages?.at(-1).content),
    foldedText("Earlier replies", found.earlier_replies?.join("\n\n")),
    foldedText("Earlier tries", turnsText(found.earlier_tries)),
    foldedText("Reasoning", found.reasoning),
    block("Reply", found.reply ?? (!found.tool_calls && "(none)")),
    block("Tool calls", callsText(found.tool_calls)),
    block(attempt.failure ? `Why points were lost: ${words(attempt.failure)}` : "Reason", score.reason ?? found.detail, attempt.value === 1 ? "" : ".reason"),
    score.parts && h("p.parts", null, Object.entries(score.parts).map(part)),
    foldedText("Transcript", found.artifacts?.transcript),
    folded("Diff", found.artifacts?.diff && h("pre", null, found.artifacts.diff.split("\n").map(diffLine))),
    h("p.note", null, small),
  ];
}

function repeatBlocks(attempts) {
  const heading = (each) => attempts.length > 1 && h("h3.repeat", null, `Repeat ${each.repeat}`, verdict([each]));
  return Promise.all(attempts.map(async (each) => [heading(each), await attemptBlocks(each)]));
}

/** Draws rows that load their text when they are opened, a page at a time. The first starts open. */
function readingList(items, summary, body) {
  if (!items.length) return empty("None", "Nothing is of this kind, or matches this search.");
  const list = h("div.cases");
  return [list, paged(list, items, (item) => unfolding(item === items[0], summary(item), () => body(item)))];
}
