import { BLOCK_ROWS } from "../batch/tally.ts";
import type { RunDocument } from "./documents.ts";
import type { Collection } from "./mongo.ts";

export const ROWS_INDEX = { "batch.id": 1, "batch.row": 1 } as const;
export const UNCOUNTED_INDEX = { uncounted: 1, ...ROWS_INDEX } as const;

/** The run of a batch's row, or some of its fields. */
export type RowDocument<Field extends keyof RunDocument = keyof RunDocument> = Pick<RunDocument, "_id" | Field> & {
  batch: { id: string; row: number };
};

/** The runs that are rows of batches. Only they are in the indexes that these queries use. */
export class BatchRows {
  readonly #collection: Collection<RunDocument>;

  constructor(collection: Collection<RunDocument>) {
    this.#collection = collection;
  }

  /** In order, from `from` up to `to`. A row whose run was deleted is left out. Leaving the loop closes the cursor. */
  between<Field extends keyof RunDocument>(
    batchId: string,
    from: number,
    to: number,
    fields: readonly Field[],
  ): AsyncIterable<RowDocument<Field>> & { toArray(): Promise<RowDocument<Field>[]> } {
    const filter = { "batch.id": batchId, "batch.row": { $gte: from, $lt: to }, org: { $exists: true } };
    const projection = Object.fromEntries(["batch", ...fields].map((field) => [field, 1]));
    const options = { projection, sort: { "batch.row": 1 }, batchSize: BLOCK_ROWS + 1, hint: ROWS_INDEX } as const;
    return this.#collection.find<RowDocument<Field>>(filter, options);
  }

  /** The batches with a row that has changed since it was counted. */
  uncountedBatches(): Promise<string[]> {
    return this.#collection.distinct("batch.id", { uncounted: true });
  }

  /** The rows that have changed since they were counted, first row first. */
  uncounted(batchId: string, limit: number): Promise<RowDocument<"seq">[]> {
    return this.#collection
      .find<RowDocument<"seq">>(
        { uncounted: true, "batch.id": batchId },
        { projection: { batch: 1, seq: 1 }, sort: { "batch.row": 1 }, limit, batchSize: limit, hint: UNCOUNTED_INDEX },
      )
      .toArray();
  }

  /** Only to be called once a count that was begun after these were read has been saved. */
  async markCountedIfUnchanged(rows: RowDocument<"seq">[]): Promise<void> {
    const bySeq = new Map<number, string[]>(rows.map(({ seq }) => [seq, []]));
    for (const { _id, seq } of rows) bySeq.get(seq)?.push(_id);
    // A tombstone has no `seq`.
    const updates = [...bySeq].map(([seq, ids]) => ({
      updateMany: {
        filter: { _id: { $in: ids }, seq: seq ?? { $exists: false } },
        update: { $unset: { uncounted: "" as const } },
      },
    }));
    if (updates.length > 0) await this.#collection.bulkWrite(updates, { ordered: false });
  }
}
