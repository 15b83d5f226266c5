import { createHash, randomBytes } from "node:crypto";
import type { Model } from "mongoose";
import { batcher } from "../batcher.ts";
import { newId } from "../ids.ts";
import type { KeyDocument } from "./documents.ts";

/** Keys are long and random, so a fast hash is as safe as a slow one. */
const hashOf = (key: string): string => createHash("sha256").update(key).digest("hex");

/** API keys, stored only as hashes. */
export class Keys {
  readonly #model: Model<KeyDocument>;

  constructor(model: Model<KeyDocument>) {
    this.#model = model;
  }

  /** Gives the key itself, which cannot be read again. */
  async create(org: string, scopes: readonly string[]): Promise<string> {
    const key = `pawl_${randomBytes(24).toString("hex")}`;
    await this.#model.create({ _id: newId("key"), org, hash: hashOf(key), scopes: [...scopes], createdAt: Date.now() });
    return key;
  }

  /** Look-ups share one query, so a flood of wrong keys takes no more than one of MongoDB's connections. */
  readonly findLive = batcher(async (keys: string[]): Promise<(KeyDocument | undefined)[]> => {
    const hashes = keys.map(hashOf);
    const found = await this.#model.find({ hash: { $in: hashes }, revokedAt: { $exists: false } }).lean();
    const byHash = new Map(found.map((key) => [key.hash, key]));
    return hashes.map((hash) => byHash.get(hash));
  });

  list(org?: string): Promise<KeyDocument[]> {
    return this.#model
      .find(org ? { org } : {})
      .sort({ createdAt: 1 })
      .lean()
      .exec();
  }

  /** Takes a key's id, or the key itself. Null if there is no such key. */
  revoke(idOrKey: string, org?: string): Promise<KeyDocument | null> {
    const filter = { $or: [{ _id: idOrKey }, { hash: hashOf(idOrKey) }], ...(org && { org }) };
    return this.#model
      .findOneAndUpdate(filter, { $min: { revokedAt: Date.now() } })
      .lean()
      .exec();
  }
}
