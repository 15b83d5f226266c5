import { LIMITS } from "../../shared/limits.ts";
import type { Stay } from "../../shared/room.ts";
import { argumentsOf } from "../../shared/run/arguments.ts";
import { backOff, misconfiguredTrouble, type Trouble } from "../../shared/run/backoff.ts";
import { isRepeatable } from "../../shared/run/calls.ts";
import { globalId, type Happening, type Observation } from "../../shared/run/entries.ts";
import type { Call, Run } from "../../shared/run/state.ts";
import { persist } from "../../shared/store/mongo.ts";
import { quote, slice } from "../../shared/text.ts";
import { type Draft, PATIENCE_MS, type WorkerContext } from "./context.ts";
import { runTool } from "./tools/kinds.ts";
import type { ToolOutcome } from "./tools/tool.ts";

/** MongoDB or this worker was slow, which time mends. */
const TOO_LATE: ToolOutcome = {
  trouble: {
    class: "outage",
    code: "call_not_started",
    message: "A call's timeout_ms passed before it could be sent",
  },
};

/** Runs one attempt at a call, and gives the entry that records how it went. */
export async function act(context: WorkerContext, run: Run, call: Call, stay: Stay): Promise<Draft> {
  const of = { call: call.id, attempt: call.attempts };
  const deadline = call.phase.is === "running" ? call.phase.deadline : 0;
  const calling = invoke(context, run, call, deadline, stay);
  context.observer?.callingTool(run, call, calling);
  const outcome = inLightOfDoubt(call, await calling);
  const setback = (trouble: Trouble, now: number): Extract<Happening, { type: "setback" }> => ({
    type: "setback",
    step: call.owner.id,
    of,
    ...backOff(trouble, call.backoff, now, Math.random()),
  });

  if ("lost" in outcome) return () => ({ type: "lost", ...of, reason: outcome.lost });
  if ("delegated" in outcome) return () => ({ type: "delegated", ...of });
  if ("held" in outcome) return () => ({ type: "held", step: call.owner.id, of });
  if ("trouble" in outcome) return (now) => setback(outcome.trouble, now);

  const { spend, mayPass } = outcome;
  const isForModel = call.owner.type === "agent";
  const observation = isForModel
    ? await excerpted(context, run, `${call.id}.${of.attempt}`, outcome.observation)
    : whole(call, outcome.observation);
  return (now) => {
    // A model decides for itself whether to try again. For a plain step Pawl does.
    const trouble =
      mayPass && ({ class: "flaky", code: "step_retrying", message: quote(observation.output), ...mayPass } as const);
    const again = trouble && !isForModel ? setback(trouble, now) : undefined;
    return again?.retryAt ? again : { type: "result", call: call.id, ...observation, spend };
  };
}

async function invoke(
  context: WorkerContext,
  run: Run,
  call: Call,
  deadline: number,
  stay: Stay,
): Promise<ToolOutcome> {
  const connections = await persist(PATIENCE_MS, () => context.catalog.connections(run.org));
  // Past its deadline, another worker may already have asked a person about this call.
  if (Date.now() >= deadline) return TOO_LATE;
  const args = argumentsOf(call);
  if (!args) throw new Error(`Call ${call.id} was started with arguments that cannot be read`);
  try {
    return await runTool({
      context,
      connections,
      run,
      call,
      args,
      deadline,
      stay,
      idempotencyKey: globalId(run.id, call.id),
    });
  } catch (error) {
    return { trouble: misconfiguredTrouble(error) };
  }
}

/** That a resend was refused, or never left, says nothing of the attempt before it. Told so, a model would call anew. */
function inLightOfDoubt({ isInDoubt }: Call, outcome: ToolOutcome): ToolOutcome {
  if (!isInDoubt || !("observation" in outcome) || outcome.observation.ok) return outcome;
  return {
    lost: `an earlier attempt went unanswered, and sending it again gave: ${quote(outcome.observation.output, 500)}`,
  };
}

/** Later steps compute with a plain step's output, so a part of it is no output. */
function whole(call: Call, observation: Observation): Observation & { isUnknown?: true } {
  const { output, incomplete = output.length > LIMITS.toolReplyBytes ? "it is too long" : undefined } = observation;
  if (!incomplete) return observation;
  const isUnknown = isRepeatable(call) ? undefined : true;
  return {
    ok: false,
    output: `its reply is incomplete, though the call may have taken effect: ${incomplete}`,
    prose: true,
    isUnknown,
  };
}

/** Keeps an entry small: a long output is stored apart, and the model is shown its start. */
async function excerpted(
  { store }: WorkerContext,
  run: Run,
  id: string,
  observation: Observation,
): Promise<Observation> {
  if (observation.output.length <= LIMITS.excerptCharacters) return observation;
  const text = slice(observation.output, 0, LIMITS.toolReplyBytes);
  await persist(PATIENCE_MS, () => store.results.save(run.id, id, text));
  // A slice would keep the whole text alive in the cache.
  const output = structuredClone(slice(text, 0, LIMITS.excerptCharacters));
  return { ...observation, output, whole: { id, length: text.length } };
}
