// The cadre's extension for Pi. Every decision is made in Python, by `tryouts pi --hook`.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { getDocsPath, getExamplesPath, getReadmePath } from "@earendil-works/pi-coding-agent";

const PROVIDER = "tryouts";
const MODEL = "cadre";
const GUARDED = new Set(["read", "write", "edit", "grep", "find", "ls", "bash", "powershell"]);
const LEVELS = ["auto", "off", "minimal", "low", "medium", "high"];
const TIMEOUT_MS = 30_000;

// Finds the `tryouts` command. Relative entries of PATH are skipped, as they would run a program from the project.
function findTryouts() {
  const name = process.platform === "win32" ? "tryouts.exe" : "tryouts";
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  return folders.map((folder) => join(folder, name)).find(existsSync);
}

// A process that answers one hook's questions in turn. It starts at the first question, and ends with its input.
class Hook {
  constructor(name, python) {
    Object.assign(this, { name, python });
  }

  async ask(question, timeout) {
    const { child, waiting } = (this.running ??= this.start());
    const timer = timeout && setTimeout(() => child.kill(), timeout);
    // A model can write a lone surrogate, which Python's JSON decoder would reject.
    child.stdin.write(`${JSON.stringify(question, (_, value) => value?.toWellFormed?.() ?? value)}\n`);
    const answer = new Promise((resolve, reject) => waiting.push({ resolve, reject }));
    return JSON.parse(await answer.finally(() => clearTimeout(timer)));
  }

  close() {
    this.running?.child.stdin.end();
    this.running = undefined;
  }

  start() {
    const [program, ...words] = this.python ? [this.python, "-P", "-m", "tryouts"] : [findTryouts()];
    if (!program) throw new Error("The `tryouts` command is not on PATH. Install it, and run `tryouts setup`.");
    // Detached, so that Ctrl-C in the terminal reaches only Pi.
    const options = { detached: process.platform !== "win32", windowsHide: true };
    const child = spawn(program, [...words, "pi", "--hook", this.name], options);
    const waiting = [];
    let stderr = "";
    createInterface({ input: child.stdout }).on("line", (line) => waiting.shift()?.resolve(line));
    child.stderr.setEncoding("utf8").on("data", (text) => (stderr = (stderr + text).slice(-2000)));
    child.stdin.on("error", () => {}); // the close handler reports the failure
    child.on("error", (error) => (stderr = error.message));
    child.on("close", () => {
      if (this.running?.child === child) this.running = undefined;
      for (const { reject } of waiting) reject(new Error(stderr.trim() || "`tryouts` gave no answer."));
    });
    return { child, waiting };
  }
}

// Pi would send its prompts to a proxy, which cannot reach this machine's loopback.
function bypassProxy() {
  const name = process.env.no_proxy === undefined ? "NO_PROXY" : "no_proxy";
  const hosts = process.env[name]?.split(/[,\s]+/).filter(Boolean) ?? [];
  if (!hosts.includes("127.0.0.1") && !hosts.includes("*")) process.env[name] = [...hosts, "127.0.0.1"].join(",");
}

