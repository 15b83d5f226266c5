import { FORMAT } from "../run/entries.ts";
import type { RunDocument, Tombstone } from "./documents.ts";
import { type Collection, insertEach, READABLE } from "./mongo.ts";

/** What stands in `runs` for a run that was deleted. It has no organisation, so no list finds it. */
export class Tombstones {
  readonly #collection: Collection<Tombstone>;

  constructor(collection: Collection<Tombstone>) {
    this.#collection = collection;
  }

  /** Replaces the run's document, if there is one. Its erasure is due at once, also if it was erased before. */
  async set(id: string, now: number): Promise<Tombstone | undefined> {
    const tombstone = {
      _id: id,
      format: FORMAT,
      line: "$line",
      // Its batch is to count it as deleted.
      batch: "$batch",
      uncounted: { $cond: ["$batch", true, "$$REMOVE"] },
      deletedAt: { $ifNull: ["$deletedAt", now] },
      purgeAt: now,
    };
    const replaced = this.#collection.findOneAndUpdate({ _id: id }, [{ $replaceWith: tombstone }], {
      returnDocument: "after",
    });
    return (await replaced) ?? undefined;
  }

  async has(id: string): Promise<boolean> {
    return (await this.#collection.countDocuments({ _id: id, deletedAt: { $exists: true } })) > 0;
  }

  /** Unless it was set again meanwhile, for something that a late writer left. */
  async markErased({ _id, purgeAt }: Tombstone, until: number): Promise<void> {
    await this.#collection.updateOne(
      { _id, purgeAt },
      { $set: { isErased: true, purgeAt: until }, $unset: { line: "" } },
    );
  }

  dueBy(time: number, limit: number): Promise<Tombstone[]> {
    return this.#collection.find({ ...READABLE, purgeAt: { $lte: time } }, { sort: { purgeAt: 1 }, limit }).toArray();
  }

  async remove(id: string): Promise<void> {
    await this.#collection.deleteOne({ _id: id, isErased: true });
  }

  /**
   * Holds the id of a fork, whose entries are written first. If it is not revived by `until`, they are erased. False if
   * the id is taken, other than for the same fork and beyond `by`.
   */
  async reserve(id: string, forkOf: Tombstone["forkOf"], until: number, by: number): Promise<boolean> {
    const reservation = { _id: id, format: FORMAT, forkOf, deletedAt: until, purgeAt: until };
    const [isNew] = await insertEach(this.#collection, [reservation]);
    return isNew || (await this.#collection.countDocuments({ _id: id, forkOf, deletedAt: { $gt: by } })) > 0;
  }

  /** False if it is too late. */
  async revive(run: RunDocument, by: number): Promise<boolean> {
    const reserved = { _id: run._id, deletedAt: { $gt: by } };
    return (await this.#collection.replaceOne(reserved, run as unknown as Tombstone)).matchedCount > 0;
  }
}
