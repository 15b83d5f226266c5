import { randomUUID } from "node:crypto";
import type { mongo } from "mongoose";
import { batcher } from "../batcher.ts";
import type { DeliveryDocument } from "./documents.ts";
import { type Collection, insertEach, startingWith } from "./mongo.ts";
import { type Bookmark, findPage } from "./page.ts";

type Status = DeliveryDocument["status"];

export type Due = Pick<DeliveryDocument, "_id" | "org">;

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

  /** Those that have been due longest, of any organisation but the `busy` ones. */
  dueBy(time: number, channel: DeliveryDocument["channel"], busy: string[], limit: number): Promise<Due[]> {
    const options = { projection: { org: 1 }, sort: { dueAt: 1 }, limit, batchSize: limit } as const;
    return this.#collection.find<Due>({ channel, dueAt: { $lte: time }, org: { $nin: busy } }, options).toArray();
  }

  /** Takes those that nobody else has taken since `time`. If nothing is recorded of one by `until`, it is due again. */
  async claimIfStillDue(due: Due[], time: number, until: number): Promise<DeliveryDocument[]> {
    const [_id, claim] = [{ $in: due.map((delivery) => delivery._id) }, randomUUID()];
    const { matchedCount } = await this.#collection.updateMany(
      { _id, dueAt: { $lte: time } },
      { $set: { dueAt: until, claim } },
    );
    return matchedCount > 0 ? this.#collection.find({ _id, claim }, { sort: { createdAt: 1 } }).toArray() : [];
  }

  readonly #update = batcher(async (updates: mongo.UpdateOneModel<DeliveryDocument>[]): Promise<undefined[]> => {
    await this.#collection.bulkWrite(
      updates.map((updateOne) => ({ updateOne })),
      { ordered: false },
    );
    return [];
  });

  extendClaim({ _id, claim }: DeliveryDocument, until: number): Promise<void> {
    return this.#update({ filter: { _id, claim }, update: { $set: { dueAt: until } } });
  }

  /** Ends the claim. `wasTried` is false if nothing was sent. */
  recordIfStillClaimed({ _id, claim }: DeliveryDocument, outcome: Attempted, wasTried: boolean): Promise<void> {
    const cleared = {
      claim: "",
      ...(outcome.dueAt === undefined && { dueAt: "" as const }),
      ...(outcome.status === "delivered" && { error: "" as const }),
    } as const;
    const update = { $set: outcome, $unset: cleared, $inc: { attempts: wasTried ? 1 : 0 } };
    return this.#update({ filter: { _id, claim }, update });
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
