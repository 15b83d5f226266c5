import type { mongo } from "mongoose";
import { batcher } from "../batcher.ts";
import { parseStored } from "../json.ts";
import type { Load, Stay } from "../room.ts";
import type { RunStart, Status } from "../run/state.ts";
import type { Plan } from "../workflow/plan.ts";
import type { Projection, RunDocument } from "./documents.ts";
import { assertReadable, type Collection, insertEach, READABLE } from "./mongo.ts";
import { type Bookmark, findPage } from "./page.ts";
import type { Tallies } from "./tallies.ts";

export interface RunFilter {
  org: string;
  status?: Status;
  workflowId?: string;
  batchId?: string;
  tag?: string;
  since?: number;
  until?: number;
}

export interface Reader {
  /** If given, another organisation's run is not found. */
  org?: string;
  /** Begun before a heavy input is read. */
  stay?: Pick<Stay, "begin">;
}

export type RunRow = Omit<RunDocument, "input">;

export type PlaceInLine = Pick<RunDocument, "_id" | "seq" | "isWaitingInLine">;

type Asking = Pick<RunDocument, "_id" | "askedAt" | "approvals">;

export const ORDER_IN_LINE = { createdAt: 1, "batch.row": 1, _id: 1 } as const;
const PLACE = { seq: 1, isWaitingInLine: 1 };
const ENDS: Status[] = ["completed", "failed", "cancelled", "condition_not_met"];

type SortKey = "createdAt" | "dueAt";
type Filter = mongo.Filter<RunDocument>;

const OPTIONAL_FIELDS = ["error", "dueAt", "approvals", "askedAt", "inLine", "isWaitingInLine"] as const;

/** One small document per run: what it started with, and a projection of its trace. */
export class Runs {
  readonly #collection: Collection<RunDocument>;
  readonly #tallies: Tallies;

  constructor(collection: Collection<RunDocument>, tallies: Tallies) {
    this.#tallies = tallies;
    this.#collection = collection;
  }

  /** The one durable write that accepts a run. False if there already is a run with its id. */
  readonly insert = batcher(async (runs: RunDocument[]) => {
    const areNew = await insertEach(this.#collection, runs);
    for (const [index, { org, createdAt }] of runs.entries())
      if (areNew[index]) this.#tallies.countStart(org, createdAt);
    return areNew;
  });

  readonly #findLight = batcher((ids: string[]) => this.#findEach<RunDocument>(ids, { $exists: false }));
  readonly #findHeavy = batcher((ids: string[]) =>
    this.#findEach<Load & { _id: string }>(ids, { $exists: true }, { org: 1, weight: 1 }),
  );

