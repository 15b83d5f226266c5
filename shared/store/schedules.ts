import type { DefinitionDocument, ScheduleState } from "./documents.ts";
import type { Collection } from "./mongo.ts";
import { type Bookmark, findPage } from "./page.ts";

/** The triggers that are schedules, of all organisations, by when each is next due. */
export class Schedules {
  readonly #collection: Collection<DefinitionDocument>;

  constructor(collection: Collection<DefinitionDocument>) {
    this.#collection = collection;
  }

  /** Earliest first. */
  dueBy(time: number, after: Bookmark | undefined, limit: number): Promise<DefinitionDocument[]> {
    const key = "schedule.dueAt";
    return findPage(this.#collection, { [key]: { $lte: time } }, { key, order: 1, after, limit }).toArray();
  }

  /** Does nothing if the trigger was edited, or another worker has moved it on. */
  async advanceIfUnchanged(
    { _id, revision, schedule: old }: DefinitionDocument,
    schedule: ScheduleState,
  ): Promise<void> {
    await this.#collection.updateOne({ _id, revision, "schedule.dueAt": old?.dueAt }, { $set: { schedule } });
  }
}
