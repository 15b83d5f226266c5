import { describeProblems, type Problem, Refusal, refuseIfAny } from "../errors.ts";
import { keyedRunId } from "../ids.ts";
import { parseStored } from "../json.ts";
import { LIMITS } from "../limits.ts";
import type { RunStart } from "../run/state.ts";
import type { Action, WorkflowAction } from "../workflow/action.ts";
import { recipientInputsOf } from "../workflow/authorship.ts";
import { compile } from "../workflow/compile.ts";
import { concurrencySchema, type Definition, definitionSchema } from "../workflow/definition.ts";
import { check } from "../workflow/fields.ts";
import { inputSchemaOf, takesAnyInput } from "../workflow/input.ts";
import type { Plan } from "../workflow/plan.ts";
import { modelsIn } from "../workflow/pricing.ts";
import type { Provider } from "../workflow/provider.ts";
import type { Skill } from "../workflow/skill.ts";
import type { ReactProperties } from "../workflow/steps.ts";
import type { Surroundings } from "../workflow/surroundings.ts";
import type { Runtime } from "./runtime.ts";

const NOTHING: Surroundings = { actions: new Map(), providers: new Map(), defaultModel: "", canEmail: false };
/** For accepting a child run. Its work has no deadline. */
const START_TIMEOUT_MS = 30_000;

/** A stored plan, which a run keeps whatever is edited or deleted after it starts. */
export interface Pinned {
  planId: string;
  plan: Plan;
  workflow?: RunStart["workflow"];
}

/** The definition in a workflow's stored body. */
export function definitionIn(body: string): Definition {
  const { definition, concurrency } = parseStored<{ definition: unknown; concurrency?: unknown }>(body);
  return {
    ...check(definitionSchema, definition, "definition"),
    concurrency: check(concurrencySchema.optional(), concurrency, "concurrency"),
  };
}

/** Definitions that are about to be saved, by name. They count in place of the stored ones. */
export interface Pending {
  actions: ReadonlyMap<string, Action>;
  providers: ReadonlyMap<string, Provider>;
  skills: ReadonlyMap<string, Skill>;
  workflows: ReadonlyMap<string, Definition>;
}

/** The plan of a definition with the organisation's actions and workflows as they are now. Refuses one that cannot run. */
export async function planFor(
  runtime: Runtime,
  org: string,
  definition: Definition,
  { pending, name }: { pending?: Pending; name?: string } = {},
): Promise<Plan> {
  const { plan, problems } = await new Planner(runtime, org, pending).plan(definition, name ? [name] : []);
  refuseIfAny(problems);
  return plan;
}

/** Like `planFor`, but gives the problems in place of refusing, and stores nothing. */
export function trialPlan(
  runtime: Runtime,
  org: string,
  definition: Definition,
  name?: string,
): Promise<{ plan: Plan; problems: Problem[] }> {
  const nothingPending: Pending = { actions: new Map(), providers: new Map(), skills: new Map(), workflows: new Map() };
  return new Planner(runtime, org, nothingPending).plan(definition, name ? [name] : []);
}

/** A workflow as something to call, and how many levels of runs that call can lead to. */
type Child = { action: WorkflowAction; depth: number } | string;

/** Compiles a definition along with the workflows that it calls, each of them once. */
class Planner {
  readonly #runtime: Runtime;
  readonly #org: string;
  readonly #pending: Pending | undefined;
  readonly #children = new Map<string, Child>();

  constructor(runtime: Runtime, org: string, pending: Pending | undefined) {
    this.#runtime = runtime;
    this.#org = org;
    this.#pending = pending;
  }

