// The common matchers of Jest and Vitest. The real ones would accept a value that claims to equal anything.
"use strict";
const { AssertionError } = require("node:assert");
const { inspect, isDeepStrictEqual } = require("node:util");

// Returns the value as `toEqual` sees it: without its class or its undefined properties.
function plain(value) {
  if (Array.isArray(value)) return Array.from(value, plain);
  if (Object.prototype.toString.call(value) !== "[object Object]") return value;
  const entries = Object.entries(value).filter(([, each]) => each !== undefined);
  return Object.fromEntries(entries.map(([key, each]) => [key, plain(each)]));
}

const equal = (a, b) => isDeepStrictEqual(plain(a), plain(b));
const matches = (text, pattern) => (typeof pattern === "string" ? text.includes(pattern) : pattern.test(text));
const includes = (a, b) =>
  b?.constructor === Object ? Object.keys(b).every((key) => a != null && includes(a[key], b[key])) : equal(a, b);

function throws(call, wanted) {
  try {
    call();
  } catch (error) {
    return typeof wanted === "function" ? error instanceof wanted : matches(String(error?.message), wanted ?? "");
  }
  return false;
}

const MATCHERS = {
  toBe: Object.is,
  toEqual: equal,
  toStrictEqual: (a, b) => isDeepStrictEqual(a, b),
  toMatchObject: includes,
  toBeCloseTo: (a, b, digits = 2) => Math.abs(a - b) < 10 ** -digits / 2,
  toBeTruthy: (a) => Boolean(a),
  toBeFalsy: (a) => !a,
  toBeNull: (a) => a === null,
  toBeNaN: Number.isNaN,
  toBeUndefined: (a) => a === undefined,
  toBeDefined: (a) => a !== undefined,
  toBeInstanceOf: (a, b) => a instanceof b,
  toBeGreaterThan: (a, b) => a > b,
  toBeGreaterThanOrEqual: (a, b) => a >= b,
  toBeLessThan: (a, b) => a < b,
  toBeLessThanOrEqual: (a, b) => a <= b,
  toHaveLength: (a, b) => a?.length === b,
  toContain: (a, b) => (typeof a === "string" ? a : [...a]).includes(b),
  toContainEqual: (a, b) => [...a].some((each) => equal(each, b)),
  toMatch: (a, b) => typeof a === "string" && matches(a, b),
  toThrow: (a, b) => typeof a === "function" && throws(a, b),
};

const each = (make) => Object.fromEntries(Object.keys(MATCHERS).map((name) => [name, make(name)]));

function check(name, wanted, actual, given) {
  if (MATCHERS[name](actual, ...given) !== wanted) {
    const message = `expected ${inspect(actual)} ${wanted ? "" : "not "}${name} ${given.map((one) => inspect(one))}`;
    throw new AssertionError({ message: message.trim() });
  }
}

async function rejection(promise, name) {
  try {
    await (typeof promise === "function" ? promise() : promise);
  } catch (error) {
    return name === "toThrow" ? () => { throw error; } : error;
  }
  throw new AssertionError({ message: "expected a rejection" });
}

module.exports = function expect(actual) {
  const both = (make) => ({ ...each((name) => make(name, true)), not: each((name) => make(name, false)) });
  return {
    ...both((name, wanted) => (...given) => check(name, wanted, actual, given)),
    resolves: both((name, wanted) => async (...given) => check(name, wanted, await actual, given)),
    rejects: both((name, wanted) => async (...given) => check(name, wanted, await rejection(actual, name), given)),
  };
};
