import { workflowBody, type workflowRoutes } from "../../../shared/api/workflow-routes.ts";
import { Refusal } from "../../../shared/errors.ts";
import { asObject, type Json, type JsonObject, parseStored, sameJson, toJson } from "../../../shared/json.ts";
import { definitionIn, type Pending, planFor, trialPlan } from "../../../shared/runtime/pinning.ts";
import type { Runtime } from "../../../shared/runtime/runtime.ts";
import type { Content } from "../../../shared/store/definitions.ts";
import type { DefinitionDocument, Published } from "../../../shared/store/documents.ts";
import { isoTime, quote } from "../../../shared/text.ts";
import type { Definition } from "../../../shared/workflow/definition.ts";
import { check, problemsWith } from "../../../shared/workflow/fields.ts";
import { inputSchemaOf } from "../../../shared/workflow/input.ts";
import type { Asking, Handlers } from "../handler.ts";
import { importing } from "../importing.ts";
import { paginate } from "../paging.ts";
import { Shelves, stamps } from "../shelves.ts";

type Body = { description?: string; definition: JsonObject; concurrency?: JsonObject };

export const workflows = new Shelves("workflow", (stored) => ({
  ...stamps(stored),
  name: stored.name,
  ...parseStored<Body>(stored.body),
  version: stored.published?.version ?? null,
  has_unpublished_changes: !isPublished(stored),
}));

const isPublished = ({ body, published }: Content): boolean =>
  published !== undefined && sameJson(published.body, body);

/** A definition is kept as it was written, so that it reads back the same. */
export function draftOf(name: string, written: Json): Content {
  const { description, definition, concurrency } = written as JsonObject;
  return { name, body: toJson({ description, definition, concurrency }) };
}

/** Checks the draft, or another body, against the organisation's actions and providers, and makes it the next version. */
export async function published(
  context: Runtime,
  org: string,
  draft: Content,
  { body = draft.body, pending }: { body?: string; pending?: Pending } = {},
): Promise<Content> {
  await planFor(context, org, definitionIn(body), { name: draft.name, pending });
  if (isPublished({ ...draft, body })) return draft;
  return { ...draft, published: { version: (draft.published?.version ?? 0) + 1, body, at: Date.now() } };
}

function cardAt(field: string, { edges }: Definition): string | undefined {
  const [, list, key] = field.split(".");
  return list === "nodes" ? key : list === "edges" ? edges?.[Number(key)]?.source : undefined;
}

function workflowOf({ context, caller, params }: Asking & { params: { id: string } }): Promise<DefinitionDocument> {
  return context.store.definitions.get({ org: caller.org, kind: "workflow" }, params.id);
}

async function versionOf({ store }: Runtime, stored: DefinitionDocument, n: string): Promise<Published> {
  const found = /^\d+$/.test(n) && (await store.versions.find(stored, Number(n)));
  if (found) return found;
  throw new Refusal(
    "not_found",
    `There is no version ${quote(n, 20)}. GET /workflows/${stored._id}/versions lists them.`,
  );
}

function viewVersion({ version, at }: Omit<Published, "body">): { version: number; published_at: string } {
  return { version, published_at: isoTime(at) };
}

const handlers: Handlers<typeof workflowRoutes> = {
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

  async check({ context, caller, body }) {
    const read = problemsWith(workflowBody.partial({ name: true }), body, "body");
    if ("problems" in read) return { problems: read.problems, inputs: [] };
    const { definition, name } = read.value;
    const { plan, problems } = await trialPlan(context, caller.org, definition, name);
    return {
      problems: problems.map((problem) => ({ card: cardAt(problem.field, definition), ...problem })),
      inputs: Object.keys(asObject(inputSchemaOf(plan).properties)),
    };
  },

  async publish(checked) {
    const { context, caller } = checked;
    const { version } = checked.body;
    const stored = await workflowOf(checked);
    const earlier = version === undefined ? undefined : await versionOf(context, stored, `${version}`);
    const { view } = await workflows.upsert(checked, stored._id, (name, old = stored) =>
      published(context, caller.org, { name, body: old.body, published: old.published }, { body: earlier?.body }),
    );
    return view;
  },

  async versions(checked) {
    const stored = await workflowOf(checked);
    const { rows, next_cursor } = await paginate(
      checked.query,
      (after, limit) => checked.context.store.versions.page(stored, after?.[0], limit),
      ({ version }) => [version, ""],
    );
    return { data: rows.map(viewVersion), next_cursor };
  },

  async version(checked) {
    const found = await versionOf(checked.context, await workflowOf(checked), checked.params.n);
    return { ...viewVersion(found), ...parseStored<Body>(found.body) };
  },
};

export const workflowHandlers = { ...handlers, create: importing(handlers.create), put: importing(handlers.put) };
