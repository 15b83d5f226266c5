import { type Runtime, type Service, together } from "../../../shared/runtime/runtime.ts";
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
  readonly #rounds = new Set<Promise<void>>();
  /** How many messages each organisation has on the way. */
  readonly #inHand = new Map<string, number>();
  readonly #ticker = setInterval(() => this.look(), LOOK_EVERY_MS);
  #isStopping = false;

  constructor(runtime: WorkerContext, name: ChannelName) {
    this.#runtime = runtime;
    this.#name = name;
    this.#channel = CHANNELS[name](runtime);
    runtime.signals.listen("deliveries", (told) => told === name && this.look());
  }

  /** Starts one more round, if there is room for it. */
  look(): void {
    if (this.#isStopping || this.#rounds.size >= this.#channel.slots) return;
    const round = this.#round()
      .catch((error) => this.#runtime.log.warn(`Deliveries by ${this.#name} were put off: ${messageOf(error)}`))
      .finally(() => this.#rounds.delete(round));
    this.#rounds.add(round);
  }

  /** Sends until nothing is due. Each find calls for help, so a backlog soon has every slot. */
  async #round(): Promise<void> {
    while (!this.#isStopping) {
      const busy = [...this.#inHand.keys()].filter((org) => this.#isBusy(org));
      const delivery = await this.#runtime.store.deliveries.claim(this.#name, Date.now(), Date.now() + CLAIM_MS, busy);
      if (!delivery) return;
      this.look();
      await this.#deliverWithinShare(delivery);
    }
  }

  #isBusy(org: string): boolean {
    return (this.#inHand.get(org) ?? 0) >= SLOTS_PER_ORG;
  }

  /** Claims that were made side by side can overshoot an organisation's share. Those are handed back. */
  async #deliverWithinShare(delivery: DeliveryDocument): Promise<void> {
    const { org } = delivery;
    if (this.#isBusy(org))
      return this.#runtime.store.deliveries.recordIfStillClaimed(
        delivery,
        { status: "pending", dueAt: Date.now() },
        false,
      );
    this.#count(org, 1);
    await this.#deliver(delivery).finally(() => this.#count(org, -1));
  }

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
    await Promise.all(this.#rounds);
  }
}

export function startCouriers(runtime: WorkerContext): Service {
  const couriers = (Object.keys(CHANNELS) as ChannelName[]).map((name) => new Courier(runtime, name));
  return together(couriers);
}