// `installedPython` comes from the file that `tryouts setup` writes.
export default async function (pi, installedPython) {
  // `tryouts pi` passes its own copy of this file on the command line. Only that copy should load.
  const named = process.argv.find((word) => /[\\/]cadre[\\/]pi[\\/]cadre\.js$/.test(word));
  if (named && isAbsolute(named) && (installedPython || named !== fileURLToPath(import.meta.url))) return;

  const python = process.env.TRYOUTS_PYTHON || installedPython;
  const guard = new Hook("guard", python);
  const chosen = { thinking: "auto", guard: "on" };
  let cadre;
  let skills = [];

  async function refresh(name) {
    const hook = new Hook(name, python);
    const answer = hook.ask({ pid: process.pid }, name === "start" ? 0 : TIMEOUT_MS);
    hook.close();
    cadre = await answer;
    pi.registerProvider(PROVIDER, cadre.provider);
    return cadre.text;
  }

  function tell(ctx, text, kind = "info") {
    if (ctx.hasUI) ctx.ui.notify(text, kind);
    else console.error(text);
  }

  const report = (ctx, work) =>
    work.then(
      (text) => text && tell(ctx, text),
      (error) => tell(ctx, error.message, "error"),
    );

  async function start(ctx) {
    if (!cadre?.healthy) ctx.ui.setStatus(PROVIDER, "Starting the cadre. A first start downloads its models.");
    return refresh("start").finally(() => ctx.ui.setStatus(PROVIDER, undefined));
  }

  async function offer(ctx) {
    if (!cadre) await refresh("status");
    if (!cadre.healthy) {
      const detail = `${cadre.text}\nIt then runs until the last Pi that uses it has ended.`;
      if (!(await ctx.ui.confirm("Start the cadre?", detail))) return;
      tell(ctx, await start(ctx));
    }
    if (ctx.model?.provider === PROVIDER) return;
    if (await ctx.ui.confirm("Switch to the cadre?", `It routes each prompt to one of your local models.`)) {
      await pi.setModel(ctx.modelRegistry.find(PROVIDER, MODEL));
    }
  }

  function registerChoice(name, description, values) {
    pi.registerCommand(`cadre-${name}`, {
      description: `${description}: ${values.join("|")}`,
      getArgumentCompletions: (typed) =>
        values.filter((value) => value.startsWith(typed)).map((value) => ({ value, label: value })),
      handler: async (typed, ctx) => {
        const value = typed.trim().toLowerCase() || chosen[name];
        if (!values.includes(value)) return tell(ctx, `Use /cadre-${name} ${values.join("|")}`, "error");
        chosen[name] = value;
        tell(ctx, `${description}: ${value}`);
      },
    });
  }

  registerChoice("thinking", "Thinking", LEVELS);
  registerChoice("guard", "Path guard", ["on", "off"]);
  pi.registerCommand("cadre-status", {
    description: "Show each server's health, model file and context",
    handler: (_, ctx) => report(ctx, refresh("status")),
  });
  pi.registerCommand("cadre-start", {
    description: "Start the servers that are not running",
    handler: (_, ctx) => report(ctx, start(ctx)),
  });

  // Before each prompt, start any server that is down, and keep the cadre running until this Pi ends.
  pi.on("before_agent_start", async ({ systemPromptOptions }, ctx) => {
    skills = systemPromptOptions?.skills?.map((skill) => skill.filePath) ?? [];
    if (ctx.model?.provider === PROVIDER) await start(ctx).catch((error) => tell(ctx, error.message, "error"));
  });

  pi.on("session_shutdown", () => guard.close());

  pi.on("tool_call", async ({ toolName: tool, input }, ctx) => {
    if (chosen.guard === "off" || !GUARDED.has(tool)) return;
    const shown = [getReadmePath(), getDocsPath(), getExamplesPath(), ...skills];
    const question = { tool, path: input.path, command: input.command, folder: ctx.cwd, shown };
    const { allowed, reason } = await guard.ask(question, TIMEOUT_MS).catch((error) => ({
      reason: `The path guard could not run: ${error.message}\nTell the user, who can also turn it off with /cadre-guard off.`,
    }));
    if (allowed !== true) return { block: true, reason };
  });

  pi.on("before_provider_headers", ({ headers }, ctx) => {
    if (ctx.model?.provider !== PROVIDER) return;
    bypassProxy();
    headers["X-Tryouts-Cwd"] = encodeURIComponent(ctx.cwd);
    headers["X-Tryouts-Thinking"] = chosen.thinking;
  });

  // The cadre compacts the history in code, so Pi need not ask a model for a summary.
  pi.on("session_before_compact", ({ reason }, ctx) => {
    if (reason === "threshold" && ctx.model?.provider === PROVIDER && cadre?.compacts) return { cancel: true };
  });

  // Not awaited: Pi takes no input, not even the answer, until this returns.
  pi.on("session_start", ({ reason }, ctx) => {
    if (reason === "startup" && ctx.hasUI) report(ctx, offer(ctx)).catch(() => {}); // the session may have ended
  });

  await refresh("status").catch(() => {}); // `offer` reports the error
}
