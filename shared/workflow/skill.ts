import { z } from "zod";
import { actionName, type SkillAction } from "./action.ts";
import { someText } from "./fields.ts";

export const skillSchema = z.strictObject({
  name: actionName,
  description: someText.describe("What the model sees until it asks for more: say when the skill applies."),
  instructions: someText.describe("Given to the model as they are written, with nothing expanded."),
});

export type Skill = z.output<typeof skillSchema>;

/** The instructions are in the plan, so this only bounds the wait for a worker's turn. */
const LOAD_TIMEOUT_MS = 30_000;

export function skillAction({ name, description, instructions }: Skill): SkillAction {
  return {
    kind: "skill",
    action_name: name,
    description,
    instructions,
    on_unknown: "ask",
    timeout_ms: LOAD_TIMEOUT_MS,
  };
}
