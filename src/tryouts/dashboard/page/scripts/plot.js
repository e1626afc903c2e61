// A chart of numbered dots. Each is a button, so it can be named by mouse, by touch and by keyboard.

const NEAR = 0.03; // of the chart's side: dots that are closer hide each other, so each one's tip names them all
const LABEL_SIDES = ["above", "after", "before", "below"];

/** Returns round values that span a range, and the digits that tell them apart. */
function roundTicks(low, high) {
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const [first, last] = [Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9)];
  const digits = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step).map((value) => [value, fixed(value, digits)]);
}

function logTicks(low, high) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const factors = high / low > 100 ? [1] : high / low > 20 ? [1, 3] : [1, 2, 5];
  const powers = Array.from({ length: last - first + 1 }, (_, index) => first + index);
  const ticks = powers.flatMap((power) => factors.map((factor) => [factor * 10 ** power, fixed(factor * 10 ** power, Math.max(0, -power))]));
  return ticks.filter(([value]) => value >= low && value <= high);
}

/** Returns an axis: its ticks, and where a value lies on it from 0 to 1. Unless `linear`, a wide range is logarithmic. */
function scaleOf(values, { linear, fromZero, atValues, most = Infinity }) {
  let [low, high] = [fromZero ? 0 : Math.min(...values), Math.max(...values)];
  if (high - low <= high / 10) [low, high] = [0.9 * low, Math.min(most, 1.1 * high || most)];
  const isLog = !linear && low > 0 && high / low > 8;
  const own = sortedBy(distinct(values), (value) => value).map((value) => [value, whole(value)]);
  const ticks = atValues ? own : isLog ? logTicks(low / 1.3, high * 1.3) : roundTicks(low, high);
  const warp = isLog ? Math.log : (value) => value;
  const [start, end] = [Math.min(low, ticks[0][0]), Math.max(high, ticks.at(-1)[0])].map(warp);
  return { ticks, isLog, at: (value) => (warp(value) - start) / (end - start) };
}

/**
 * A dot has `x`, `y`, a `number` and a `tip`, and may have an interval, a `label`, a `colour` and `classes`.
 * Each of the `lines` joins some of the dots.
 */
function plot(dots, lines, xAxis, yAxis) {
  const x = scaleOf(dots.map((dot) => dot.x), xAxis);
  const y = scaleOf(dots.flatMap((dot) => [dot.low ?? dot.y, dot.high ?? dot.y]), { linear: true, ...yAxis });
  const place = (dot) => ({ "--x": x.at(dot.x), "--y": y.at(dot.y), "--colour": dot.colour });
  const isNear = (a, b) => Math.hypot(x.at(a.x) - x.at(b.x), y.at(a.y) - y.at(b.y)) < NEAR;
  const button = (dot) => {
    const tips = [dot, ...dots.filter((other) => other !== dot && isNear(dot, other))].slice(0, 6);
    const corner = (x.at(dot.x) > 0.5 ? ".left" : "") + (y.at(dot.y) < 0.5 ? ".up" : "");
    const properties = { ...place(dot), "aria-label": dot.tip.join(", "), "data-number": dot.number, onclick: (event) => event.currentTarget.focus() };
    return h(`button.dot${dot.classes ?? ""}`, properties, `${dot.number}`,
      h(`span.tip${corner}`, null, tips.map(({ tip }) => [h("b", null, tip[0]), h("span", null, dotted(tip.slice(1)))])));
  };
  const line = (own) => h("polyline", { points: own.map((dot) => `${x.at(dot.x)},${1 - y.at(dot.y)}`).join(" "), "--colour": own[0]?.colour });
  const area = h("div.area", null,
    y.ticks.map(([value, text]) => h("span.tick.y", { "--y": y.at(value) }, h("span", null, text + (yAxis.unit ?? "")))),
    x.ticks.map(([value, text]) => h("span.tick.x", { "--x": x.at(value) }, text)),
    h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" }, lines.map(line)),
    dots.map((dot) => dot.low !== undefined && h(`span.whisker${dot.classes ?? ""}`, { ...place(dot), "--low": y.at(dot.low), "--high": y.at(dot.high) })),
    dots.map((dot) => dot.label && h("span.label", place(dot), dot.label)),
    dots.map(button));
  new ResizeObserver(() => placeLabels(area)).observe(area);
  return h("figure.plot", null, h("p.axis", null, yAxis.title), area, h("p.axis.x", null, xAxis.title + (x.isLog ? ", on a log scale" : "")));
}

/** Puts each label on the first side of its dot where it covers nothing. One that has no room is hidden. */
function placeLabels(area) {
  const taken = [...area.querySelectorAll(".dot")].map((dot) => dot.getBoundingClientRect());
  const frame = area.parentElement.getBoundingClientRect();
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  for (const label of area.querySelectorAll(".label")) {
    const fits = (side) => {
      label.dataset.side = side;
      const box = label.getBoundingClientRect();
      return box.left > frame.left + 40 && box.right < frame.right && !taken.some((other) => overlap(box, other));
    };
    if (LABEL_SIDES.some(fits)) taken.push(label.getBoundingClientRect());
    else label.dataset.side = "none";
  }
}

/** Draws an entry of a chart's key. While it is pointed at or has the focus, its dots come to the front. */
function keyEntry({ number, colour, classes = "" }, ...content) {
  const light = (isLit) => (event) => {
    for (const dot of event.currentTarget.closest(".charted").querySelectorAll(".dot")) dot.classList.toggle("lit", isLit && dot.dataset.number === `${number}`);
  };
  const events = { onpointerenter: light(true), onfocus: light(true), onpointerleave: light(false), onblur: light(false) };
  return h("li", { tabindex: 0, ...events }, h(`span.badge${classes}`, { "--colour": colour }, `${number}`), content);
}
