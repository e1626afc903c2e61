// The cadre in Pi. Each decision is made in Python, by `tryouts pi --hook`.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";

const PROVIDER = "tryouts";
const MODEL = "cadre";
const GUARDED = new Set(["read", "write", "edit", "grep", "find", "ls", "bash", "powershell"]);
const LEVELS = ["auto", "off", "minimal", "low", "medium", "high"];
const QUICK_MS = 30_000;

// A relative entry of PATH would run what the project put there.
function onPath() {
  const name = process.platform === "win32" ? "tryouts.exe" : "tryouts";
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  return folders.map((folder) => join(folder, name)).find(existsSync);
}

export default async function (pi, installedPython) {
  const chosen = { thinking: "auto", guard: "on" };
  let cadre;

  const ask = (hook, question = {}, timeout = QUICK_MS) =>
    new Promise((resolve, reject) => {
      const python = process.env.TRYOUTS_PYTHON || installedPython;
      const [program, ...start] = python ? [python, "-P", "-m", "tryouts"] : [onPath()];
      if (!program) throw new Error("The `tryouts` command is not on PATH. Install it, and run `tryouts setup`.");
      const child = execFile(program, [...start, "pi", "--hook", hook], { timeout, maxBuffer: Infinity }, (error, out, err) =>
        error ? reject(new Error(err.trim().slice(-2000) || error.message)) : resolve(out),
      );
      child.stdin.on("error", () => {}); // its exit tells more
      child.stdin.end(JSON.stringify(question));
    }).then(JSON.parse);

  async function refresh(hook, timeout) {
    cadre = await ask(hook, {}, timeout);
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
    ctx.ui.setStatus(PROVIDER, "Starting the cadre. A first start downloads its models.");
    return refresh("start", 0).finally(() => ctx.ui.setStatus(PROVIDER, undefined));
  }

  async function offer(ctx) {
    if (!cadre) await refresh("status");
    if (!cadre.healthy) {
      const detail = `${cadre.text}\nThe servers keep running after Pi exits, until \`tryouts serve --stop\`.`;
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

  pi.on("tool_call", async ({ toolName: tool, input }, ctx) => {
    if (chosen.guard === "off" || !GUARDED.has(tool)) return;
    const { allowed, reason } = await ask("guard", { tool, input, folder: ctx.cwd }).catch((error) => ({
      reason: `The path guard could not run: ${error.message}\nTell the user, who can also turn it off with /cadre-guard off.`,
    }));
    if (allowed !== true) return { block: true, reason };
  });

  pi.on("before_provider_headers", ({ headers }, ctx) => {
    if (ctx.model?.provider !== PROVIDER) return;
    headers["X-Tryouts-Cwd"] = encodeURIComponent(ctx.cwd);
    headers["X-Tryouts-Thinking"] = chosen.thinking;
  });

  // Pi would have a model summarise what the cadre condenses by code.
  pi.on("session_before_compact", ({ reason }, ctx) => {
    if (reason === "threshold" && ctx.model?.provider === PROVIDER && cadre?.compacts) return { cancel: true };
  });

  // Not awaited: Pi takes no input, not even the answer, until this returns.
  pi.on("session_start", ({ reason }, ctx) => {
    if (reason === "startup" && ctx.hasUI) report(ctx, offer(ctx)).catch(() => {}); // the session may have ended
  });

  await refresh("status").catch(() => {}); // the offer reports why
}
