import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { runSummary } from "../run/views/schemas.ts";
import { json } from "../workflow/fields.ts";

/** A number in a query string. */
export function quantity(min: number, max: number): z.ZodType<number, unknown> {
  const message = `must be a number from ${min} to ${max}`;
  return z.coerce.number(message).min(min, message).max(max, message);
}

export const flag = z.stringbool("must be true or false").default(false);

export const paging = {
  limit: quantity(1, LIMITS.pageRows).transform(Math.floor).default(100),
  cursor: z.string().optional().describe("The next_cursor of the page before."),
};

export function pageOf<Row extends z.ZodType>(
  row: Row,
): z.ZodObject<{ data: z.ZodArray<Row>; next_cursor: z.ZodNullable<z.ZodString> }> {
  return z.object({ data: z.array(row), next_cursor: z.string().nullable() });
}

export const tag = z.string().min(1).max(LIMITS.tagCharacters).optional();
export const words = z.string().max(LIMITS.commentCharacters).optional();
export const accepted = runSummary.pick({ run_id: true, agent_run_id: true, status: true });

export const idempotency = { "Idempotency-Key": "Repeating a request with the same key and body gives the same run." };

export const errorView = z.object({
  error: z.object({ code: z.string(), message: z.string(), details: json.optional() }),
});
