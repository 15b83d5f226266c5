import type { DeliveryDocument, RunDocument } from "./documents.ts";
import type { Collection } from "./mongo.ts";

export interface Counts {
  /** The runs with an open approval of their own, and when the oldest of those was asked. */
  asking: number;
  firstAskedAt?: number;
  pendingDeliveries: number;
  failedDeliveries: number;
}

/** With a bound on an index's first field, MongoDB skips from one organisation to the next. Without, it reads it all. */
const EVERY_ORG = { org: { $gt: "" } };

/** Counts across all organisations. Each reads only the index entries of what it counts, and no document. */
export class Census {
  readonly #runs: Collection<RunDocument>;
  readonly #deliveries: Collection<DeliveryDocument>;

  constructor(runs: Collection<RunDocument>, deliveries: Collection<DeliveryDocument>) {
    this.#runs = runs;
    this.#deliveries = deliveries;
  }

  async take(): Promise<Counts> {
    const [approvals, pendingDeliveries, failedDeliveries] = await Promise.all([
      this.#runs
        .aggregate<Pick<Counts, "asking" | "firstAskedAt">>(
          [
            { $match: { ...EVERY_ORG, askedAt: { $gte: 0 } } },
            { $group: { _id: null, asking: { $sum: 1 }, firstAskedAt: { $min: "$askedAt" } } },
          ],
          { hint: { org: 1, askedAt: 1, _id: 1 } },
        )
        .next(),
      this.#countDeliveries("pending"),
      this.#countDeliveries("failed"),
    ]);
    return { asking: 0, ...approvals, pendingDeliveries, failedDeliveries };
  }

  #countDeliveries(status: DeliveryDocument["status"]): Promise<number> {
    return this.#deliveries.countDocuments(
      { ...EVERY_ORG, status },
      { hint: { org: 1, status: 1, createdAt: -1, _id: -1 } },
    );
  }
}
