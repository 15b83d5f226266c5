import { skillSchema } from "../workflow/skill.ts";
import { resource, stored } from "./resource.ts";

export const skillRoutes = resource("/skills", "skill", {
  create: skillSchema,
  update: skillSchema.partial({ name: true }),
  view: stored.extend(skillSchema.shape),
});
