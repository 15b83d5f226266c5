import type { Model } from "mongoose";
import { Refusal } from "../errors.ts";
import { newId } from "../ids.ts";
import { quote } from "../text.ts";
import type { DefinitionDocument, DefinitionKind } from "./documents.ts";
import { isDuplicateKey } from "./mongo.ts";
import type { Versions } from "./versions.ts";

const ID_PREFIX: Record<DefinitionKind, string> = {
  secret: "sec",
  provider: "prv",
  action: "act",
  skill: "skl",
  workflow: "wf",
  trigger: "trg",
  webhook: "wh",
};

const ID = new RegExp(`^(${Object.values(ID_PREFIX).join("|")})_[0-9a-z]{8}[0-9a-f]{16}$`);

export const isDefinitionId = (text: string): boolean => ID.test(text);

/** An organisation's definitions of one kind. */
export type Shelf = Pick<DefinitionDocument, "org" | "kind">;
export type Content = Pick<DefinitionDocument, "name" | "body" | "sealed" | "published" | "schedule">;

export function notFound({ kind }: Shelf, idOrName: string): Refusal {
  return new Refusal("not_found", `There is no ${kind} with the id or name "${quote(idOrName, 128)}".`);
}

/** What a sealed value is bound to. */
export const ownerOf = ({ org, kind, name }: Shelf & { name: string }): string => `${org}/${kind}/${name}`;

/** Secrets, providers, actions, workflows and triggers. Every query but the one for rotation names an organisation. */
export class Definitions {
  readonly #model: Model<DefinitionDocument>;
  readonly #versions: Versions;

  constructor(model: Model<DefinitionDocument>, versions: Versions) {
    this.#model = model;
    this.#versions = versions;
  }

  async find(shelf: Shelf, idOrName: string): Promise<DefinitionDocument | undefined> {
    const found = await this.#model.find({ ...shelf, $or: [{ _id: idOrName }, { name: idOrName }] }).lean();
    return found.find(({ _id }) => _id === idOrName) ?? found[0];
  }

  /** Throws a Refusal if there is none. */
  async get(shelf: Shelf, idOrName: string): Promise<DefinitionDocument> {
    const found = await this.find(shelf, idOrName);
    if (!found) throw notFound(shelf, idOrName);
    return found;
  }

  /** What finds no definition is taken for an id, since the runs and deliveries of a deleted one still carry it. */
  async idOf(shelf: Shelf, idOrName: string): Promise<string> {
    return (await this.find(shelf, idOrName))?._id ?? idOrName;
  }

  named(shelf: Shelf, names: string[]): Promise<DefinitionDocument[]> {
    return this.#model
      .find({ ...shelf, name: { $in: names } })
      .lean()
      .exec();
  }

  /** The providers, and the definitions of these kinds that hold a secret. */
  connections(org: string, kinds: DefinitionKind[]): Promise<DefinitionDocument[]> {
    return this.#model
      .find({
        $or: [
          { org, kind: "provider" },
          { org, kind: { $in: kinds }, sealed: { $exists: true } },
        ],
      })
      .lean()
      .exec();
  }

  page(shelf: Shelf, afterName: string, limit: number): AsyncIterable<DefinitionDocument> {
    return this.#model
      .find({ ...shelf, name: { $gt: afterName } })
      .sort({ name: 1 })
      .limit(limit)
      .lean()
      .cursor({ batchSize: limit });
  }

  async create(shelf: Shelf, content: Content): Promise<DefinitionDocument | "name taken"> {
    const now = Date.now();
    const document = {
      _id: newId(ID_PREFIX[shelf.kind]),
      ...shelf,
      ...content,
      revision: 1,
      createdAt: now,
      updatedAt: now,
    };
    return orNameTaken(this.#model.create(document).then(() => document));
  }

  async replaceIfUnchanged(
    old: DefinitionDocument,
    content: Content,
  ): Promise<DefinitionDocument | "changed" | "name taken"> {
    const { _id, org, kind, revision, createdAt } = old;
    const document = { _id, org, kind, ...content, revision: revision + 1, createdAt, updatedAt: Date.now() };
    if (old.published && old.published.version !== content.published?.version) {
      await this.#versions.keep(_id, old.published);
      // A deletion that ran meanwhile may have missed the copy.
      if (!(await this.#model.exists({ _id }))) await this.remove(old);
    }
    const replaced = this.#model.replaceOne({ _id, revision }, document).exec();
    return orNameTaken(replaced.then(({ matchedCount }) => (matchedCount > 0 ? document : ("changed" as const))));
  }

  async remove({ _id, kind }: DefinitionDocument): Promise<void> {
    await this.#model.deleteOne({ _id });
    // These go last, so that a crash never leaves a workflow without its versions.
    if (kind === "workflow") await this.#versions.removeAll(_id);
  }

  allSealed(): AsyncIterable<DefinitionDocument> {
    return this.#model
      .find({ sealed: { $exists: true } })
      .lean()
      .cursor();
  }

  /** Leaves the value alone if it was replaced in the meantime. */
  async reseal({ _id, sealed: old }: DefinitionDocument, sealed: string): Promise<void> {
    await this.#model.updateOne({ _id, sealed: old }, { $set: { sealed } });
  }
}

async function orNameTaken<T>(write: Promise<T>): Promise<T | "name taken"> {
  try {
    return await write;
  } catch (error) {
    if (isDuplicateKey(error)) return "name taken";
    throw error;
  }
}
