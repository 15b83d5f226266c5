import type { Model } from "mongoose";
import type { DefinitionDocument, Published, VersionDocument } from "./documents.ts";

/**
 * The versions of a workflow. The newest is in the workflow's own document, so that publishing is one write, and is
 * copied here before it is replaced. A crash between the two leaves a true copy that is not needed yet.
 */
export class Versions {
  readonly #model: Model<VersionDocument>;

  constructor(model: Model<VersionDocument>) {
    this.#model = model;
  }

  async keep(workflow: string, published: Published): Promise<void> {
    const _id = `${workflow}:${published.version}`;
    await this.#model.updateOne({ _id }, { $setOnInsert: { workflow, ...published } }, { upsert: true });
  }

  async find({ _id, published }: DefinitionDocument, version: number): Promise<Published | undefined> {
    if (version === published?.version) return published;
    return (await this.#model.findOne({ workflow: _id, version }).lean()) ?? undefined;
  }

  /** Newest first. */
  async page(
    { _id, published }: DefinitionDocument,
    before: number | undefined,
    limit: number,
  ): Promise<Omit<Published, "body">[]> {
    if (!published) return [];
    const earlier = await this.#model
      .find({ workflow: _id, version: { $lt: Math.min(before ?? Infinity, published.version) } }, { body: 0 })
      .sort({ version: -1 })
      .limit(limit)
      .lean();
    return before === undefined ? [published, ...earlier].slice(0, limit) : earlier;
  }

  async removeAll(workflow: string): Promise<void> {
    await this.#model.deleteMany({ workflow });
  }
}
