import { randomUUID } from "node:crypto";
import { batcher } from "../batcher.ts";
import type { DeliveryDocument } from "./documents.ts";
import { type Collection, insertEach, startingWith } from "./mongo.ts";
import { type Bookmark, findPage } from "./page.ts";

type Status = DeliveryDocument["status"];

/** How an attempt went. One that is still pending says when to try again. */
export type Attempted = Pick<DeliveryDocument, "status" | "dueAt" | "error" | "receipt">;

const ofRun = (runId: string): object => ({ _id: startingWith(`${runId}.`) });

/** The at-least-once queue of messages to the outside world. It lives in MongoDB alone, so a wipe of Redis is nothing to it. */
export class Deliveries {
  readonly #collection: Collection<DeliveryDocument>;

  constructor(collection: Collection<DeliveryDocument>) {
    this.#collection = collection;
  }

  /** False if it is there already. */
  readonly add = batcher((deliveries: DeliveryDocument[]) => insertEach(this.#collection, deliveries));

  /** Takes the delivery that has been due longest, of any organisation but the `busy` ones. If nothing is recorded of it by `until`, it is due again. */
  claim(
    channel: DeliveryDocument["channel"],
    now: number,
    until: number,
    busy: string[] = [],
  ): Promise<DeliveryDocument | null> {
    return this.#collection.findOneAndUpdate(
      { channel, dueAt: { $lte: now }, org: { $nin: busy } },
      { $set: { dueAt: until, claim: randomUUID() } },
      { sort: { dueAt: 1 }, returnDocument: "after" },
    );
  }

  async extendClaim({ _id, claim }: DeliveryDocument, until: number): Promise<void> {
    await this.#collection.updateOne({ _id, claim }, { $set: { dueAt: until } });
  }

  /** Ends the claim. `wasTried` is false if nothing was sent. */
  async recordIfStillClaimed({ _id, claim }: DeliveryDocument, outcome: Attempted, wasTried: boolean): Promise<void> {
    const cleared = {
      claim: "",
      ...(outcome.dueAt === undefined && { dueAt: "" as const }),
      ...(outcome.status === "delivered" && { error: "" as const }),
    } as const;
    await this.#collection.updateOne(
      { _id, claim },
      { $set: outcome, $unset: cleared, $inc: { attempts: wasTried ? 1 : 0 } },
    );
  }

  /** Makes it due now, with a new day of tries, unless a worker has it in hand or has just posted its card. */
  sendAgain({ _id }: DeliveryDocument, now: number): Promise<DeliveryDocument | null> {
    const due = { status: "pending", dueAt: now, since: now } as const;
    return this.#collection.findOneAndUpdate(
      { _id, claim: { $exists: false }, receipt: { $exists: false } },
      { $set: due },
      { returnDocument: "after" },
    );
  }

  get(org: string, id: string): Promise<DeliveryDocument | null> {
    return this.#collection.findOne({ _id: id, org });
  }

  ofRun(runId: string): Promise<DeliveryDocument[]> {
    return this.#collection.find(ofRun(runId), { sort: { createdAt: 1, _id: 1 } }).toArray();
  }

  async removeAll(runId: string): Promise<void> {
    await this.#collection.deleteMany(ofRun(runId));
  }

  /** Newest first. */
  list(
    org: string,
    { status, webhookId }: { status?: Status; webhookId?: string },
    after: Bookmark | undefined,
    limit: number,
  ): Promise<DeliveryDocument[]> {
    const filter = { org, status, "webhook.id": webhookId };
    return findPage(this.#collection, filter, { key: "createdAt", order: -1, after, limit }).toArray();
  }
}
