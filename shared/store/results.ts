import type { Model } from "mongoose";
import type { TextDocument } from "./documents.ts";
import { startingWith } from "./mongo.ts";

/** Tool results too long for a trace entry. Their ids start with the run's, as a trace's do. */
export class Results {
  readonly #model: Model<TextDocument>;

  constructor(model: Model<TextDocument>) {
    this.#model = model;
  }

  async save(runId: string, id: string, text: string): Promise<void> {
    await this.#model.updateOne({ _id: `${runId}:${id}` }, { $set: { text } }, { upsert: true });
  }

  async removeAll(runId: string): Promise<void> {
    await this.#model.deleteMany({ _id: startingWith(`${runId}:`) });
  }

  async read(runId: string, id: string): Promise<string | undefined> {
    return (await this.#model.findById(`${runId}:${id}`).lean())?.text;
  }
}
