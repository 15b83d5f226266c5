import { Webhook as Signer } from "standardwebhooks";
import { AddressRefused } from "../../../shared/net/dispatchers.ts";
import { type Answered, send } from "../../../shared/net/exchange.ts";
import { retryAfterMs } from "../../../shared/net/retry-after.ts";
import { announcedAfter, viewAnnounced } from "../../../shared/run/views/webhook.ts";
import { webhookSecretName } from "../../../shared/runtime/catalog.ts";
import { Journal } from "../../../shared/runtime/journal.ts";
import { messageIdOf } from "../../../shared/runtime/outbox.ts";
import type { Runtime } from "../../../shared/runtime/runtime.ts";
import type { WorkerContext } from "../context.ts";
import type { Channel, Envelope } from "./channel.ts";

const TIMEOUT_MS = 15_000;
/** The reply is only read to quote its start in an error. */
const REPLY_BYTES = 65_536;
const GONE = 410;

interface Announcement extends Envelope {
  org: string;
  webhookId: string;
  messageId: string;
  url: string;
  body: string;
}

class NotTaken extends Error {
  readonly reply: Answered;

  constructor(reply: Answered) {
    const { status, body } = reply;
    super(`HTTP ${status}${status < 400 ? " (a redirect, not followed)" : ""}${body.length > 0 ? `: ${body}` : ""}`);
    this.reply = reply;
  }
}

/** The body of a run's event is not stored, since it can be of any size and the trace holds all that is in it. */
async function bodyFromTrace(runtime: Runtime, org: string, runId: string, about: string): Promise<string | undefined> {
  const seq = Number.parseInt(about, 10);
  const run = (await Journal.open(runtime, runId, org, { upTo: seq }))?.run;
  const announced = run && announcedAfter(run, seq - 1).find(({ id }) => id === about);
  return announced && viewAnnounced(run, announced);
}

export function webhookChannel({ dispatchers }: WorkerContext): Channel<Announcement> {
  return {
    slots: 128,

    async write(runtime, { _id, org, runId, webhook: target }) {
      const { webhooks, vault } = await runtime.catalog.connections(org);
      const webhook = target && webhooks.get(target.id);
      // Another process may know of a new webhook a moment sooner, so only the store can say that it is gone.
      if (target && !webhook && (await runtime.store.definitions.find({ org, kind: "webhook" }, target.id)))
        return { status: "pending", dueAt: Date.now() + 1_000 };
      if (!webhook) return { status: "skipped" };

      const body = runId ? await bodyFromTrace(runtime, org, runId, target.about) : target.body;
      if (!body) return { status: "skipped" };
      return { org, webhookId: target.id, messageId: messageIdOf(_id), url: webhook.url, body, vault };
    },

    async send({ org, webhookId, messageId, url, body, vault }) {
      const now = Date.now();
      const headers = {
        "content-type": "application/json",
        "user-agent": "pawl",
        "webhook-id": messageId,
        "webhook-timestamp": `${Math.floor(now / 1000)}`,
        "webhook-signature": new Signer(vault.get(webhookSecretName(webhookId))).sign(messageId, new Date(now), body),
      };
      const reply = await send(dispatchers.guardedFor(org), {
        url: new URL(url),
        method: "POST",
        headers,
        body,
        deadline: now + TIMEOUT_MS,
        maxBytes: REPLY_BYTES,
      });
      if (reply.kind !== "answered") throw reply.error;
      if (reply.status >= 300) throw new NotTaken(reply);
      return undefined;
    },

    classify(error) {
      if (!(error instanceof NotTaken)) return { isFinal: error instanceof AddressRefused };
      const { status, headers } = error.reply;
      return { isFinal: status === GONE, retryAfterMs: retryAfterMs(headers["retry-after"], Date.now()) };
    },
  };
}
