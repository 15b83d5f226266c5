import { z } from "zod";
import { pageOf, paging, quantity } from "./common.ts";
import type { Route } from "./route.ts";

export const stored = z.object({
  id: z.string(),
  revision: z.int().describe("Goes up with every save, and with a workflow's every publish."),
  created_at: z.iso.datetime(),
  updated_at: z.iso.datetime(),
});

export const ifUnchanged = z.strictObject({
  revision: quantity(0, Number.MAX_SAFE_INTEGER)
    .optional()
    .describe("The revision that was read, or 0 if there was none. If it has changed since, the reply is 409."),
});

const deleted = z.object({ id: z.string(), deleted: z.literal(true) });

/** The five routes that every kind of definition has. `:id` also takes a name. */
export function resource<
  const Path extends string,
  Create extends z.ZodType,
  Update extends z.ZodType,
  View extends z.ZodType,
>(path: Path, noun: string, { create, update, view }: { create: Create; update: Update; view: View }) {
  const one = `${path}/:id` as const;
  return {
    create: {
      method: "post",
      path,
      summary: `Create a ${noun}`,
      scope: "admin",
      body: create,
      statuses: [201],
      response: view,
    },
    list: {
      method: "get",
      path,
      summary: `List each ${noun}`,
      scope: "read",
      query: z.strictObject(paging),
      response: pageOf(view),
    },
    get: { method: "get", path: one, summary: `Read a ${noun}`, scope: "read", response: view },
    put: {
      method: "put",
      path: one,
      summary: `Create or replace a ${noun}`,
      scope: "admin",
      query: ifUnchanged,
      body: update,
      statuses: [200, 201],
      response: view,
    },
    remove: { method: "delete", path: one, summary: `Delete a ${noun}`, scope: "admin", response: deleted },
  } as const satisfies Record<string, Route>;
}
