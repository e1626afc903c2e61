// The monitor of workflow-v1. A change to what it does or says makes another profile.
const IDENTICAL_CALLS_TO_WARN = 3;
const STALE_CALLS_TO_CLOSE = 5;
const REFUSED_TURNS_TO_STOP = 2;
const SUBMIT = "Give your final answer now, from what you already have.";

export default function (pi) {
  const deadlineS = Number(process.env.TRYOUTS_DEADLINE_S);
  const reserveS = Math.min(0.15 * deadlineS, 45);
  const calls = new Map(); // by id
  const evidence = new Set();
  const repeats = new Map(); // since the last new evidence
  let staleCalls = 0;
  let warnedOfTime = false;
  let closedFor = null;
  let refusedTurns = 0;
  let refusing = false;

  function remind(kind, text, leftS) {
    pi.appendEntry("tryouts-progress", { kind, text, left_s: Math.round(leftS * 10) / 10 });
    return text;
  }

  function review(result, leftS) {
    const call = calls.get(result.toolCallId);
    const key = JSON.stringify([call?.name, call?.arguments, result.content], sortedKeys);
    if (evidence.has(key)) {
      staleCalls += 1;
    } else {
      evidence.add(key);
      repeats.clear();
      staleCalls = 0;
    }
    repeats.set(key, (repeats.get(key) ?? 0) + 1);

    if (deadlineS && leftS <= reserveS) {
      closedFor = "deadline";
      return remind("deadline_reserve", `Time is almost up, so the tools are closed. ${SUBMIT}`, leftS);
    }
    if (staleCalls >= STALE_CALLS_TO_CLOSE) {
      closedFor = "loop";
      return remind("tools_disabled", `Your last calls found nothing new, so the tools are closed. ${SUBMIT}`, leftS);
    }
    if (repeats.get(key) === IDENTICAL_CALLS_TO_WARN) {
      const text = "You have made this same call three times, with the same result. Try something else, or answer.";
      return remind("repeat_warning", text, leftS);
    }
    if (deadlineS && leftS <= 2 * reserveS && !warnedOfTime) {
      warnedOfTime = true;
      return remind("deadline_warning", `About ${Math.round(leftS)} seconds are left. Finish up.`, leftS);
    }
  }

  // Results are read here, since `tool_result` misses calls with an unknown tool or invalid arguments.
  pi.on("message_end", async ({ message }) => {
    if (message.role === "assistant") {
      const made = message.content.filter((part) => part.type === "toolCall");
      for (const call of made) calls.set(call.id, call);
      refusing = closedFor !== null && made.length > 0;
    } else if (message.role === "toolResult" && !closedFor) {
      const reminder = review(message, await secondsLeft());
      // Inside the result, since some chat templates allow no user turn after one.
      if (reminder) return { message: { ...message, content: [...message.content, text(`\n[Notice] ${reminder}`)] } };
    }
  });

  pi.on("before_provider_request", ({ payload }) => {
    if (!closedFor) return;
    // Dropping the tools changes the prompt's start, and near the deadline there is no time to read it all again.
    if (closedFor === "deadline") return { ...payload, tool_choice: "none" };
    return { ...payload, tools: undefined };
  });

  pi.on("tool_call", () => (closedFor ? { block: true, reason: `The tools are closed. ${SUBMIT}` } : undefined));

  pi.on("turn_end", async (_, context) => {
    if (refusing && ++refusedTurns === REFUSED_TURNS_TO_STOP) {
      remind("stopped", "It went on calling tools after they were closed.", await secondsLeft());
      context.abort();
    }
  });
}

// The gateway keeps the clock, which stands while a server's fault is retried.
async function secondsLeft() {
  return (await (await fetch(process.env.TRYOUTS_CLOCK)).json()).left_s;
}

function text(content) {
  return { type: "text", text: content };
}

function sortedKeys(_, value) {
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
