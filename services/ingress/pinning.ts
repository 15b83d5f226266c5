import { Refusal, refuseIfAny } from "../../shared/errors.ts";
import { parseStored } from "../../shared/json.ts";
import type { RunStart } from "../../shared/run/state.ts";
import type { Runtime } from "../../shared/runtime/runtime.ts";
import { actionsUsedBy, compile } from "../../shared/workflow/compile.ts";
import { check } from "../../shared/workflow/fields.ts";
import type { Plan } from "../../shared/workflow/plan.ts";
import { type Definition, definitionSchema, type ReactProperties } from "../../shared/workflow/steps.ts";
import { findOrRefuse } from "./shelves.ts";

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

/** The plan of a definition with the organisation's actions as they are now. Refuses one that cannot run. */
export async function planFor(
  { catalog }: Runtime,
  org: string,
  definition: Definition,
  placeOf?: () => string,
): Promise<Plan> {
  const { plan, problems } = compile(definition, await catalog.surroundings(org, actionsUsedBy(definition)), placeOf);
  refuseIfAny(problems);
  return plan;
}

async function pin({ store }: Runtime, org: string, plan: Plan): Promise<Pinned> {
  const planId = await store.plans.pin(org, plan);
  return { planId, plan: await store.plans.get(planId) };
}

export function pinWorkflow(runtime: Runtime, org: string, idOrName: string, draft: boolean): Promise<Pinned> {
  return runtime.catalog.cached(org, `${draft ? "draft" : "published"} ${idOrName}`, async () => {
    const stored = await findOrRefuse(runtime, { org, kind: "workflow" }, idOrName);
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
  return pin(runtime, org, await planFor(runtime, org, { actions: [{ type: "loop", properties }] }, () => ""));
}
