// Text and numbers, and small helpers for lists.

const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const UNKNOWN = "–";

/** Replaces escape sequences and changes of direction with their visible codes. */
function plain(text) {
  return text.replaceAll("\r\n", "\n").replace(CONTROL, (found) => {
    const code = found.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** Formats a number. Exact halves go to the even digit, as they do in the terminal. */
function fixed(value, digits = 1) {
  if (value === null || value === undefined) return UNKNOWN;
  const scale = 10 ** digits;
  const rounded = (value * 2 ** (digits + 1)) % 2 === 1 ? (2 * Math.round((value * scale) / 2)) / scale : value;
  return rounded.toFixed(digits).replace(/^\d+/, (digits) => digits.replace(/\B(?=(\d{3})+$)/g, ","));
}

const whole = (value) => fixed(value, 0);
const points = (share) => (share === null || share === undefined ? UNKNOWN : fixed(100 * share));
const percent = (share) => (share === null || share === undefined ? UNKNOWN : `${points(share)}%`);
const interval = ({ low, high }) => `${points(low)}–${points(high)}`;
const gigabytes = (bytes) => (bytes ? `${fixed(bytes / 1e9, 2)} GB` : UNKNOWN);
const rate = (tps) => (tps ? `${fixed(tps)} tokens/s` : UNKNOWN);
const duration = (s) => (!s ? UNKNOWN : s < 0.1 ? `${fixed(1000 * s, s < 0.01 ? 1 : 0)} ms` : `${fixed(s, s < 10 ? 2 : 1)} s`);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (name) => name.replaceAll("_", " ");
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const dotted = (parts) => parts.flat().filter(Boolean).join(" · ");

const sum = (values) => values.reduce((total, value) => total + value, 0);
const distinct = (values) => [...new Set(values)];
const least = (items, measure) => items.reduce((a, b) => (measure(b) < measure(a) ? b : a), items[0]);
const mean = (values) => (values.length ? sum(values) / values.length : null);

/** Returns the weighted mean of pairs of value and weight, or null if there are none. */
const weightedMean = (pairs) =>
  pairs.length ? sum(pairs.map(([value, weight]) => value * weight)) / sum(pairs.map((pair) => pair[1])) : null;

/** Returns a key by which "ticket 9" sorts before "Ticket 10". It is many times as fast as a collator. */
const naturalKey = (text) => text.slice(0, 80).toLowerCase().replace(/\d+/g, (digits) => digits.padStart(12, "0"));

function sortedBy(items, keyOf) {
  const keyed = items.map((item) => [keyOf(item), item]);
  return keyed.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0)).map(([, item]) => item);
}

/** Returns the value that a map holds under this key, after making it if there is none. */
const remembered = (map, key, make) => (map.has(key) ? map : map.set(key, make())).get(key);
