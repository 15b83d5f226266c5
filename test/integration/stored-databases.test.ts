// Every release must open the databases in test/stored and finish their runs. If one fails here, mend the release.
import { randomUUID } from "node:crypto";
import mongoose from "mongoose";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, describe, expect, inject, test, vi } from "vitest";
import { retireRuns, tendTombstones } from "../../services/worker/rounds/janitor.ts";
import { FORMAT } from "../../shared/run/entries.ts";
import { readDay, restore, storedFormats } from "../stored/archive.ts";
import { LEDGER_END, MODEL_KEY, PAWL_SECRET, PAY_KEY, pointAtWorld, replies, SKILL, shop } from "../stored/shop.ts";
import { type Api, apiClient } from "../support/api.ts";
import { startTestApp, type TestApp } from "../support/app.ts";
import { batchWhen, resultsOf } from "../support/batches.ts";
import { databaseOn } from "../support/databases.ts";
import { callsTo, childrenOf, execute, promptsOf, toldTo } from "../support/family.ts";
import { mailbox, visit } from "../support/mail.ts";
import { expectRefusal } from "../support/scenes.ts";
import { SENDERS } from "../support/senders.ts";
import { type Slack, startSlack } from "../support/slack.ts";
import { soon } from "../support/waiting.ts";

const DAY_MS = 86_400_000;

test("the present format has a stored database, which test/stored/write.ts makes", () => {
  expect(storedFormats()).toContain(FORMAT);
});

/** Pawl on a stored database, with no worker yet. Redis's keys go by the database's name, so it has none for this one. */
async function open(format: number, env = {}) {
  const MONGODB_URI = databaseOn(inject("mongoUrl"), `test_${randomUUID().slice(0, 8)}`);
  await restore(MONGODB_URI, format);
  const settings = { ...mailbox().env, ...env, MONGODB_URI, PAWL_SECRET, PAWL_PUBLIC_URL: "https://pawl.example" };
  const app = await startTestApp({ env: settings, keyless: false, worker: false, replies, tool: shop });
  const api = apiClient(app.url, { authorization: `Bearer ${readDay(format).keys.live}` });
  await pointAtWorld(api, app.world.url);
  return { app, api };
}

test("runs in a newer format are refused with the repair, and neither stepped nor deleted for their age", async () => {
  const { runs, link } = readDay(FORMAT);
  const opened = await open(FORMAT);
  await using app = opened.app;
  await using client = new mongoose.mongo.MongoClient(app.env.MONGODB_URI);
  const collections = ["runs", "traces"].map((name) => client.db().collection(name));
  await opened.api.ok("DELETE", "/triggers/daily");
  await app.runtime.store.tombstones.set(runs.triggered, 0);
  for (const collection of collections) await collection.updateMany({}, { $set: { format: FORMAT + 1 } });
  // A batch is still counted, which like a list reads only the projections.
  const projection = { uncounted: 0 };
  const contents = () => Promise.all(collections.map((each) => each.find({}, { projection }).toArray()));
  const before = await contents();

  expectRefusal(await opened.api.send("GET", `/runs/${runs.refund}/status`), 503, "upgrade");
  expectRefusal(await opened.api.send("DELETE", `/runs/${runs.finished}`), 503, "upgrade");
  const page = await visit(app.url + new URL(link).pathname, { decision: "approve" });
  expect(page.status).toBe(503);
  await retireRuns(app.runtime, Number.MAX_SAFE_INTEGER);
  await tendTombstones(app.runtime, Number.MAX_SAFE_INTEGER);
  await app.addWorker();
  await soon(() => app.logs.some((line) => line.includes(runs.queued) && line.includes("upgrade")));
  await app.stopWorkers();

  expect(await contents()).toEqual(before);
  expect(callsTo(app, "orders")).toEqual([]);
});

