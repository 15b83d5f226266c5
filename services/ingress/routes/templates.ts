import type { templateRoutes } from "../../../shared/api/template-routes.ts";
import { Refusal } from "../../../shared/errors.ts";
import { asString, type JsonObject, sameJson } from "../../../shared/json.ts";
import type { Content } from "../../../shared/store/definitions.ts";
import type { DefinitionDocument, DefinitionKind } from "../../../shared/store/documents.ts";
import { quote } from "../../../shared/text.ts";
import { actionSchema } from "../../../shared/workflow/action.ts";
import { check } from "../../../shared/workflow/fields.ts";
import { mapStrings, parseSecrets, stringsIn } from "../../../shared/workflow/template.ts";
import type { Asking, Handlers } from "../handler.ts";
import { templates } from "../templates.ts";
import { actionContent } from "./definitions.ts";
import { draftOf, published } from "./workflows.ts";

const nameOf = (action: JsonObject): string => asString(action.action_name);

function secretsIn(texts: string[]): string[] {
  return [...new Set(texts.flatMap(parseSecrets).flatMap((piece) => ("secret" in piece ? piece.secret : [])))];
}

export const templateHandlers: Handlers<typeof templateRoutes> = {
  async list() {
    const data = (await templates()).map(({ name, workflow: { description, definition }, actions }) => ({
      name,
      description,
      actions: actions.map(nameOf),
      secrets: secretsIn(stringsIn(actions)),
      definition,
    }));
    return { data, next_cursor: null };
  },

  async install(checked) {
    const { context, caller, params } = checked;
    const template = (await templates()).find(({ name }) => name === params.name);
    if (!template)
      throw new Refusal("not_found", `There is no template "${quote(params.name, 100)}". GET /templates lists them.`);

    const actions = new Map<string, DefinitionDocument>();
    for (const action of template.actions) actions.set(nameOf(action), await installAction(checked, action));
    const definition = mapStrings(template.workflow.definition, (text) => actions.get(text)?.name ?? text) ?? null;
    const { _id, name } = await installBeside(checked, "workflow", template.name, (free) =>
      published(context, caller.org, draftOf(free, { ...template.workflow, definition })),
    );

    const { vault } = await context.catalog.connections(caller.org);
    const used = [...actions.values()];
    const missing_secrets = secretsIn(used.map(({ body }) => body)).filter((key) => !vault.has(key));
    return { id: _id, name, actions: used.map((action) => action.name), missing_secrets };
  },
};

async function installAction(asking: Asking, action: JsonObject): Promise<DefinitionDocument> {
  const { context, caller } = asking;
  // A web_search card always uses the organisation's own. Any other of the same name may do anything, and lack the gate.
  const own =
    action.kind === "web_search" &&
    (await context.store.definitions.find({ org: caller.org, kind: "action" }, nameOf(action)));
  if (own) return own;
  return installBeside(asking, "action", nameOf(action), async (action_name) => {
    const { actions } = await context.catalog.surroundings(caller.org, [action_name]);
    if (actions.get(action_name)?.kind === "code" && action.kind !== "web_search") return "name taken";
    return actionContent(asking, check(actionSchema, { ...action, action_name }, ""));
  });
}

/** Takes the first of NAME, NAME_2, NAME_3… that is free, or that already holds the same. It never replaces anything. */
async function installBeside(
  { context: { store, catalog }, caller: { org } }: Asking,
  kind: DefinitionKind,
  name: string,
  contentNamed: (name: string) => Promise<Content | "name taken">,
): Promise<DefinitionDocument> {
  for (let n = 1; ; n++) {
    const content = await contentNamed(n === 1 ? name : `${name}_${n}`);
    if (content === "name taken") continue;
    const created = await store.definitions.create({ org, kind }, content);
    const stored = created === "name taken" ? await store.definitions.find({ org, kind }, content.name) : created;
    if (!stored || !sameJson(stored.body, content.body)) continue;
    if (!sameJson(stored.published?.body ?? "", content.published?.body ?? "")) continue;
    // Also if another install has only just made it, and is still to say so.
    await catalog.changed(org);
    return stored;
  }
}