  async #findEach<Found extends { _id: string }>(
    ids: string[],
    weight: { $exists: boolean },
    projection?: object,
  ): Promise<(Found | undefined)[]> {
    const options = { projection, batchSize: ids.length + 1 };
    const found = await this.#collection.find<Found>({ _id: { $in: ids }, weight }, options).toArray();
    const byId = new Map(found.map((run) => [run._id, run]));
    return ids.map((id) => byId.get(id));
  }

  /** One at a time, since a batch of them could fill the heap. */
  async #getHeavy(id: string, { org, stay }: Reader): Promise<RunDocument | null> {
    const load = await this.#findHeavy(id);
    if (!load || load.org !== (org ?? load.org)) return null;
    await stay?.begin(load);
    return this.#collection.findOne({ _id: id });
  }

  /** A deleted run is not found. */
  async get(id: string, reader: Reader = {}): Promise<RunDocument | undefined> {
    const run = (await this.#findLight(id)) ?? (await this.#getHeavy(id, reader));
    if (!run || "deletedAt" in run || run.org !== (reader.org ?? run.org)) return undefined;
    assertReadable(run);
    return run;
  }

  /** Writes the projection, unless one from a later entry is there. */
  readonly projectUnlessNewer = batcher(
    async (changes: { id: string; projection: Projection }[]): Promise<undefined[]> => {
      const updates = changes.map(({ id, projection }) => {
        const absent = OPTIONAL_FIELDS.filter((field) => projection[field] === undefined);
        const update = { $set: projection, $unset: Object.fromEntries(absent.map((field) => [field, "" as const])) };
        return { updateOne: { filter: { _id: id, seq: { $lte: projection.seq } }, update } };
      });
      await this.#collection.bulkWrite(updates, { ordered: false });
      return [];
    },
  );

  /** Newest first. */
  list(
    { org, status, workflowId, batchId, tag, since, until }: RunFilter,
    after: Bookmark | undefined,
    limit: number,
  ): Promise<RunRow[]> {
    const createdAt = { $gte: since ?? 0, $lt: until };
    const filter = { org, status, "workflow.id": workflowId, "batch.id": batchId, tags: tag, createdAt };
    return this.#page(filter, "createdAt", -1, after, limit);
  }

  /** From the index alone. Its time grows with the count, so it is for runs that are unfinished. */
  count(org: string, status: "running" | "paused"): Promise<number> {
    return this.#collection.countDocuments({ org, status });
  }

  /** The runs with open approvals, longest waiting first. */
  asking(org: string, after: Bookmark | undefined, limit: number): AsyncIterable<Asking> {
    const page = { key: "askedAt", order: 1, after, limit } as const;
    return findPage(this.#collection, { org, askedAt: { $gte: 0 } }, page).project<Asking>({
      askedAt: 1,
      approvals: 1,
    });
  }

  /** Those of `ids` that are there and have not ended. */
  unfinishedAmong(ids: string[]): Promise<Pick<RunRow, "_id" | "payer">[]> {
    const filter: Filter = { _id: { $in: ids }, status: { $in: ["running", "paused"] } };
    return this.#collection.find(filter, { projection: { payer: 1 }, batchSize: ids.length + 1 }).toArray();
  }

  /** The unfinished runs that are due by `time`, earliest first. */
  dueBy(time: number, after: Bookmark | undefined, limit: number): Promise<RunRow[]> {
    return this.#page({ dueAt: { $lte: time } }, "dueAt", 1, after, limit);
  }

  /** The runs without a parent that have stood ended since before `time`, oldest first. */
  endedBy(org: string, time: number, after: Bookmark | undefined, limit: number): Promise<RunRow[]> {
    const old = { ...READABLE, createdAt: { $lt: time }, updatedAt: { $lt: time } };
    return this.#page({ org, status: { $in: ENDS }, ...old, parent: { $exists: false } }, "createdAt", 1, after, limit);
  }

  async organisations(): Promise<string[]> {
    return (await this.#collection.distinct("org")).filter(Boolean);
  }

  childrenOf(id: string): Promise<RunRow[]> {
    return this.#collection.find({ "parent.runId": id }).project<RunRow>({ input: 0 }).toArray();
  }

  async inLineAmong(line: string, ids: string[]): Promise<PlaceInLine[]> {
    if (ids.length === 0) return [];
    return this.#collection
      .find({ _id: { $in: ids }, inLine: line }, { hint: { _id: 1 } })
      .project<PlaceInLine>(PLACE)
      .toArray();
  }

  async firstInLine(line: string, except: PlaceInLine[], limit: number): Promise<PlaceInLine[]> {
    if (limit <= 0) return [];
    const others = { inLine: line, _id: { $nin: except.map(({ _id }) => _id) } };
    return this.#collection.find(others, { sort: ORDER_IN_LINE, limit }).project<PlaceInLine>(PLACE).toArray();
  }

  #page(filter: Filter, key: SortKey, order: 1 | -1, after: Bookmark | undefined, limit: number): Promise<RunRow[]> {
    return findPage(this.#collection, filter, { key, order, after, limit })
      .project<RunRow>({ input: 0, result: 0, approvals: 0, earlier: { $slice: -1 } })
      .toArray();
  }
}

/** A run's document, less its projection. */
export function startOf(stored: RunDocument, plan: Plan): RunStart {
  const {
    _id: id,
    format,
    input,
    weight,
    status,
    seq,
    iterations,
    spend,
    error,
    updatedAt,
    dueAt,
    approvals,
    askedAt,
    uncounted,
    result,
    inLine,
    isWaitingInLine,
    ...rest
  } = stored;
  return { ...rest, id, plan, input: parseStored(input) };
}
