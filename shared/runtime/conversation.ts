import { invalid, Refusal } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import type { Message } from "../protocols/protocol.ts";
import { conversationOf } from "../run/history.ts";
import { type Agent, mainAgents, type Run, type RunStart, statusOf } from "../run/state.ts";
import { quote } from "../text.ts";
import { Journal } from "./journal.ts";
import type { Runtime } from "./runtime.ts";

/** What a run that continues this one must note. Its messages stay where they are, and so are stored once. */
export async function conversationUpTo(runtime: Runtime, org: string, runId: string): Promise<RunStart["earlier"]> {
  const run = (await Journal.open(runtime, runId, org))?.run;
  if (!run) throw new Refusal("not_found", `previous_run_id: there is no run "${quote(runId, 100)}".`);
  if (!run.outcome)
    throw new Refusal(
      "conflict",
      `previous_run_id: that run is still ${statusOf(run)}. Wait for its end, or cancel it.`,
    );
  const earlier = [...(run.earlier ?? []), { runId, seq: run.head }];
  if (earlier.length < LIMITS.conversation) return earlier;
  throw invalid({
    field: "previous_run_id",
    message: `would make a conversation of over ${LIMITS.conversation} runs: start a new one`,
  });
}

/** What is kept of an earlier run. Its fold, which may hold a large input, is let go. */
interface Part {
  messages: Message[];
  /** Its summary covers the runs before it too. */
  isSummarised: boolean;
  /** Those of every agent, since a later run may hear this one together with any of them. */
  wireIds: string[];
}

const RUNS_AT_ONCE = 16;

/** Gives an agent what was said in the earlier runs: by the agent of the same step, or else by their last. */
export async function recall(runtime: Runtime, run: Run, agent: Agent): Promise<void> {
  if (!run.earlier || agent.earlier || agent.frame.item) return;
  const parts: Part[] = [];
  for (let from = 0; from < run.earlier.length; from += RUNS_AT_ONCE) {
    const reading = run.earlier.slice(from, from + RUNS_AT_ONCE).map(async ({ runId, seq }) => {
      const journal = await Journal.open(runtime, runId, run.org, { upTo: seq });
      return partOf(journal ? mainAgents(journal.run) : [], agent);
    });
    parts.push(...(await Promise.all(reading)));
  }
  const summarised = parts.findLastIndex(({ isSummarised }) => isSummarised);
  agent.earlier = parts.slice(Math.max(summarised, 0)).flatMap(({ messages }) => messages);
  for (const id of parts.flatMap(({ wireIds }) => wireIds)) agent.wireIds.add(id);
}

function partOf(cast: Agent[], hearer: Agent): Part {
  const speaker = cast.find(({ id }) => id === hearer.id) ?? cast.at(-1);
  return {
    messages: speaker ? conversationOf(speaker) : [],
    isSummarised: speaker?.turns.at(-1)?.asked.compaction !== undefined,
    wireIds: cast.flatMap(({ wireIds }) => [...wireIds]),
  };
}
