// Filters, which hide candidates and change nothing else.

const FACETS = ["candidate", "model", "family", "runtime", "settings", "thinking", "agent", "provider", "result", "machine", "source"];

function facetOf(candidate, facet, board = currentBoard()) {
  if (facet === "candidate") return [candidate.address];
  if (facet !== "result") return candidate.facets[facet];
  const placing = board && placingOf(candidate, board.id);
  if (!placing) return [];
  const score = placing.score?.mean;
  const result = score === undefined ? "unscored" : score > 1 - 1e-9 ? "passed" : score ? "partly passed" : "failed";
  const statuses = distinct(cellsOf(candidate, board).flatMap((cell) => Object.keys(cell.statuses)));
  return [result, ...statuses.filter((status) => status !== "completed").map(words)];
}

const wantedOf = (facet) => query.getAll(facet).map((value) => (facet === "candidate" && addressed(value)?.address) || value);
const valueText = (facet, value) => (facet === "candidate" && addressed(value)?.name) || value;

/** Returns the candidates that match at least one value of every filter but `except`. */
function selectedCandidates(except) {
  const filters = FACETS.map((facet) => [facet, wantedOf(facet)]).filter(([facet, wanted]) => wanted.length && facet !== except);
  return site.candidates.filter((each) =>
    filters.every(([facet, wanted]) => facetOf(each, facet).some((value) => wanted.includes(value))),
  );
}

function switchFilter(facet, value) {
  const chosen = wantedOf(facet);
  go({ [facet]: chosen.includes(value) ? chosen.filter((other) => other !== value) : [...chosen, value] });
}

/** Draws one filter's values, each with how many of `shown` it would leave. Draws nothing if all have the same values. */
function facetGroup(facet, shown) {
  const [chosen, owned] = [wantedOf(facet), shown.map((candidate) => facetOf(candidate, facet))];
  const values = sortedBy(distinct([...owned.flat(), ...chosen]), naturalKey);
  if (!chosen.length && owned.every((own) => own.length === values.length)) return null;
  const passing = new Set(selectedCandidates(facet));
  const option = (value) => {
    const onchange = () => switchFilter(facet, value);
    const box = h("input", { type: "checkbox", checked: chosen.includes(value), onchange, "data-key": `${facet} ${value}` });
    const count = shown.filter((each, index) => passing.has(each) && owned[index].includes(value)).length;
    return h("label", null, box, h("span", null, valueText(facet, value)), h("small", null, whole(count)));
  };
  return h("fieldset", { "data-facet": facet }, h("legend", null, capital(facet)), values.map(option));
}

/** Draws the menu of filters for the candidates that a view can show. */
function filterMenu(shown) {
  const groups = [...FACETS.slice(1), FACETS[0]].map((facet) => facetGroup(facet, shown)).filter(Boolean);
  const summary = h("summary.button", { "data-key": "filter" }, "Filter");
  return groups.length && h("details.filter", { open: $(".filter")?.open }, summary, h("div.menu", null, groups));
}

function activeFilters(shown) {
  const chip = (facet) => (value) =>
    h("button.chip", { onclick: () => switchFilter(facet, value), title: "Remove this filter" }, `${capital(facet)}: ${valueText(facet, value)}`);
  const chips = FACETS.flatMap((facet) => wantedOf(facet).map(chip(facet)));
  const passing = selectedCandidates().filter((each) => shown.includes(each)).length;
  const clear = h("button.link", { onclick: () => go(Object.fromEntries(FACETS.map((facet) => [facet, null]))) }, "Clear filters");
  return chips.length && h("div.row.chips", null, h("span.note", null, `Showing ${passing} of ${shown.length}`), chips, clear);
}

function closeFilterMenu() {
  if ($(".filter")?.contains(document.activeElement)) $(".filter summary").focus();
  $(".filter")?.removeAttribute("open");
}
