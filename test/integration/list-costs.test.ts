import { afterAll, beforeAll, expect, test } from "vitest";
import { ORG } from "../support/app.ts";
import { type InspectedApp, startInspectedApp } from "../support/durability.ts";
import { costOf } from "../support/profile.ts";

let app: InspectedApp;
afterAll(() => app[Symbol.asyncDispose]());

// Half are "sound" and half have failed, and only the oldest is both.
beforeAll(async () => {
  app = await startInspectedApp({ worker: false });
  const documents = Array.from({ length: 1_000 }, (_, n) => {
    const id = n % 2 === 0 ? "sound" : "broken";
    const status = n % 2 === 0 && n > 0 ? "completed" : "failed";
    const owners = { workflow: { id }, tags: [id], batch: { id, row: n }, webhook: { id } };
    return { _id: `${n}` as never, org: ORG, createdAt: n, status, ...owners };
  });
  for (const name of ["runs", "deliveries"]) await app.db.collection(name).insertMany(documents);
});

test.for(["workflowId", "tag", "batchId", "webhookId"])("a list by %s and status reads only its rows", async (by) => {
  const { runs, deliveries } = app.runtime.store;
  const filter = { [by]: "sound", status: "failed" } as const;
  const list = () =>
    by === "webhookId"
      ? deliveries.list(ORG, filter, undefined, 20)
      : runs.list({ org: ORG, ...filter }, undefined, 20);
  expect(await list()).toMatchObject([{ _id: "0" }]);
  expect(await costOf(app, list)).toBeLessThan(3);
});
