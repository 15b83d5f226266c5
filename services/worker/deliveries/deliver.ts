import { Misconfigured } from "../../../shared/errors.ts";
import { isMoot } from "../../../shared/review/briefing.ts";
import { delayAfter } from "../../../shared/run/backoff.ts";
import { globalId, splitGlobalId } from "../../../shared/run/entries.ts";
import { noticeOf, referenceTo } from "../../../shared/run/state.ts";
import { Journal } from "../../../shared/runtime/journal.ts";
import type { Runtime } from "../../../shared/runtime/runtime.ts";
import type { Attempted } from "../../../shared/store/deliveries.ts";
import type { DeliveryDocument } from "../../../shared/store/documents.ts";
import { messageOf, quote } from "../../../shared/text.ts";
import { DAY_MS } from "../../../shared/time.ts";
import type { Channel, Envelope, Letter } from "./channel.ts";

const KEEP_TRYING_MS = DAY_MS;
const MAX_DELAY_MS = 600_000;
const LOOK_AGAIN_MS = 500;

/** Writes the message from the run as it stands now, or says why there is none to send yet or at all. */
export async function prepare(runtime: Runtime, { _id, org, runId }: DeliveryDocument): Promise<Letter | Attempted> {
  if (!runId) return { status: "skipped" };
  const run = (await Journal.open(runtime, runId, org))?.run;
  const notice = run && noticeOf(run, splitGlobalId(_id).id);
  if (!notice || isMoot(notice, Date.now())) return { status: "skipped" };

  const first = notice.rewrites && (await runtime.store.deliveries.get(org, globalId(runId, notice.rewrites.id)));
  // A card that is on its way must land before it can be rewritten. One that is only waiting will be skipped.
  if (first?.claim) return { status: "pending", dueAt: Date.now() + LOOK_AGAIN_MS };
  if (notice.rewrites && !first?.receipt) return { status: "skipped" };

  const { vault } = await runtime.catalog.connections(org);
  return {
    id: _id,
    run,
    notice,
    link: runtime.links.urlFor(referenceTo(runId, notice)),
    vault,
    receipt: first?.receipt,
  };
}

export async function attempt(
  channel: Channel<Envelope>,
  letter: Envelope,
  { attempts, since }: DeliveryDocument,
): Promise<Attempted> {
  try {
    return { status: "delivered", receipt: await channel.send(letter) };
  } catch (thrown) {
    const { isFinal, retryAfterMs } =
      thrown instanceof Misconfigured ? { isFinal: true, retryAfterMs: 0 } : channel.classify(thrown);
    // A server may quote the message back, and the link in it can decide.
    const error = quote(letter.vault.redact(messageOf(thrown).replace(/\/a\/[\w-]+/g, "/a/[redacted]")), 500);
    const dueAt = Date.now() + delayAfter(attempts + 1, MAX_DELAY_MS, retryAfterMs, Math.random());
    return isFinal || dueAt > since + KEEP_TRYING_MS
      ? { status: "failed", error }
      : { status: "pending", dueAt, error };
  }
}