describe.each(storedFormats())("the database of format %i", (format) => {
  const day = readDay(format);
  const { runs } = day;
  let app: TestApp;
  let api: Api;
  let slack: Slack;

  beforeAll(async () => {
    // It is always the day after, so no approval or link has expired, and the daily schedule has had one tick.
    vi.useFakeTimers({ toFake: ["Date"], now: Date.parse(day.date) + DAY_MS, shouldAdvanceTime: true });
    slack = await startSlack();
    ({ app, api } = await open(format, slack.env));
  });

  afterAll(async () => {
    try {
      await app?.[Symbol.asyncDispose]();
      await slack?.[Symbol.asyncDispose]();
    } finally {
      vi.useRealTimers();
    }
  });

  test("reads back as on its day, with at most more fields", async () => {
    for (const [path, reply] of Object.entries(day.replies))
      expect(await api.ok("GET", path), path).toMatchObject(reply);
    const events = [];
    for await (const event of api.events(runs.finished)) events.push(event);
    expect(events).toMatchObject(day.events);
  });

  test("still refuses a revoked key", async () => {
    const reply = await app.send("GET", "/runs", undefined, { authorization: `Bearer ${day.keys.revoked}` });
    expect(reply.status).toBe(401);
  });

  describe("once a worker is up", () => {
    beforeAll(async () => void (await app.addWorker()));

    test("the email's link decides the paused refund, which is paid once with the secret", async () => {
      const link = app.url + new URL(day.link).pathname;
      expect(await visit(link)).toMatchObject({ status: 200, text: expect.stringContaining("A-17") });
      expect(callsTo(app, "refunds")).toEqual([]);
      expect(await visit(link, { decision: "approve" })).toMatchObject({ status: 200 });

      const { final_answer, reasoning_trace } = await api.until(runs.refund, "completed", "failed");
      expect(final_answer).toBe("Refunded.");
      expect(reasoning_trace[1].decisions).toMatchObject([{ decided_by: "finance@example.com", channel: "email" }]);
      expect(callsTo(app, "refunds")).toMatchObject([
        { headers: { authorization: `Bearer ${PAY_KEY}` }, body: { order: "A-17", usd: 140 } },
      ]);
      expect(app.world.modelRequests.at(-1).headers.authorization).toBe(`Bearer ${MODEL_KEY}`);
      expect(promptsOf(app, "refunder"), "what was recorded is not asked again").toHaveLength(2);
      expect(callsTo(app, "ledger")).toEqual([]);
      expect(toldTo(app, "refunder").at(-1), "the model reads on in the large result").toContain(LEDGER_END);
    });

    test("the Slack card decides the child's question, which wakes its parent, and is rewritten", async () => {
      slack.cards.push(day.card);
      expect(await slack.click(day.card, "Hull", "U1", { url: app.url })).toMatchObject({ status: 200 });
      const parent = await api.until(runs.parent, "completed", "failed");
      expect(parent.final_answer).toBe("On its way.");
      expect(await api.status(childrenOf(parent)[0])).toMatchObject({ final_answer: "Packed." });
      expect(toldTo(app, "packer")).toEqual([expect.stringContaining("Hull")]);
      expect((await slack.rewritten(day.card)).text).toContain("Approved by U1");
    });

    test("the queued run starts, and its Idempotency-Key still finds it", async () => {
      const again = await api.ok("POST", "/workflows/audit/execute", { order: "D-4" }, { "idempotency-key": "D-4" });
      expect(again.run_id).toBe(runs.queued);
      await api.until(runs.queued, "completed");
    });

    test("the batch completes when its paused row is decided, and then the row in line behind it", async () => {
      const lookups = () => callsTo(app, "orders").filter(({ url }) => url.startsWith("/orders/C-"));
      expect(lookups()).toEqual([]);
      await api.ok("POST", `/agents/${day.batch.paused}/resume`, { approved: true });
      await batchWhen(api, day.batch.id, { status: "completed", counts: { completed: 3 } });
      expect((await resultsOf(api, day.batch.id)).map(({ input }) => input.order)).toEqual(["C-1", "C-2", "C-2"]);
      expect(lookups()).toMatchObject([{ url: "/orders/C-2" }, { url: "/orders/C-2" }]);
    });

    test("the conversation goes on from all that was said, the skill included", async () => {
      const path = `/workflows/support/execute?wait=60&previous_run_id=${runs.finished}`;
      expect(await api.ok("POST", path, { message: "When?" })).toMatchObject({ final_answer: "On Monday." });
      const said = promptsOf(app, "support")[0].messages.map(({ content }) => content);
      expect(said).toEqual(expect.arrayContaining(["support Where is order A-17?", SKILL, "It has shipped."]));
    });

    test("the trigger takes its secret, and knows the event that it has had", async () => {
      const { path, secret, body } = day.hook;
      const deliver = async (id: string) =>
        (await app.ok("POST", path, body, SENDERS.standard(secret, body, { id }))).run_id;
      expect(await deliver(day.hook.id)).toBe(runs.triggered);
      const fresh = await deliver("another");
      expect(fresh).not.toBe(runs.triggered);
      await api.until(fresh, "completed");
    });

    test("the schedule fires the tick that it has missed", async () => {
      const { run_id } = await soon(async () => (await api.ok("GET", "/triggers/daily")).last_tick);
      await api.until(run_id, "completed");
      expect(callsTo(app, "orders").filter(({ url }) => url === "/orders/daily")).toHaveLength(1);
    });

    test("the webhook gets the event that it was owed, as it was and under its secret", async () => {
      const { secret, owed } = day.webhook;
      const { text, headers } = await soon(() =>
        callsTo(app, "events").find((event) => event.headers["webhook-id"] === owed.id),
      );
      expect(new Webhook(secret).verify(text, headers as Record<string, string>)).toMatchObject(JSON.parse(owed.text));
    });

    test("a workflow's first version can be published again, and runs", async () => {
      await api.ok("POST", "/workflows/stock/publish", { version: 1 });
      expect(await execute(api, "stock")).toMatchObject({ status: "completed", workflow_version: 3 });
      expect(callsTo(app, "orders").at(-1).url).toBe("/orders/the-first-version");
    });
  });
});
