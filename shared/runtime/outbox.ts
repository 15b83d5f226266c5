import { globalId } from "../run/entries.ts";
import type { Notice, Run } from "../run/state.ts";
import type { DeliveryView } from "../run/views/schemas.ts";
import type { DeliveryDocument } from "../store/models.ts";
import { isoTime } from "../text.ts";
import type { Runtime } from "./runtime.ts";

/** Puts notices on the delivery queue. Doing it twice adds nothing, and nobody waits here for them to be sent. */
export async function post({ store, signals }: Runtime, run: Run, notices: Notice[]): Promise<void> {
  if (notices.length === 0) return;
  const deliveries = notices.map((notice) => toDelivery(run, notice, Date.now()));
  await Promise.all(deliveries.map(store.deliveries.add));
  void signals.tell("deliveries", [...new Set(deliveries.map(({ channel }) => channel))]);
}

function toDelivery(run: Run, { id, recipient, occasion }: Notice, now: number): DeliveryDocument {
  const message = {
    _id: globalId(run.id, id),
    org: run.org,
    runId: run.id,
    channel: recipient.type,
    to: recipient.to,
    occasion,
  };
  return { ...message, status: "pending", attempts: 0, dueAt: now, since: now, createdAt: now };
}

export function viewDelivery(delivery: DeliveryDocument): DeliveryView {
  const { _id, runId, channel, to, occasion, status, attempts, error, dueAt, claim, createdAt } = delivery;
  return {
    id: _id,
    run_id: runId,
    approval_id: _id.slice(0, _id.lastIndexOf(".")),
    channel,
    to,
    occasion,
    status,
    attempts,
    error,
    next_attempt_at: dueAt === undefined || claim ? undefined : isoTime(dueAt),
    created_at: isoTime(createdAt),
  };
}
