// Runs one solution against its tests. Both arrive on stdin with a secret, which prefixes every line that we report,
// so the solution can neither read the tests nor print a pass. A test with no reported result has failed.
"use strict";
const assert = require("node:assert");
const asyncHooks = require("node:async_hooks");
const { readSync, writeSync } = require("node:fs");
const { isBuiltin } = require("node:module");
const { setTimeout, clearTimeout, setImmediate } = require("node:timers");
const v8 = require("node:v8");
const { compileFunction } = require("node:vm");
const expect = require("./expect.cjs");

const TEST_MS = 20_000;
const PACKAGES = /^(react|react-dom|next|@nestjs\/(common|core|testing)|rxjs|reflect-metadata)(\/|$)/;
const LOCKED = { writable: false, configurable: false };
const { stringify } = JSON;
const { secret, js, testsJs, declared } = readInput(Number(process.argv[2]));

function readInput(size) {
  const input = Buffer.alloc(size);
  for (let at = 0; at < size; ) at += readSync(0, input, at, size - at);
  const request = JSON.parse(input.toString());
  input.fill(0);
  return request;
}

// Only strings are encoded, since the solution could define `toJSON` on objects.
function report(event, name = "", error = "") {
  const quote = (text) => stringify(text.toWellFormed());
  writeSync(1, `\n${secret}{"event":"${event}","name":${quote(name)},"error":${quote(error)}}\n`);
}

// Describes an error. The text is never empty, since empty means that the test passed.
function explain(error) {
  const text = error instanceof Error ? `${error.name}: ${error.message}` : `it threw ${String(error)}`;
  return `${text.split("\n\nIgnored nodes")[0].split("\n\nHere are")[0].slice(0, 600)}` || "Error";
}

// Stops the solution from replacing the built-ins that tests and assertions rely on. It may still add to them.
function lockBuiltins() {
  const owners = [Object.getPrototypeOf([].values())];
  for (const name of "Object Array Promise JSON String Number RegExp Map Set Math Reflect".split(" ")) {
    Object.defineProperty(globalThis, name, LOCKED);
    owners.push(globalThis[name], (name !== "Object" && globalThis[name].prototype) || {});
  }
  for (const owner of owners) {
    for (const key of Reflect.ownKeys(owner).filter((each) => !["constructor", "toString", "random"].includes(each))) {
      if (typeof Object.getOwnPropertyDescriptor(owner, key).value === "function") Object.defineProperty(owner, key, LOCKED);
    }
  }
  [assert, assert.strict, expect].forEach(Object.freeze);
  for (const name of ["getHeapSnapshot", "writeHeapSnapshot", "queryObjects", "setFlagsFromString", "promiseHooks"]) {
    delete v8[name];
  }
  for (const name of ["createHook", "executionAsyncResource"]) delete asyncHooks[name];
}

async function load(code, filename, resolve, scope) {
  const module = { exports: {} };
  const body = `return async function () { "use strict"; ${code}\n}`;
  await compileFunction(body, ["exports", "require", "module"], { filename, contextExtensions: [scope] })(
    module.exports, resolve, module,
  )();
  return module.exports;
}

function solutionRequire(name) {
  if (isBuiltin(name) || PACKAGES.test(name)) return require(name);
  throw new Error(`Cannot find module '${name}'`);
}

// Ends the running step with an error message. An uncaught error fails the step during which it surfaces.
let interrupt = () => {};
process.on("uncaughtException", (error) => interrupt(explain(error)));
process.on("unhandledRejection", (error) => interrupt(`Unhandled rejection: ${explain(error)}`));
process.on("beforeExit", () => setImmediate(() => interrupt("Never settled: it waits for a promise that nothing resolves")));

function runStep(step) {
  return new Promise((resolve) => {
    const timer = setTimeout(() => interrupt(`Timed out after ${TEST_MS / 1000} s`), TEST_MS).unref();
    const finish = (error) => (clearTimeout(timer), resolve(error));
    interrupt = finish;
    (async () => {
      try {
        await step();
        setImmediate(() => finish(""));
      } catch (error) {
        finish(explain(error));
      }
    })();
  });
}

async function main() {
  const imports = [...testsJs.matchAll(/\brequire\("([^".][^"]*)"\)/g)].map((found) => found[1]);
  const afterEvery = [];
  const tests = Object.setPrototypeOf([], null); // a setter on Array.prototype would be handed each test
  let groups = [{ name: "", before: [], after: [] }];
  const test = (name, ...rest) => {
    tests[tests.length] = { name: `${groups.at(-1).name}${name}`, body: rest.find((each) => each.call), groups };
  };
  const describe = (name, body) => {
    groups = [...groups, { name: `${groups.at(-1).name}${name} `, before: [], after: [] }];
    body();
    groups = groups.slice(0, -1);
  };
  const beforeEach = (step) => groups.at(-1).before.push(step);
  const afterEach = (step) => groups.at(-1).after.push(step);
  const kit = { test, it: test, describe, beforeEach, afterEach, assert: assert.strict, expect };
  if (/\bmock\b/.test(testsJs)) {
    kit.mock = require("node:test").mock;
    afterEvery.push(() => kit.mock.reset());
  }
  const runner = { ...kit, default: test, __esModule: true };
  const modules = new Map([
    ...["node:test", "vitest", "@jest/globals"].map((name) => [name, runner]),
    ...["assert", "node:assert"].map((name) => [name, assert.strict]),
  ]);
  if (imports.some((name) => name.startsWith("@testing-library/"))) {
    require("@happy-dom/global-registrator").GlobalRegistrator.register({ url: "http://localhost/" });
    const { cleanup, screen, fireEvent } = require("@testing-library/react");
    [screen, fireEvent].forEach(Object.freeze);
    afterEvery.unshift(cleanup);
  }
  for (const name of imports) if (!modules.has(name)) modules.set(name, require(name));
  for (const name of ["log", "info", "debug", "warn", "error"]) console[name] = () => {};
  lockBuiltins();
  const taken = new Set([...Reflect.ownKeys(globalThis), ...Object.keys(kit), "exports", "require", "module"]);
  report("started");

  // Tests find a top-level name whether or not it was exported.
  const exposed = declared.map((name) => `;try { if (!("${name}" in module.exports)) module.exports.${name} = ${name} } catch {}`);
  let solution;
  const scope = { __proto__: null, ...kit };
  let error = await runStep(async () => {
    solution = await load(`${js}\n${exposed.join("\n")}`, "solution.js", solutionRequire, { __dirname, __filename });
    for (const name of declared) if (!taken.has(name) && name in solution) scope[name] = solution[name];
  });
  report("loaded", "", error);
  if (error) return;

  error = await runStep(() => load(testsJs, "tests.js", (name) => (name[0] === "." ? solution : modules.get(name)), scope));
  if (error || !tests.length) {
    report("planned", "the tests");
    report("ran", "the tests", error);
    return;
  }
  for (let index = 0; index < tests.length; index++) report("planned", tests[index].name);
  for (let index = 0; index < tests.length; index++) {
    const { name, body, groups } = tests[index];
    error = await runStep(async () => {
      for (const step of groups.flatMap((group) => group.before)) await step();
      await body();
    });
    const afterwards = await runStep(async () => {
      for (const step of [...groups.flatMap((group) => group.after).reverse(), ...afterEvery]) await step();
    });
    report("ran", name, error || afterwards);
  }
}

const exit = process.reallyExit.bind(process);
main().then(
  () => (report("ended"), exit(0)),
  (error) => (writeSync(2, explain(error)), exit(1)),
);
