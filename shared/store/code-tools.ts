import type { Model } from "mongoose";
import { EVERY_ORG } from "../ids.ts";
import { parseStored, toJson } from "../json.ts";
import type { CodeAction } from "../workflow/action.ts";
import type { CodeToolDocument } from "./documents.ts";

const meantFor = (org: string): object => ({ orgs: { $in: [org, EVERY_ORG] } });

/** What workers have declared of the operator's own tools. No route writes here. */
export class CodeTools {
  readonly #model: Model<CodeToolDocument>;

  constructor(model: Model<CodeToolDocument>) {
    this.#model = model;
  }

  /** Replaces what stood under each name, its organisations included. Other names stay, since other workers may have them. */
  async register(actions: CodeAction[], orgs: string[]): Promise<void> {
    const registeredAt = Date.now();
    await this.#model.bulkWrite(
      actions.map((action) => ({
        updateOne: {
          filter: { _id: action.action_name },
          update: { $set: { orgs, body: toJson(action), registeredAt } },
          upsert: true,
        },
      })),
    );
  }

  async named(org: string, names: string[]): Promise<Map<string, CodeAction>> {
    const found = names.length > 0 ? await this.#model.find({ _id: { $in: names }, ...meantFor(org) }).lean() : [];
    return new Map(found.map(({ _id, body }) => [_id, parseStored(body)]));
  }

  page(org: string, afterName: string, limit: number): Promise<CodeToolDocument[]> {
    return this.#model
      .find({ _id: { $gt: afterName }, ...meantFor(org) })
      .sort({ _id: 1 })
      .limit(limit)
      .lean()
      .exec();
  }

  all(): Promise<CodeToolDocument[]> {
    return this.#model.find().sort({ _id: 1 }).lean().exec();
  }

  /** Whether there was such a tool. */
  async retire(name: string): Promise<boolean> {
    return (await this.#model.deleteOne({ _id: name })).deletedCount > 0;
  }
}
