import { expect } from "vitest";
import type { Api } from "./api.ts";
import type { Wire } from "./valid-history.ts";
import { eventually } from "./waiting.ts";

export async function resultsOf({ send }: Api, batchId: string, query = ""): Promise<Wire[]> {
  const { status, text } = await send("GET", `/batches/${batchId}/results${query}`);
  expect(status, text).toBe(200);
  return text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

/** The batch, once it has these fields. */
export function batchWhen({ ok }: Api, batchId: string, fields: object): Promise<Wire> {
  return eventually(async () => {
    const batch = await ok("GET", `/batches/${batchId}`);
    expect(batch).toMatchObject(fields);
    return batch;
  });
}
