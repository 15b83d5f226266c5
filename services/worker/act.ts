import { Misconfigured } from "../../shared/errors.ts";
import { LIMITS } from "../../shared/limits.ts";
import { argumentsOf } from "../../shared/run/arguments.ts";
import { backOff } from "../../shared/run/backoff.ts";
import { globalId, type Happening, type Observation } from "../../shared/run/entries.ts";
import type { Call, Run } from "../../shared/run/state.ts";
import type { Journal } from "../../shared/runtime/journal.ts";
import { persist } from "../../shared/store/mongo.ts";
import { slice } from "../../shared/text.ts";
import { PATIENCE_MS, type WorkerContext } from "./context.ts";
import { runTool } from "./tools/kinds.ts";
import type { ToolOutcome } from "./tools/tool.ts";

const TOO_LATE: ToolOutcome = {
  trouble: {
    class: "garbled",
    code: "call_not_started",
    message: "A call's timeout_ms passed before it could be sent",
  },
};

/** Runs calls side by side, and records each as it ends. What they did is recorded even if the run has moved on. */
export async function act(context: WorkerContext, journal: Journal, calls: Call[]): Promise<"recorded" | "superseded"> {
  let result: "recorded" | "superseded" = "recorded";
  let lastAppend = Promise.resolve();

  async function record(happening: Happening): Promise<void> {
    while ((await journal.append(happening, Date.now())) === "superseded") result = "superseded";
  }

  const outcomes = await Promise.allSettled(
    calls.map(async (call) => {
      const happening = await attempt(context, journal.run, call);
      // A run has one append in flight.
      lastAppend = lastAppend.then(() => record(happening));
      await lastAppend;
    }),
  );
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  return result;
}

async function attempt(context: WorkerContext, run: Run, call: Call): Promise<Happening> {
  const of = { call: call.id, attempt: call.attempts };
  const deadline = call.phase.is === "running" ? call.phase.deadline : 0;
  const outcome = await invoke(context, run, call, deadline);

  if ("lost" in outcome) return { type: "lost", ...of, reason: outcome.lost };
  if ("trouble" in outcome) {
    const reaction = backOff(outcome.trouble, call.backoff, Date.now(), Math.random());
    return { type: "setback", step: call.agent.step.id, of, ...reaction };
  }
  const observation = await bounded(context, run, `${call.id}.${of.attempt}`, outcome.observation);
  return { type: "result", call: call.id, ...observation, spend: outcome.spend };
}

async function invoke(context: WorkerContext, run: Run, call: Call, deadline: number): Promise<ToolOutcome> {
  const connections = await persist(PATIENCE_MS, () => context.catalog.connections(run.org));
  // Past its deadline, another worker may already have asked a person about this call.
  if (Date.now() >= deadline) return TOO_LATE;
  const args = argumentsOf(run, call) ?? {};
  try {
    return await runTool({
      context,
      connections,
      run,
      call,
      args,
      deadline,
      idempotencyKey: globalId(run.id, call.id),
    });
  } catch (error) {
    if (!(error instanceof Misconfigured)) throw error;
    return { trouble: { class: "misconfigured", code: error.code, message: error.message } };
  }
}

/** Keeps an entry small: a long output is stored apart, and the entry holds its start. */
async function bounded({ store }: WorkerContext, run: Run, id: string, observation: Observation): Promise<Observation> {
  if (observation.output.length <= LIMITS.excerptCharacters) return observation;
  const text = slice(observation.output, 0, LIMITS.toolReplyBytes);
  await persist(PATIENCE_MS, () => store.results.save(run.id, id, text));
  // A slice would keep the whole text alive in the cache.
  const output = structuredClone(slice(text, 0, LIMITS.excerptCharacters));
  return { ...observation, output, whole: { id, length: text.length } };
}
