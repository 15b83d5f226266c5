// What all kinds of definition have in common.
import { invalid, Refusal } from "../../shared/errors.ts";
import { type Content, isDefinitionId, notFound, type Shelf } from "../../shared/store/definitions.ts";
import type { DefinitionDocument, DefinitionKind } from "../../shared/store/documents.ts";
import { isoTime, quote } from "../../shared/text.ts";
import type { Asking } from "./handler.ts";
import { paginate } from "./paging.ts";

export function stamps({ _id, revision, createdAt, updatedAt }: DefinitionDocument): {
  id: string;
  revision: number;
  created_at: string;
  updated_at: string;
} {
  return { id: _id, revision, created_at: isoTime(createdAt), updated_at: isoTime(updatedAt) };
}

type AskingForOne = Asking & { params: { id: string } };
type Saving = Asking & { query?: { revision?: number; [other: string]: unknown } };
type Viewer<View> = (stored: DefinitionDocument, asking: Asking) => View;
type Revise = (name: string, old: DefinitionDocument | undefined) => Content | Promise<Content>;

/** The handlers and writes for one kind of definition. */
export class Shelves<View> {
  readonly #kind: DefinitionKind;
  readonly #view: Viewer<View>;

  constructor(kind: DefinitionKind, view: Viewer<View>) {
    this.#kind = kind;
    this.#view = view;
  }

  #shelf({ caller }: Asking): Shelf {
    return { org: caller.org, kind: this.#kind };
  }

  /** The handlers that take no body, which are the same for every kind. */
  readonly bodiless = {
    list: async (
      asking: Asking & { query: { cursor?: string; limit: number } },
    ): Promise<{ data: View[]; next_cursor: string | null }> => {
      const { rows, next_cursor } = await paginate(
        asking.query,
        (after, limit) => asking.context.store.definitions.page(this.#shelf(asking), after?.[1] ?? "", limit),
        ({ name }) => [0, name],
        ({ body }) => body.length,
      );
      return { data: rows.map((stored) => this.#view(stored, asking)), next_cursor };
    },

    get: async (asking: AskingForOne): Promise<View> =>
      this.#view(await asking.context.store.definitions.get(this.#shelf(asking), asking.params.id), asking),

    remove: async (asking: AskingForOne): Promise<{ id: string; deleted: true }> => {
      const { store, catalog } = asking.context;
      const stored = await store.definitions.get(this.#shelf(asking), asking.params.id);
      await store.definitions.remove(stored);
      await catalog.changed(stored.org);
      return { id: stored._id, deleted: true };
    },
  };

  async put(asking: AskingForOne & Saving, revise: Revise): Promise<View> {
    const { view, isNew } = await this.upsert(asking, asking.params.id, revise);
    if (isNew) asking.response.status(201);
    return view;
  }

  async create(asking: Asking, content: Content): Promise<View> {
    return this.#saved(asking, content, await asking.context.store.definitions.create(this.#shelf(asking), content));
  }

  /** Replaces the definition, or creates it under that name. `revise` is asked again if someone else saved first. */
  async upsert(asking: Saving, idOrName: string, revise: Revise): Promise<{ view: View; isNew: boolean }> {
    const { definitions } = asking.context.store;
    const shelf = this.#shelf(asking);
    for (;;) {
      const old = await definitions.find(shelf, idOrName);
      this.#refuseIfChanged(old, asking.query?.revision);
      if (!old && isDefinitionId(idOrName)) throw notFound(shelf, idOrName);
      const content = await revise(old?.name ?? idOrName, old);
      if (!old && content.name !== idOrName) {
        throw invalid({
          field: "name",
          message: `must be "${quote(idOrName, 128)}", as in the path, since there is no such ${shelf.kind} to rename`,
        });
      }
      const saved = await (old ? definitions.replaceIfUnchanged(old, content) : definitions.create(shelf, content));
      if (saved === "changed" || (saved === "name taken" && !old)) continue;
      return { view: await this.#saved(asking, content, saved), isNew: !old };
    }
  }

  /** Whoever names the revision that they read never replaces, or publishes, work that they have not seen. */
  #refuseIfChanged(old: DefinitionDocument | undefined, revision: number | undefined): void {
    if (revision === undefined || revision === (old?.revision ?? 0)) return;
    const message = !old
      ? `This ${this.#kind} has been deleted or renamed since it was read: create it anew.`
      : revision === 0
        ? `The name "${old.name}" is taken: choose another, or edit that ${this.#kind}.`
        : `Someone else has changed this ${this.#kind} since revision ${revision}: read it again, and send revision ${old.revision}.`;
    throw new Refusal("conflict", message, { revision: old?.revision ?? null });
  }

  async #saved(asking: Asking, { name }: Content, saved: DefinitionDocument | "name taken"): Promise<View> {
    if (saved === "name taken") {
      throw new Refusal(
        "conflict",
        `The name "${name}" is taken: choose another, or replace that ${this.#kind} with PUT.`,
      );
    }
    await asking.context.catalog.changed(asking.caller.org);
    return this.#view(saved, asking);
  }
}
