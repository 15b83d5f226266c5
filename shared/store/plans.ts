import { LRUCache } from "lru-cache";
import type { Model } from "mongoose";
import { Refusal } from "../errors.ts";
import { derivedId } from "../ids.ts";
import { parseStored, toJson } from "../json.ts";
import { LIMITS } from "../limits.ts";
import type { Plan } from "../workflow/plan.ts";
import type { TextDocument } from "./documents.ts";

/** Room for the largest plan, or for about a thousand small ones. */
const CACHED_CHARACTERS = 32_000_000;
/** What a plan counts for beyond its text: the validators and tool lists that are compiled from it. */
const PLAN_SIZE = 30_000;

/** Plans by their content. They never change, so each process reads and compiles one once. */
export class Plans {
  readonly #model: Model<TextDocument>;
  readonly #cache = new LRUCache<string, Plan>({
    maxSize: CACHED_CHARACTERS,
    ignoreFetchAbort: true,
    fetchMethod: async (id, _stale, { options }) => {
      const { text } = await this.#model.findById(id).orFail().lean();
      options.size = text.length + PLAN_SIZE;
      return parseStored<Plan>(text);
    },
  });

  constructor(model: Model<TextDocument>) {
    this.#model = model;
  }

  /** Stores the plan if it is new, and gives its id. */
  async pin(org: string, plan: Plan): Promise<string> {
    const text = toJson(plan);
    if (Buffer.byteLength(text) > LIMITS.planBytes)
      throw new Refusal(
        "too_large",
        `The workflow and its actions are over ${LIMITS.planBytes} bytes together: split it into workflows.`,
      );
    const id = derivedId("plan", org, text);
    if (!this.#cache.has(id)) await this.#model.updateOne({ _id: id }, { $setOnInsert: { text } }, { upsert: true });
    return id;
  }

  async get(id: string): Promise<Plan> {
    return this.#cache.get(id) ?? this.#cache.forceFetch(id);
  }
}
