import { backOff } from "../../shared/run/backoff.ts";
import type { Happening } from "../../shared/run/entries.ts";
import { promptFor } from "../../shared/run/history.ts";
import { judge } from "../../shared/run/judge.ts";
import type { Agent, Run } from "../../shared/run/state.ts";
import type { WorkerContext } from "./context.ts";
import { askModel } from "./models/ask.ts";

/** Asks the agent's model, and gives the entry that records its reply or why there is none. */
export async function think(
  context: WorkerContext,
  run: Run,
  agent: Agent,
): Promise<{ happening: Happening; at: number }> {
  const { id: step, model } = agent.step;
  const outcome = await askModel(context, { run, model, prompt: promptFor(run, agent) });
  const at = Date.now();

  if ("trouble" in outcome) {
    context.log.warn({ run_id: run.id, org: run.org, code: outcome.trouble.code }, outcome.trouble.message);
    return { happening: { type: "setback", step, ...backOff(outcome.trouble, agent.backoff, at, Math.random()) }, at };
  }
  const { reply, source, spend } = outcome;
  const { text, native } = reply;
  return { happening: { type: "reply", step, ...source, text, native, spend, ...judge(run, agent, reply, at) }, at };
}
