// Which candidates could replace the model that wrote a log, on all of it and on each of its uses.

const SIDES = { above: ["pass", "✓ yes"], below: ["fail", "✕ no"], undecided: ["open", "○ undecided"], yardstick: ["open", "the yardstick"] };

function gatePanel({ gate, measure }) {
  const standing = ({ side, mean, cases }) => [
    h("td", null, h(`span.verdict.${SIDES[side][0]}`, null, SIDES[side][1])),
    h("td.num", null, percent(mean)),
    h("td.num", null, whole(cases)),
  ];
  const lines = [...gate.entrants, gate.yardstick].map((one) => [
    h("tr", null, rowHeading(one.name), standing(one), [one.latency_s?.median, one.latency_s?.p95].map((wait) => h("td.num", null, duration(wait)))),
    one !== gate.yardstick && one.uses.map((use) => h("tr.use", null, rowHeading(use.name), standing(use), h("td", { colspan: 2 }))),
  ]);
  const headings = ["Candidate", "Good enough", `.num:${measure}`, ".num:Cases", ".num:Median reply", ".num:95th percentile"];
  const about = `Good enough is shown to be within ${100 * gate.margin} points of it. The smallest comes first.`;
  return panel(`In place of ${gate.yardstick.name}`, about, table("lines.gate", headings, lines));
}
