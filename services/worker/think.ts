import type { Stay } from "../../shared/room.ts";
import type { Trouble } from "../../shared/run/backoff.ts";
import { errandFor, setbackOf } from "../../shared/run/consult.ts";
import type { Agent, Run } from "../../shared/run/state.ts";
import { recall } from "../../shared/runtime/conversation.ts";
import { splitModel } from "../../shared/workflow/provider.ts";
import type { Draft, WorkerContext } from "./context.ts";
import { askModel } from "./models/ask.ts";

/** Asks the agent's model, and gives the entry that records its reply or why there is none. */
export async function think(context: WorkerContext, run: Run, agent: Agent, stay: Stay): Promise<Draft> {
  const { compaction, proposal } = agent;
  const { model } = agent.step;
  const asked = { turns: agent.turns.length, messages: agent.history.length };
  await recall(context, run, agent);
  const connections = await context.catalog.connections(run.org);
  const errand = errandFor(run, agent, connections.providers.get(splitModel(model).provider)?.context_window);
  const outcome = await askModel(context, { run, owner: agent, connections, model, prompt: errand.prompt, stay });
  if ("trouble" in outcome)
    context.log.warn({ run_id: run.id, org: run.org, code: outcome.trouble.code }, outcome.trouble.message);

  return (now) => {
    // Others may have moved while the model thought. What it said holds only if none of them moved this agent.
    const hasMoved = agent.turns.length !== asked.turns || agent.history.length !== asked.messages;
    if (hasMoved || agent.compaction !== compaction || agent.proposal !== proposal || agent.ending || run.outcome)
      return undefined;
    if ("held" in outcome) return { type: "held", step: agent.id };
    if ("trouble" in outcome) return setbackOf(agent, errand, outcome.trouble, now, Math.random());

    const entry = errand.read(outcome.reply, outcome.source, outcome.spend, now);
    if (typeof entry !== "string") return entry;
    const garbled: Trouble = { class: "garbled", code: "provider_error", message: `The model's reply held ${entry}` };
    return setbackOf(agent, errand, garbled, now, Math.random(), outcome.spend);
  };
}
