// Deleting a run. Its document gives way to a tombstone, and its entries are blanked. The blanks stay for a grace period,
// because their ids are the lock: a worker that still holds the run must go on losing its appends.
import { cancelIfGoing } from "../run/commands.ts";
import type { Actor } from "../run/entries.ts";
import type { Tombstone } from "../store/documents.ts";
import type { RunRow } from "../store/runs.ts";
import { DAY_MS } from "../time.ts";
import type { Journal } from "./journal.ts";
import type { Runtime } from "./runtime.ts";
import { moveLine, settle } from "./settle.ts";

/** Longer than any call takes, and than senders redeliver a webhook, which must not start a deleted run afresh. */
export const GRACE_MS = 7 * DAY_MS;

/** Stops the run if it is going, tells whoever waits for it, and takes it out of sight. */
export async function bury(runtime: Runtime, journal: Journal, actor: Actor): Promise<Tombstone | undefined> {
  for (;;) {
    await journal.change(cancelIfGoing(actor));
    await settle(runtime, journal);
    // A retry may have come in between, and its parent would wait for ever for a run that vanished.
    const tombstone = await buryIfStillAt(runtime, journal.run.id, journal.run.head);
    if (tombstone !== "superseded") return tombstone;
    await journal.catchUp();
  }
}

async function buryIfStillAt(
  { store: { traces, tombstones } }: Runtime,
  runId: string,
  head: number,
): Promise<Tombstone | undefined | "superseded"> {
  const sealed = await traces.sealAt({ runId, seq: head + 1 });
  return sealed === "appended" ? tombstones.set(runId, Date.now()) : sealed;
}

/** Removes all the content of a buried run and of its children. Anyone may do it, any number of times. */
export async function erase(runtime: Runtime, tombstone: Tombstone): Promise<void> {
  const { runs, traces, results, deliveries, tombstones } = runtime.store;
  const { _id: id, line } = tombstone;
  await traces.blank(id);
  const children = await Promise.all((await runs.childrenOf(id)).map(({ _id }) => tombstones.set(_id, Date.now())));
  for (const child of children) if (child) await erase(runtime, child);
  await Promise.all([results.removeAll(id), deliveries.removeAll(id), line && moveLine(runtime, line)]);
  await tombstones.markErased(tombstone, Date.now() + GRACE_MS);
  runtime.signals.runSettled(id);
}

/** After the grace period nothing is left, and the id is free. */
export async function forget({ store }: Runtime, { _id: id }: Tombstone): Promise<void> {
  await Promise.all([store.traces.removeAll(id), store.results.removeAll(id), store.deliveries.removeAll(id)]);
  await store.tombstones.remove(id);
}

/** Buries a finished run for its age, unless something of it still waits or someone has just retried it. */
export async function retire(runtime: Runtime, run: RunRow): Promise<Tombstone | undefined> {
  if (!(await isOver(runtime, run))) return undefined;
  const tombstone = await buryIfStillAt(runtime, run._id, run.seq);
  return tombstone === "superseded" ? undefined : tombstone;
}

/** A failed run's children may be waiting still, and any run's last messages may be on their way. */
async function isOver(runtime: Runtime, { _id: id, status }: RunRow): Promise<boolean> {
  if (status === "running" || status === "paused") return false;
  const [children, deliveries] = await Promise.all([
    runtime.store.runs.childrenOf(id),
    runtime.store.deliveries.ofRun(id),
  ]);
  if (deliveries.some((delivery) => delivery.status === "pending")) return false;
  return (await Promise.all(children.map((child) => isOver(runtime, child)))).every(Boolean);
}
