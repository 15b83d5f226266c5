import { Refusal, refuseIfAny } from "../errors.ts";
import { derivedId, keyedRunId, newId } from "../ids.ts";
import type { Actor, Entry } from "../run/entries.ts";
import { apply, startRun } from "../run/fold.ts";
import { type ForkPoint, withStep } from "../run/fork.ts";
import type { Run } from "../run/state.ts";
import { progressOf } from "../run/views/status.ts";
import type { RunDocument } from "../store/documents.ts";
import { startOf } from "../store/runs.ts";
import { HOUR_MS, MINUTE_MS } from "../time.ts";
import { checkAgent } from "../workflow/surroundings.ts";
import { keyWasUsed, newRun } from "./accept.ts";
import type { Runtime } from "./runtime.ts";

/** How long the copying may take before it counts as abandoned, and by how much it must be done sooner. */
const COPYING_MS = HOUR_MS;
const MARGIN_MS = 10 * MINUTE_MS;

export interface ForkRequest {
  org: string;
  sourceId: string;
  iteration: number;
  model?: string;
  guidance?: string;
  /** Its Idempotency-Key. */
  key?: string;
  actor: Actor;
}

export interface Fork extends ForkRequest, ForkPoint {
  source: Run;
  entries: Entry[];
}

const idOf = ({ org, sourceId, key }: ForkRequest): string =>
  key === undefined ? newId("run") : keyedRunId(org, [sourceId, "fork", key]);

const digestOf = ({ iteration, model = "", guidance = "" }: ForkRequest): string =>
  derivedId("fork", `${iteration}`, model, guidance);

/** The id of the run that this request's key has made already, whatever has since become of its source. */
export async function earlierFork({ store }: Runtime, request: ForkRequest): Promise<string | undefined> {
  const first = request.key === undefined ? undefined : await store.runs.get(idOf(request));
  if (first && first.forkOf?.request !== digestOf(request)) throw keyWasUsed(first._id);
  return first?._id;
}

/** Makes a run of its own from a copy of the source's first entries. Nobody can see it until the copy is whole. */
export async function acceptFork(runtime: Runtime, fork: Fork): Promise<string> {
  const { store, queue } = runtime;
  const { stored, entries } = await copyOf(runtime, fork);
  const { _id: id, org, priority, forkOf } = stored;

  // Twins of a request write the same entries, so each may finish what the other began.
  const isReserved = await store.tombstones.reserve(id, forkOf, Date.now() + COPYING_MS, Date.now() + MARGIN_MS);
  if (isReserved) {
    await Promise.all(entries.map((entry, index) => store.traces.appendAt({ runId: id, seq: index + 1 }, entry, 0)));
    await copyResults(runtime, fork.sourceId, id, entries);
  }
  if (isReserved && (await store.tombstones.revive(stored, Date.now() + MARGIN_MS))) {
    store.tallies.countStart(org, stored.createdAt);
    void queue.enqueue({ id, org, priority });
    return id;
  }
  if (await earlierFork(runtime, fork)) return id;
  throw isReserved
    ? new Refusal("unavailable", "Copying the run took too long: try again, under a new Idempotency-Key if it had one.")
    : keyWasUsed(id);
}

async function copyOf({ store, catalog }: Runtime, fork: Fork): Promise<{ stored: RunDocument; entries: Entry[] }> {
  const { source, agent, seq, guidance, actor, model = agent.step.model } = fork;
  const { org, input, tags, priority, workflow, earlier } = source;
  const step = { ...agent.step, model };
  refuseIfAny(checkAgent(step, (await catalog.connections(org)).providers));
  const plan = withStep(source.plan, step);
  const planId = await store.plans.pin(org, plan);

  const kept = fork.entries.slice(0, seq).map((entry) => ({
    ...entry,
    unsettled: undefined,
    ...(entry.type === "equipped" && { planId, plan: undefined }),
  }));
  const entries: Entry[] = [...kept, { type: "forked", step: agent.id, guidance, ...actor, at: Date.now() }];
  const forkOf = { runId: source.id, seq, request: digestOf(fork) };
  const start = {
    ...newRun(idOf(fork), { org, input, tags, priority, pinned: { planId, plan, workflow }, forkOf }),
    earlier,
  };
  const run = startRun(startOf(start, plan));
  for (const entry of entries) apply(run, entry);
  // Projected at its last entry, it owes nobody a message about what it inherited.
  return { stored: { ...start, ...progressOf(run), seq: run.head }, entries };
}

async function copyResults({ store: { results } }: Runtime, from: string, to: string, entries: Entry[]): Promise<void> {
  for (const entry of entries) {
    if (entry.type !== "result" || !entry.whole) continue;
    const text = await results.read(from, entry.whole.id);
    if (text === undefined) throw new Refusal("not_found", `The run ${from} was deleted while it was being forked.`);
    await results.save(to, entry.whole.id, text);
  }
}
