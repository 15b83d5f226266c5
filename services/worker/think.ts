import { backOff } from "../../shared/run/backoff.ts";
import { promptFor } from "../../shared/run/history.ts";
import { judge } from "../../shared/run/judge.ts";
import type { Agent, Run } from "../../shared/run/state.ts";
import { recall } from "../../shared/runtime/conversation.ts";
import type { Draft, WorkerContext } from "./context.ts";
import { askModel } from "./models/ask.ts";

/** Asks the agent's model, and gives the entry that records its reply or why there is none. */
export async function think(context: WorkerContext, run: Run, agent: Agent): Promise<Draft> {
  const { id: step, history, backoff } = agent;
  const asked = { turns: agent.turns.length, messages: history.length };
  await recall(context, run, agent);
  const outcome = await askModel(context, { run, model: agent.step.model, prompt: promptFor(agent) });
  if ("trouble" in outcome)
    context.log.warn({ run_id: run.id, org: run.org, code: outcome.trouble.code }, outcome.trouble.message);

  return (now) => {
    // Others may have moved while the model thought. What it said holds only if none of them moved this agent.
    const hasMoved = agent.turns.length !== asked.turns || history.length !== asked.messages;
    if (hasMoved || agent.ending || run.outcome) return undefined;
    if ("trouble" in outcome)
      return { type: "setback", step, ...backOff(outcome.trouble, backoff, now, Math.random()) };
    const { reply, source, spend } = outcome;
    return {
      type: "reply",
      step,
      ...source,
      text: reply.text,
      native: reply.native,
      spend,
      ...judge(run, agent, reply, now),
    };
  };
}
