import { type Briefing, brief, isMoot } from "../../../shared/review/briefing.ts";
import { globalId, splitGlobalId } from "../../../shared/run/entries.ts";
import { noticeOf, referenceTo } from "../../../shared/run/state.ts";
import { Journal } from "../../../shared/runtime/journal.ts";
import type { Runtime } from "../../../shared/runtime/runtime.ts";
import type { Attempted } from "../../../shared/store/deliveries.ts";
import type { DeliveryDocument } from "../../../shared/store/documents.ts";
import type { Envelope } from "./channel.ts";

/** Tells one recipient of an approval. */
export interface Letter extends Envelope {
  /** The delivery's. */
  id: string;
  to: string;
  briefing: Briefing;
  /** Names the notice, and so who may answer it. The link holds it, signed. */
  reference: string;
  link: string;
  /** Of the message that this one rewrites. */
  receipt: DeliveryDocument["receipt"];
}

const LOOK_AGAIN_MS = 500;

/** From the run as it stands now, so that nobody is asked what has been settled since. */
export async function writeLetter(
  runtime: Runtime,
  { _id: id, org, runId }: DeliveryDocument,
): Promise<Letter | Attempted> {
  const run = runId ? (await Journal.open(runtime, runId, org))?.run : undefined;
  const notice = run && noticeOf(run, splitGlobalId(id).id);
  if (!notice || isMoot(notice, Date.now())) return { status: "skipped" };

  const first = notice.rewrites && (await runtime.store.deliveries.get(org, globalId(run.id, notice.rewrites.id)));
  // A card that is on its way must land before it can be rewritten. One that is only waiting will be skipped.
  if (first?.claim) return { status: "pending", dueAt: Date.now() + LOOK_AGAIN_MS };
  if (notice.rewrites && !first?.receipt) return { status: "skipped" };

  const { vault } = await runtime.catalog.connections(org);
  const reference = referenceTo(run.id, notice);
  return {
    id,
    to: notice.recipient.to,
    briefing: brief(run, notice.approval, notice.occasion),
    reference,
    link: runtime.links.urlFor(reference),
    receipt: first?.receipt,
    vault,
  };
}
