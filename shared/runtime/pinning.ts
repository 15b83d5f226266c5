import { Refusal, refuseIfAny } from "../errors.ts";
import { parseStored } from "../json.ts";
import type { RunStart } from "../run/state.ts";
import type { Action } from "../workflow/action.ts";
import { actionsUsedBy, compile } from "../workflow/compile.ts";
import { check } from "../workflow/fields.ts";
import type { Plan } from "../workflow/plan.ts";
import type { Provider } from "../workflow/provider.ts";
import { type Definition, definitionSchema, type ReactProperties } from "../workflow/steps.ts";
import type { Runtime } from "./runtime.ts";

/** A stored plan, which a run keeps whatever is edited or deleted after it starts. */
export interface Pinned {
  planId: string;
  plan: Plan;
  workflow?: RunStart["workflow"];
}

/** The definition in a workflow's stored body. */
export function definitionIn(body: string): Definition {
  return check(definitionSchema, parseStored<{ definition: unknown }>(body).definition, "definition");
}

/** Definitions that are about to be saved, by name. They count in place of the stored ones. */
export interface Pending {
  actions: ReadonlyMap<string, Action>;
  providers: ReadonlyMap<string, Provider>;
  workflows: ReadonlyMap<string, Definition>;
}

/** The plan of a definition with the organisation's actions as they are now. Refuses one that cannot run. */
export async function planFor(
  { catalog }: Runtime,
  org: string,
  definition: Definition,
  { pending, placeOf }: { pending?: Pending; placeOf?: () => string } = {},
): Promise<Plan> {
  const stored = await catalog.surroundings(org, actionsUsedBy(definition));
  const actions = new Map([...stored.actions, ...(pending?.actions ?? [])]);
  const providers = new Map([...stored.providers, ...(pending?.providers ?? [])]);
  const { plan, problems } = compile(definition, { ...stored, actions, providers }, placeOf);
  refuseIfAny(problems);
  return plan;
}

async function pin({ store }: Runtime, org: string, plan: Plan): Promise<Pinned> {
  const planId = await store.plans.pin(org, plan);
  return { planId, plan: await store.plans.get(planId) };
}

export function pinWorkflow(runtime: Runtime, org: string, idOrName: string, draft: boolean): Promise<Pinned> {
  return runtime.catalog.cached(org, `${draft ? "draft" : "published"} ${idOrName}`, async () => {
    const stored = await runtime.store.definitions.get({ org, kind: "workflow" }, idOrName);
    const chosen = draft ? { version: null, body: stored.body } : stored.published;
    if (!chosen) {
      throw new Refusal(
        "conflict",
        `The workflow is not published: POST /workflows/${stored._id}/publish, or add ?draft=true.`,
      );
    }
    const pinned = await pin(runtime, org, await planFor(runtime, org, definitionIn(chosen.body)));
    return { ...pinned, workflow: { id: stored._id, version: chosen.version } };
  });
}

/** The objective comes in as the run's input, so that it is never expanded and like agents share a plan. */
export async function pinAgent(
  runtime: Runtime,
  org: string,
  config: Omit<ReactProperties, "mode" | "objective">,
): Promise<Pinned> {
  const properties: ReactProperties = { ...config, mode: "react", objective: "{{input.objective}}" };
  return pin(
    runtime,
    org,
    await planFor(runtime, org, { actions: [{ type: "loop", properties }] }, { placeOf: () => "" }),
  );
}
