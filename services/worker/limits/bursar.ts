// A worker's side of batches' budgets.
import { randomUUID } from "node:crypto";
import { isSpent, land, requestsOf, reserve } from "../../../shared/batch/ledger.ts";
import { waiterOf } from "../../../shared/queue/side-lines.ts";
import { ask } from "../../../shared/run/asking.ts";
import { askForMore } from "../../../shared/run/budget.ts";
import type { Run } from "../../../shared/run/state.ts";
import { batchAsActor } from "../../../shared/runtime/batches/budget.ts";
import type { Journal } from "../../../shared/runtime/journal.ts";
import { persist } from "../../../shared/store/mongo.ts";
import { messageOf } from "../../../shared/text.ts";
import { costOf } from "../../../shared/workflow/pricing.ts";
import { type Draft, PATIENCE_MS, type WorkerContext } from "../context.ts";
import { type Applicant, type Outcome, type Pass, usedBy } from "./pass.ts";

/** For the wait for a permit, and for clocks that differ. */
const GRACE_MS = 10_000;

/** What a run is to record in place of waiting in line. */
const owed = new WeakMap<Run, Draft>();

/** Enters a call in its batch's ledger, if there is room. Otherwise the run is in line, or has been chosen to ask. */
export async function reserveFor(
  { store, sideLines, log }: WorkerContext,
  { run, owner, call, size, price, timeoutMs }: Applicant,
  batchId: string,
): Promise<Pass | undefined> {
  const attempt = randomUUID();
  const claim = { run, call: `${run.id} ${call?.id ?? owner.id}`, attempt, input: size.input, price };
  const verdict = await persist(PATIENCE_MS, () =>
    store.ledgers.change(batchId, ({ ledger, isCancelled }) => {
      if (isCancelled && isSpent(ledger)) return "stop";
      const now = Date.now();
      const verdict = reserve(ledger, { ...claim, until: now + timeoutMs + GRACE_MS }, now);
      return verdict === "ask" ? askForMore(ledger.purse, "batch") : verdict;
    }),
  );

  async function close(outcome: Outcome | undefined): Promise<void> {
    const tokens = usedBy(outcome, size);
    const used = tokens && { ...tokens, usd: price ? costOf(tokens, price) : null };
    const hasReply = outcome !== undefined && "finish" in outcome;
    await persist(PATIENCE_MS, () =>
      store.ledgers.change(batchId, ({ ledger }) => land(ledger, attempt, used, hasReply)),
    );
  }

  if (verdict === "go") return { close };
  if (verdict === "wait") {
    await sideLines
      .join(`budget ${batchId}`, waiterOf(run))
      .catch((error) => log.warn({ run_id: run.id }, `A held run is left to the sweeper: ${messageOf(error)}`));
  } else if (verdict === "stop" || verdict === undefined) {
    owed.set(run, () => ({ type: "cancelled", ...batchAsActor(batchId) }));
  } else {
    const isMoot = (): boolean => owner.ending !== undefined || requestsOf(run).some(({ settled }) => !settled);
    owed.set(run, (now) => (isMoot() ? undefined : ask(run, owner, [verdict], now)));
  }
  return undefined;
}

/** For a run whose calls are all held: asks for more of its batch's budget if it was chosen to, or ends with its batch. */
export async function speakForBatch(journal: Journal): Promise<boolean> {
  const draft = owed.get(journal.run);
  if (!draft) return false;
  owed.delete(journal.run);
  await journal.change(({ outcome }, now) => (outcome ? undefined : draft(now)));
  return true;
}
