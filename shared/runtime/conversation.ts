import { invalid, Refusal } from "../errors.ts";
import { LIMITS } from "../limits.ts";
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

/** Gives an agent what was said in the earlier runs: by the agent of the same step, or else by their last. */
export async function recall(runtime: Runtime, run: Run, agent: Agent): Promise<void> {
  if (!run.earlier || agent.earlier || agent.frame.item) return;
  const journals = await Promise.all(
    run.earlier.map(({ runId, seq }) => Journal.open(runtime, runId, run.org, { upTo: seq })),
  );
  const casts = journals.map((journal) => (journal ? mainAgents(journal.run) : []));
  const speakers = casts.flatMap((agents) => agents.find(({ id }) => id === agent.id) ?? agents.at(-1) ?? []);
  // A summary covers the runs before it too.
  const summarised = speakers.findLastIndex(({ turns }) => turns.at(-1)?.asked.compaction);
  agent.earlier = speakers.slice(Math.max(summarised, 0)).flatMap(conversationOf);
  // Those of every agent, since a later run may hear this one together with any of them.
  for (const { wireIds } of casts.flat()) for (const id of wireIds) agent.wireIds.add(id);
}
