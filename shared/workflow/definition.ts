import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { conditionSchema } from "./condition.ts";
import { edgeList, nodeList } from "./graph.ts";
import { isInput, referencesIn } from "./references.ts";
import { stepList } from "./steps.ts";

/** A workflow in either format. */
export const definitionSchema = z
  .strictObject({
    actions: stepList.optional(),
    nodes: nodeList.optional(),
    edges: edgeList.optional(),
    condition: conditionSchema.optional().describe("Unless it holds, the run ends at once as condition_not_met."),
  })
  .refine(
    ({ actions, nodes, edges }) => (actions ? !nodes && !edges : nodes && edges),
    "must be either {actions: [...]} or {nodes: [...], edges: [...]}",
  );

export const concurrencySchema = z
  .strictObject({
    key: z
      .string()
      .min(1)
      .max(1_000)
      .refine((key) => referencesIn(key).every(isInput), "may refer only to the input, as {{input.customer}} does"),
    limit: z.int().min(1).max(LIMITS.runsPerKey).default(1),
  })
  .describe("Runs of this workflow with the same key go in order, so many at a time.");

/** `concurrency` is written beside the definition. */
export type Definition = z.output<typeof definitionSchema> & { concurrency?: z.output<typeof concurrencySchema> };
