import { z } from "zod";
import { conditionSchema } from "./condition.ts";
import { edgeList, nodeList } from "./graph.ts";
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

export type Definition = z.output<typeof definitionSchema>;
