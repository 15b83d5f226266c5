import { type Runtime, type Service, together } from "../../../shared/runtime/runtime.ts";
import type { Due } from "../../../shared/store/deliveries.ts";
import type { DeliveryDocument } from "../../../shared/store/documents.ts";
import { persist } from "../../../shared/store/mongo.ts";
import { messageOf } from "../../../shared/text.ts";
import { PATIENCE_MS, type WorkerContext } from "../context.ts";
import { attempt } from "./attempt.ts";
import type { Channel } from "./channel.ts";
import { emailChannel } from "./email.ts";
import { slackChannel } from "./slack.ts";
import { webhookChannel } from "./webhook.ts";

type ChannelName = DeliveryDocument["channel"];

const CHANNELS: Record<ChannelName, (context: WorkerContext) => Channel> = {
  email: emailChannel,
  slack: slackChannel,
  webhook: webhookChannel,
};

/** An organisation chooses its own receivers, so it must not be able to fill every slot with slow ones. */
const SLOTS_PER_ORG = 16;
/** A signal says when there is something new. This finds retries, and what a signal that was lost would have. */
const LOOK_EVERY_MS = 1_000;
/** A claim is renewed while its message is on the way, so that a slow server gets one copy and a dead worker's is soon taken over. */
const CLAIM_MS = 8_000;

/** Sends one channel's deliveries. It has slots of its own, so a slow server holds up neither steps nor other channels. */
class Courier implements Service {
  readonly #runtime: Runtime;
  readonly #name: ChannelName;
  readonly #channel: Channel;
  readonly #sending = new Set<Promise<void>>();
  /** How many messages each organisation has on the way. */
  readonly #inHand = new Map<string, number>();
  readonly #ticker = setInterval(() => this.look(), LOOK_EVERY_MS);
  #looking: Promise<void> | undefined;
  #isLooking = false;
  #mayBeMore = false;
  #isStopping = false;

  constructor(runtime: WorkerContext, name: ChannelName) {
    this.#runtime = runtime;
    this.#name = name;
    this.#channel = CHANNELS[name](runtime);
    runtime.signals.listen("deliveries", (told) => told === name && this.look());
  }

  /** One look at a time claims for all the slots. Side by side they would fight over the oldest, and swamp a slow MongoDB. */
  look(): void {
    this.#mayBeMore = true;
    if (!this.#isLooking) this.#looking = this.#lookWhileMore();
  }

  async #lookWhileMore(): Promise<void> {
    this.#isLooking = true;
    while (this.#mayBeMore && !this.#isStopping && this.#sending.size < this.#channel.slots) {
      this.#mayBeMore = false;
      await this.#fillSlots().catch(this.#putOff);
    }
    this.#isLooking = false;
  }

  async #fillSlots(): Promise<void> {
    const { deliveries } = this.#runtime.store;
    const now = Date.now();
    const busy = [...this.#inHand].flatMap(([org, count]) => (count >= SLOTS_PER_ORG ? org : []));
    const due = await deliveries.dueBy(now, this.#name, busy, this.#channel.slots - this.#sending.size);
    if (due.length === 0) return;
    const claimed = await deliveries.claimIfStillDue(this.#withinShares(due), now, Date.now() + CLAIM_MS);
    for (const delivery of claimed) this.#send(delivery);
    this.#mayBeMore = true;
  }

  #withinShares(due: Due[]): Due[] {
    const counts = new Map(this.#inHand);
    return due.filter(({ org }) => {
      const count = counts.get(org) ?? 0;
      counts.set(org, count + 1);
      return count < SLOTS_PER_ORG;
    });
  }

  #send(delivery: DeliveryDocument): void {
    this.#count(delivery.org, 1);
    const sending = this.#deliver(delivery)
      .catch(this.#putOff)
      .finally(() => {
        this.#count(delivery.org, -1);
        this.#sending.delete(sending);
        this.look();
      });
    this.#sending.add(sending);
  }

  readonly #putOff = (error: unknown): void =>
    this.#runtime.log.warn(`Deliveries by ${this.#name} were put off: ${messageOf(error)}`);

  #count(org: string, change: number): void {
    const count = (this.#inHand.get(org) ?? 0) + change;
    if (count > 0) this.#inHand.set(org, count);
    else this.#inHand.delete(org);
  }

  async #deliver(delivery: DeliveryDocument): Promise<void> {
    const { store, log } = this.#runtime;
    const renewing = setInterval(
      () => store.deliveries.extendClaim(delivery, Date.now() + CLAIM_MS).catch(() => {}),
      CLAIM_MS / 4,
    );
    try {
      const message = await this.#channel.write(this.#runtime, delivery);
      const isReady = "vault" in message;
      const outcome = isReady ? await attempt(this.#channel, message, delivery) : message;
      const { _id: id, runId: run_id, org } = delivery;
      // One that was queued after its run was erased still holds an address, so the erasure is made due again.
      if (outcome.status === "skipped" && run_id && (await store.tombstones.has(run_id)))
        await store.tombstones.set(run_id, Date.now());
      await persist(PATIENCE_MS, () => store.deliveries.recordIfStillClaimed(delivery, outcome, isReady));
      if (outcome.error)
        log.warn({ run_id, org, delivery_id: id, status: outcome.status }, `A delivery failed: ${outcome.error}`);
    } finally {
      clearInterval(renewing);
    }
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    clearInterval(this.#ticker);
    await this.#looking;
    await Promise.all(this.#sending);
  }
}

export function startCouriers(runtime: WorkerContext): Service {
  const couriers = (Object.keys(CHANNELS) as ChannelName[]).map((name) => new Courier(runtime, name));
  return together(couriers);
}
