import type { Problem } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import { stepsWithModelsRecipients } from "./authorship.ts";
import { Builder } from "./builder.ts";
import { compileGraph } from "./compile-graph.ts";
import { compileSteps } from "./compile-steps.ts";
import type { Definition } from "./definition.ts";
import { serversOf } from "./mcp/equipped.ts";
import { danglingReferences } from "./needs.ts";
import { allSteps, type Flow, type Plan } from "./plan.ts";
import { SCOPE_ROOTS } from "./references.ts";
import type { Surroundings } from "./surroundings.ts";

/** Each lists all the names that it could have meant, so all of them together could outgrow the memory. */
const MAX_DANGLING = 500;

/** The plan is only good if there are no problems. `wanted` names what the definition looked for in its surroundings. */
export function compile(
  definition: Definition,
  surroundings: Surroundings,
): { plan: Plan; problems: Problem[]; wanted: Builder["wanted"] } {
  const { actions, nodes = [], edges = [], condition, concurrency } = definition;
  const builder = new Builder(surroundings);
  const flow = actions ? compileSteps(builder, actions, "definition.actions") : compileGraph(builder, nodes, edges);
  const plan: Plan = { ...(condition ? behindCondition(builder, condition, flow) : flow), concurrency };

  const written = allSteps(plan).filter((step) => step.type !== "end" && !(step.type === "branch" && step.isImplied));
  if (written.length > LIMITS.steps)
    builder.report("definition", `has more than ${LIMITS.steps} steps: split it into workflows`);
  else checkPlan(builder, plan);
  if (serversOf(plan).length > 0) plan.isOpen = true;
  return { plan, problems: builder.problems, wanted: builder.wanted };
}

function checkPlan(builder: Builder, plan: Plan): void {
  for (const { step, tool, field, message } of danglingReferences(plan, SCOPE_ROOTS).slice(0, MAX_DANGLING))
    builder.report(`${builder.places.get(tool ?? step.id)}${field}`.replace(/\.$/, ""), message);
  for (const step of stepsWithModelsRecipients(plan)) {
    builder.report(
      `${builder.places.get(step.id)}notify`,
      "may refer to @input or to an earlier plain step, never to what a model says: for a workflow as a tool, bind the input that names its reviewers",
    );
  }
  if (depthOf(plan) > LIMITS.loopDepth)
    builder.report("definition", `nests more than ${LIMITS.loopDepth} loops: split it into workflows`);
  if (widthOf(plan) > LIMITS.itemsAtOnce) {
    builder.report(
      "definition",
      `its nested loops could work on more than ${LIMITS.itemsAtOnce} items at once: lower a max_concurrency`,
    );
  }
}

function behindCondition(builder: Builder, condition: NonNullable<Definition["condition"]>, { steps }: Flow): Flow {
  // The dots keep these ids apart from any card's.
  const id = builder.locate({ id: ".condition", place: "definition." });
  return {
    steps: [
      // Doing nothing is safe, and a webhook of another kind often lacks the very fields that the condition reads.
      { type: "branch", id, condition, next: steps[0]?.id, otherwise: ".not-met", ifUnknown: false, isImplied: true },
      ...steps,
      { type: "end", id: ".not-met", status: "condition_not_met" },
    ],
  };
}

function depthOf({ steps }: Flow): number {
  return Math.max(0, ...steps.map((step) => (step.type === "foreach" ? 1 + depthOf(step.body) : 0)));
}

function widthOf({ steps }: Flow): number {
  return Math.max(1, ...steps.map((step) => (step.type === "foreach" ? step.concurrency * widthOf(step.body) : 1)));
}
