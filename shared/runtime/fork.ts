import { Refusal, refuseIfAny } from "../errors.ts";
import { newId } from "../ids.ts";
import type { Actor, Entry } from "../run/entries.ts";
import { apply, startRun } from "../run/fold.ts";
import { type ForkPoint, withStep } from "../run/fork.ts";
import type { Run } from "../run/state.ts";
import { progressOf } from "../run/views/status.ts";
import { startOf } from "../store/runs.ts";
import { HOUR_MS, MINUTE_MS } from "../time.ts";
import { checkAgent } from "../workflow/check-agent.ts";
import { newRun } from "./accept.ts";
import type { Runtime } from "./runtime.ts";

/** How long the copying may take before it counts as abandoned, and by how much it must be done sooner. */
const COPYING_MS = HOUR_MS;
const MARGIN_MS = 10 * MINUTE_MS;

export interface Fork extends ForkPoint {
  source: Run;
  entries: Entry[];
  model?: string;
  guidance?: string;
  actor: Actor;
}

/** Makes a run of its own from a copy of the source's first entries. Nobody can see it until the copy is whole. */
export async function acceptFork(runtime: Runtime, fork: Fork): Promise<string> {
  const { store, catalog, queue } = runtime;
  const { source, agent, seq, guidance, actor, model = agent.step.model } = fork;
  const { org, input, tags, priority, workflow, earlier } = source;
  const step = { ...agent.step, model };
  refuseIfAny(checkAgent(step, (await catalog.connections(org)).providers));
  const plan = withStep(source.plan, step);
  const planId = await store.plans.pin(org, plan);

  const entries: Entry[] = [
    ...fork.entries
      .slice(0, seq)
      .map((entry) => (entry.type === "equipped" ? { ...entry, planId, plan: undefined } : entry)),
    { type: "forked", step: agent.id, guidance, ...actor, at: Date.now() },
  ];
  const id = newId("run");
  const submission = {
    org,
    input,
    tags,
    priority,
    pinned: { planId, plan, workflow },
    forkOf: { runId: source.id, seq },
  };
  const stored = { ...newRun(id, submission), earlier };
  const run = startRun(startOf(stored, plan));
  for (const entry of entries) apply(run, entry);

  await store.tombstones.reserve(id, Date.now() + COPYING_MS);
  await Promise.all(
    entries.map((entry, index) =>
      store.traces.appendAt({ runId: id, seq: index + 1 }, { ...entry, unsettled: undefined }, 0),
    ),
  );
  await copyResults(runtime, source.id, id, entries);
  // Projected at its last entry, it owes nobody a message about what it inherited.
  if (!(await store.tombstones.revive({ ...stored, ...progressOf(run), seq: run.head }, Date.now() + MARGIN_MS)))
    throw new Refusal("unavailable", "Copying the run took too long: try again.");
  store.tallies.countStart(org, stored.createdAt);
  void queue.enqueue({ id, org, priority });
  return id;
}

async function copyResults({ store: { results } }: Runtime, from: string, to: string, entries: Entry[]): Promise<void> {
  for (const entry of entries) {
    if (entry.type !== "result" || !entry.whole) continue;
    const text = await results.read(from, entry.whole.id);
    if (text === undefined) throw new Refusal("not_found", `The run ${from} was deleted while it was being forked.`);
    await results.save(to, entry.whole.id, text);
  }
}