  /** `callers` are the workflows on the way here. */
  async plan(definition: Definition, callers: string[]): Promise<{ plan: Plan; problems: Problem[]; depth: number }> {
    // Compiling against nothing tells what it needs.
    const { wanted } = compile(definition, NOTHING);
    const stored = await this.#runtime.catalog.surroundings(this.#org, [...wanted.action], [...wanted.skill]);
    const workflows = new Map<string, WorkflowAction | string>();
    let depth = 0;
    for (const name of wanted.workflow) {
      const child = this.#children.get(name) ?? (await this.#child(name, callers));
      this.#children.set(name, child);
      workflows.set(name, typeof child === "string" ? child : child.action);
      if (typeof child !== "string") depth = Math.max(depth, child.depth);
    }
    const actions = new Map([...stored.actions, ...(this.#pending?.actions ?? [])]);
    const providers = new Map([...stored.providers, ...(this.#pending?.providers ?? [])]);
    const skills = new Map([...(stored.skills ?? []), ...(this.#pending?.skills ?? [])]);
    return { ...compile(definition, { ...stored, actions, providers, skills, workflows }), depth };
  }

  async #child(idOrName: string, callers: string[]): Promise<Child> {
    const { definitions, plans } = this.#runtime.store;
    const stored = await definitions.find({ org: this.#org, kind: "workflow" }, idOrName);
    const name = stored?.name ?? idOrName;
    const tooDeep = `"${name}" would nest runs more than ${LIMITS.childDepth} levels deep`;
    if (callers.includes(name))
      return `workflows would call each other without end (${[...callers, name].join(" → ")})`;
    if (callers.length > LIMITS.childDepth) return tooDeep;
    const published = stored?.published;
    const definition = this.#pending?.workflows.get(name) ?? (published && definitionIn(published.body));
    if (!definition)
      return stored
        ? `the workflow "${name}" is not published`
        : `there is no workflow "${name}": create it with POST /workflows`;

    const { plan, problems, depth } = await this.plan(definition, [...callers, name]);
    if (problems.length > 0) return `the workflow "${name}" cannot run: ${describeProblems(problems.slice(0, 1))}`;
    if (depth >= LIMITS.childDepth) return tooDeep;
    const action: WorkflowAction = {
      kind: "workflow",
      action_name:
        name
          .replace(/[^\w-]/g, "_")
          .replace(/^_+/, "")
          .slice(0, 64) || "workflow",
      description: published && parseStored<{ description?: string }>(published.body).description,
      parameters: inputSchemaOf(plan),
      takesAnyInput: takesAnyInput(plan),
      recipientInputs: recipientInputsOf(plan),
      models: modelsIn(plan),
      on_unknown: "ask",
      timeout_ms: START_TIMEOUT_MS,
      workflow: { id: stored?._id ?? "", version: published?.version ?? null },
      // A plan that is only being checked is not stored.
      planId: this.#pending ? "" : await plans.pin(this.#org, plan),
    };
    return { action, depth: depth + 1 };
  }
}

export async function pin({ store }: Runtime, org: string, plan: Plan): Promise<Pinned> {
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
    const pinned = await pin(
      runtime,
      org,
      await planFor(runtime, org, definitionIn(chosen.body), { name: stored.name }),
    );
    return { ...pinned, workflow: { id: stored._id, version: chosen.version } };
  });
}

/** A repeat must find its run even if the workflow can no longer start one, or its sender would think that none ran. */
export async function pinOfRepeat(
  { store }: Runtime,
  org: string,
  key: string[] | undefined,
  refusal: unknown,
): Promise<Pinned> {
  const first = key && refusal instanceof Refusal && (await store.runs.get(keyedRunId(org, key)));
  if (!first) throw refusal;
  return { planId: first.plan, plan: await store.plans.get(first.plan), workflow: first.workflow };
}

/** The objective comes in as the run's input, so that it is never expanded and like agents share a plan. */
export async function pinAgent(
  runtime: Runtime,
  org: string,
  config: Omit<ReactProperties, "mode" | "objective">,
): Promise<Pinned> {
  const properties: ReactProperties = { ...config, mode: "react", objective: "{{input.objective}}" };
  const { plan, problems } = await new Planner(runtime, org, undefined).plan(
    { actions: [{ type: "loop", properties }] },
    [],
  );
  refuseIfAny(
    problems.map(({ field, message }) => ({ field: field.replace("definition.actions.0.properties.", ""), message })),
  );
  return pin(runtime, org, plan);
}
