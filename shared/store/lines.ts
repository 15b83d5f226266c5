import { randomUUID } from "node:crypto";
import type { LineDocument } from "./documents.ts";
import { type Collection, insertEach } from "./mongo.ts";

/** For each concurrency key that is in use, the runs whose turn it is. */
export class Lines {
  readonly #collection: Collection<LineDocument>;

  constructor(collection: Collection<LineDocument>) {
    this.#collection = collection;
  }

  get(id: string): Promise<LineDocument | null> {
    return this.#collection.findOne({ _id: id });
  }

  /** False if someone else has written since `old` was read. */
  async replaceIfUnchanged(id: string, old: LineDocument | null, holders: string[]): Promise<boolean> {
    const line = { _id: id, holders, token: randomUUID() };
    if (!old) return holders.length === 0 || (await insertEach(this.#collection, [line])).every(Boolean);
    const unchanged = { _id: id, token: old.token };
    if (holders.length === 0) return (await this.#collection.deleteOne(unchanged)).deletedCount > 0;
    return (await this.#collection.replaceOne(unchanged, line)).matchedCount > 0;
  }
}
