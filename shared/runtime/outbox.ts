import type { Batch } from "../batch/batch.ts";
import { derivedId } from "../ids.ts";
import { globalId } from "../run/entries.ts";
import type { Notice, Run } from "../run/state.ts";
import type { DeliveryView } from "../run/views/schemas.ts";
import { announcedAfter } from "../run/views/webhook.ts";
import type { DeliveryDocument } from "../store/documents.ts";
import { isoTime } from "../text.ts";
import type { Webhook, WebhookEvent } from "../workflow/webhook.ts";
import type { Runtime } from "./runtime.ts";

type Owed = Pick<DeliveryDocument, "_id" | "channel" | "to" | "occasion" | "webhook">;

/**
 * Puts on the delivery queue what the run has come to owe since the entry `after`. Doing it twice adds nothing, and
 * nobody waits here for it to be sent.
 */
export async function post(runtime: Runtime, run: Run, after: number): Promise<void> {
  const notices = run.notices.filter(({ seq }) => seq > after).map((notice) => owedFor(run, notice));
  await enqueue(runtime, { org: run.org, runId: run.id }, [...notices, ...(await announcements(runtime, run, after))]);
}

/** Likewise for a batch's `batch.completed`. */
export async function postCompletion(
  runtime: Runtime,
  { _id: batchId, org, workflowId }: Batch,
  { id: about, body }: { id: string; body: string },
): Promise<void> {
  const occasion = "batch.completed";
  const { webhooks } = await runtime.catalog.connections(org);
  const owed = [...webhooks]
    .filter(([, webhook]) => wants(webhook, occasion, workflowId))
    .map(
      ([id, { url }]): Owed => ({
        _id: `${batchId}.${about}.${id}`,
        channel: "webhook",
        to: url,
        occasion,
        webhook: { id, about, body },
      }),
    );
  await enqueue(runtime, { org, batchId }, owed);
}

function wants({ events, workflow_id }: Webhook, event: WebhookEvent, workflowId: string | undefined): boolean {
  return events.includes(event) && (!workflow_id || workflow_id === workflowId);
}

async function enqueue(
  runtime: Runtime,
  subject: Pick<DeliveryDocument, "org" | "runId" | "batchId">,
  owed: Owed[],
): Promise<void> {
  if (owed.length === 0) return;
  const now = Date.now();
  const fresh = { ...subject, status: "pending", attempts: 0, dueAt: now, since: now } as const;
  await Promise.all(owed.map((message) => runtime.store.deliveries.add({ ...message, ...fresh, createdAt: now })));
  void runtime.signals.tell("deliveries", [...new Set(owed.map(({ channel }) => channel))]);
}

function owedFor(run: Run, { id, recipient, occasion }: Notice): Owed {
  return { _id: globalId(run.id, id), channel: recipient.type, to: recipient.to, occasion };
}

/** Webhooks come with the look-up that steps use, so they cost no query of their own. */
async function announcements({ catalog }: Runtime, run: Run, after: number): Promise<Owed[]> {
  const announced = announcedAfter(run, after);
  if (announced.length === 0) return [];
  const { webhooks } = await catalog.connections(run.org);
  return [...webhooks].flatMap(([id, webhook]) =>
    announced
      .filter(({ event }) => wants(webhook, event, run.workflow?.id))
      .map(
        ({ id: about, event }): Owed => ({
          _id: globalId(run.id, `${about}.${id}`),
          channel: "webhook",
          to: webhook.url,
          occasion: event,
          webhook: { id, about },
        }),
      ),
  );
}

/** Asks the store only if there can be any. */
export async function deliveriesOf({ store, catalog }: Runtime, run: Run): Promise<DeliveryDocument[]> {
  const mayHaveAny =
    run.notices.length > 0 ||
    (run.milestones.some(({ type }) => type === "asked" || type === "ended") &&
      (await catalog.connections(run.org)).webhooks.size > 0);
  return mayHaveAny ? store.deliveries.ofRun(run.id) : [];
}

/** The signed text is joined with dots, so the id in it has none. */
export const messageIdOf = (deliveryId: string): string => derivedId("msg", deliveryId);

export function viewDelivery(delivery: DeliveryDocument): DeliveryView {
  const { _id, runId, channel, to, occasion, webhook, status, attempts, error, dueAt, claim, createdAt } = delivery;
  return {
    id: _id,
    run_id: runId,
    batch_id: delivery.batchId,
    ...(webhook
      ? { webhook_id: webhook.id, message_id: messageIdOf(_id) }
      : { approval_id: _id.slice(0, _id.lastIndexOf(".")) }),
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
