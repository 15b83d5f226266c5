import { workflowBody, type workflowRoutes } from "../../../shared/api/definition-routes.ts";
import { type Json, type JsonObject, parseStored, sameJson, toJson } from "../../../shared/json.ts";
import { definitionIn, planFor } from "../../../shared/runtime/pinning.ts";
import type { Runtime } from "../../../shared/runtime/runtime.ts";
import type { Content } from "../../../shared/store/definitions.ts";
import { check } from "../../../shared/workflow/fields.ts";
import type { Handlers } from "../handler.ts";
import { Shelves, stamps } from "../shelves.ts";

const workflows = new Shelves("workflow", (stored) => ({
  ...stamps(stored),
  name: stored.name,
  ...parseStored<{ description?: string; definition: JsonObject }>(stored.body),
  version: stored.published?.version ?? null,
  has_unpublished_changes: !isPublished(stored),
}));

const isPublished = ({ body, published }: Content): boolean =>
  published !== undefined && sameJson(published.body, body);

/** A definition is kept as it was written, so that it reads back the same. */
function draftOf(name: string, written: Json): Content {
  const { description, definition } = written as JsonObject;
  return { name, body: toJson({ description, definition }) };
}

/** Checks the draft against the organisation's actions and providers, and makes it the next version. */
async function published(context: Runtime, org: string, draft: Content): Promise<Content> {
  await planFor(context, org, definitionIn(draft.body), { name: draft.name });
  if (isPublished(draft)) return draft;
  return { ...draft, published: { version: (draft.published?.version ?? 0) + 1, body: draft.body } };
}

export const workflowHandlers: Handlers<typeof workflowRoutes> = {
  ...workflows.bodiless,

  async create(checked) {
    const { context, caller, body, written } = checked;
    const draft = draftOf(body.name, written);
    return workflows.create(checked, body.draft ? draft : await published(context, caller.org, draft));
  },

  put(checked) {
    const { context, caller, body, written } = checked;
    return workflows.put(checked, (name, old) => {
      const draft = {
        ...draftOf(check(workflowBody.shape.name, body.name ?? name, "name"), written),
        published: old?.published,
      };
      const staysDraft = body.draft ?? old !== undefined;
      return staysDraft ? draft : published(context, caller.org, draft);
    });
  },

  async publish(checked) {
    const { context, caller, params } = checked;
    const stored = await context.store.definitions.get({ org: caller.org, kind: "workflow" }, params.id);
    const { view } = await workflows.upsert(checked, stored._id, (name, { body, published: last } = stored) =>
      published(context, caller.org, { name, body, published: last }),
    );
    return view;
  },
};
