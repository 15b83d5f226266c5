import type { deliveryRoutes } from "../../../shared/api/approval-routes.ts";
import { Refusal } from "../../../shared/errors.ts";
import { isMoot } from "../../../shared/review/briefing.ts";
import { splitGlobalId } from "../../../shared/run/entries.ts";
import { noticeOf } from "../../../shared/run/state.ts";
import { viewDelivery } from "../../../shared/runtime/outbox.ts";
import type { Runtime } from "../../../shared/runtime/runtime.ts";
import type { DeliveryDocument } from "../../../shared/store/documents.ts";
import type { Handlers } from "../handler.ts";
import { findRun } from "../journals.ts";
import { paginate } from "../paging.ts";

async function asksWhatIsSettled(context: Runtime, { _id, org }: DeliveryDocument): Promise<boolean> {
  const { runId, id } = splitGlobalId(_id);
  const journal = await findRun(context, runId, org);
  const notice = journal && noticeOf(journal.run, id);
  return notice !== undefined && isMoot(notice, Date.now());
}

export const deliveryHandlers: Handlers<typeof deliveryRoutes> = {
  async list({ context, caller, query }) {
    const { status, webhook_id } = query;
    const webhookId =
      webhook_id && (await context.store.definitions.idOf({ org: caller.org, kind: "webhook" }, webhook_id));
    const { rows, next_cursor } = await paginate(
      query,
      (after, limit) => context.store.deliveries.list(caller.org, { status, webhookId }, after, limit),
      (row) => [row.createdAt, row._id],
    );
    return { data: rows.map(viewDelivery), next_cursor };
  },

  async retry({ context, caller, params }) {
    const { store, signals } = context;
    const delivery = await store.deliveries.get(caller.org, params.id);
    if (!delivery) throw new Refusal("not_found", "There is no such delivery. GET /deliveries lists them.");
    // Only one card per notice is kept track of, and a second would keep its buttons for ever.
    if (delivery.receipt) throw new Refusal("conflict", "This card is already in Slack, so it is not posted again.");
    // It would be skipped, and its record would no longer say that it was once delivered.
    if (delivery.status === "delivered" && !delivery.webhook && (await asksWhatIsSettled(context, delivery)))
      throw new Refusal("conflict", "Its approval is already settled, so there is nothing left to ask.");
    const again = (await store.deliveries.sendAgain(delivery, Date.now())) ?? delivery;
    await signals.tell("deliveries", [delivery.channel]);
    return viewDelivery(again);
  },
};
