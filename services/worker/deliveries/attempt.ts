import { Misconfigured } from "../../../shared/errors.ts";
import { delayAfter } from "../../../shared/run/backoff.ts";
import { MARK } from "../../../shared/secrets/redact.ts";
import type { Attempted } from "../../../shared/store/deliveries.ts";
import type { DeliveryDocument } from "../../../shared/store/documents.ts";
import { messageOf, quote } from "../../../shared/text.ts";
import { DAY_MS } from "../../../shared/time.ts";
import type { Channel, Envelope } from "./channel.ts";

const KEEP_TRYING_MS = DAY_MS;
const MAX_DELAY_MS = 600_000;

/** Sends the message once, and says when to try again if that failed. */
export async function attempt(
  channel: Channel,
  message: Envelope,
  { attempts, since }: DeliveryDocument,
): Promise<Attempted> {
  try {
    return { status: "delivered", receipt: await channel.send(message) };
  } catch (thrown) {
    // A server may quote the message back, and the link in it can decide.
    const error = quote(message.vault.redact(messageOf(thrown).replace(/\/a\/[\w-]+/g, `/a/${MARK}`)), 500);
    if (thrown instanceof Misconfigured) return { status: "failed", error };
    const { isFinal, retryAfterMs } = channel.classify(thrown);
    const dueAt = Date.now() + delayAfter(attempts + 1, MAX_DELAY_MS, retryAfterMs, Math.random());
    return isFinal || dueAt > since + KEEP_TRYING_MS
      ? { status: "failed", error }
      : { status: "pending", dueAt, error };
  }
}
