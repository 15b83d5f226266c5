import { Webhook } from "standardwebhooks";
import { describe, expect, test, vi } from "vitest";
import { tendBatches } from "../../services/worker/rounds/batch-tender.ts";
import { retireBatches } from "../../services/worker/rounds/janitor.ts";
import { BLOCK_ROWS } from "../../shared/batch/tally.ts";
import { createClient } from "../../shared/client/client.ts";
import { apiClient } from "../support/api.ts";
import { ORG, startTestApp } from "../support/app.ts";
import { batchWhen, resultsOf } from "../support/batches.ts";
import { answers, asks } from "../support/replies.ts";
import { expectRefusal, pagesOf, sharedApp } from "../support/scenes.ts";
import { fails } from "../support/world.ts";

const rowsOf = (...words: string[]) => words.map((word) => ({ word }));
const numbered = (count: number) => Array.from({ length: count }, (_, row) => ({ word: `${row}` }));
const ECHO = { objective: "{{input.word}}" };
const keyed = (key: string) => ({ "idempotency-key": key });

describe.concurrent("with a worker", () => {
  const failedOnce = new Set<string>();
  const app = sharedApp({
    replies(request, response) {
      const { messages } = request.body;
      const word = messages[1].content;
      if (word === "ask" && messages.length === 2) return asks("Go on?");
      if (!word.startsWith("flaky") || failedOnce.has(word)) return answers(word.toUpperCase());
      failedOnce.add(word);
      return fails(401)(request, response);
    },
  });

  /** A workflow, and the `batch.completed` events of its batches. */
  async function watched() {
    const id = await app.workflow(ECHO);
    const hook = { url: `${app.world.url}/${id}`, events: ["batch.completed"], workflow_id: id };
    const { secret } = await app.ok("POST", "/webhooks", hook);
    const calls = () => app.world.toolCalls.filter(({ url }) => url === `/${id}`);
    async function events(count: number) {
      await app.world.until(() => calls().length >= count);
      return calls().map(({ text, headers }) => ({
        id: headers["webhook-id"],
        ...new Webhook(secret).verify(text, headers),
      }));
    }
    return { id, events };
  }

  test("rows run at low priority, and their results come in input order", async () => {
    const long = "x".repeat(20_000);
    const inputs = rowsOf("a", "b", long, "d");
    const created = await app.send("POST", `/workflows/${await app.workflow(ECHO)}/batch`, { inputs });
    const { batch_id, run_ids } = created.body;
    expect(created.status).toBe(202);
    const done = { status: "completed", total: 4, counts: { running: 0, completed: 4 }, total_tokens: 480 };
    await batchWhen(app, batch_id, done);

    expect(await resultsOf(app, batch_id)).toMatchObject(
      inputs.map((input, row) => ({ row, run_id: run_ids[row], input, final_answer: input.word.toUpperCase() })),
    );
    const lines = createClient({ url: app.url, org: ORG }).batches.results({
      id: batch_id,
      query: { offset: 1, limit: 2 },
    });
    const rows = [];
    for await (const { row } of lines) rows.push(row);
    expect(rows).toEqual([1, 2]);
    expect(await app.runtime.store.runs.get(run_ids[0])).toMatchObject({ priority: "low" });
    const listed = (await pagesOf(app, `/runs?batch_id=${batch_id}&limit=3`)).flat();
    expect(listed.map(({ batch_row }) => batch_row).sort()).toEqual([0, 1, 2, 3]);
    expectRefusal(await app.send("POST", `/batches/${batch_id}/cancel`), 409, "already completed");
  });

  test("a retry runs only the failed rows, and the batch completes anew", async () => {
    const { id, events } = await watched();
    const { batch_id } = await app.ok("POST", `/workflows/${id}/batch`, { inputs: rowsOf("steady", "flaky 1") });
    const [first] = await events(1);
    expect(first).toMatchObject({ type: "batch.completed", data: { batch_id, counts: { completed: 1, failed: 1 } } });
    expect((await app.ok("GET", `/runs?batch_id=${batch_id}&status=failed`)).data).toMatchObject([{ batch_row: 1 }]);
    expect((await resultsOf(app, batch_id))[1]).toMatchObject({
      status: "failed",
      error: { code: expect.any(String) },
    });

    expect((await app.ok("POST", `/batches/${batch_id}/retry`)).counts.failed).toBe(0);
    const [, second] = await events(2);
    expect(second.data).toMatchObject({ status: "completed", counts: { completed: 2, failed: 0 } });
    expect(second.id).not.toBe(first.id);
    expect(app.world.modelRequests.filter(({ body }) => body.messages[1].content === "steady")).toHaveLength(1);
  });

  test("it does not complete while a row is paused, or rows that were announced are missing", async () => {
    const { id, events } = await watched();
    const { batch_id } = await app.ok("POST", `/workflows/${id}/batch`, { inputs: rowsOf("a"), expected_rows: 2 });
    await batchWhen(app, batch_id, { status: "running", counts: { completed: 1 } });
    await tendBatches(app.runtime);
    const { run_ids } = await app.ok("POST", `/batches/${batch_id}/inputs`, { inputs: rowsOf("ask") });
    await batchWhen(app, batch_id, { status: "running", counts: { paused: 1 } });
    await tendBatches(app.runtime);
    await app.ok("POST", `/agents/${run_ids[0]}/resume`, { approved: true });
    expect(await events(1)).toMatchObject([{ data: { total: 2, counts: { completed: 2 } } }]);
  });

  test("in an unattended batch, a row that would pause fails", async () => {
    const body = { inputs: rowsOf("ask"), unattended: true };
    const { batch_id } = await app.ok("POST", `/workflows/${await app.workflow(ECHO)}/batch`, body);
    await batchWhen(app, batch_id, { status: "completed", counts: { failed: 1, paused: 0 } });
  });
});

describe("with no worker", () => {
  const app = sharedApp({ worker: false });
  const create = async (body: object) => app.ok("POST", `/workflows/${await app.workflow(ECHO)}/batch`, body);
  const wordsIn = async (id: string) => (await resultsOf(app, id)).map(({ input }) => input?.word);
  const outage = () => Promise.reject(new Error("The process dies here"));

  /** What a worker does once the lease of a process that died has run out. */
  async function takeOver(id: string) {
    await app.runtime.store.batches.handOn(await app.runtime.store.batches.get(id));
    while (await tendBatches(app.runtime));
  }

  test("a bad row is named by its index, and no row of its request is accepted", async () => {
    const path = `/workflows/${await app.workflow(ECHO)}/batch`;
    expectRefusal(await app.send("POST", path, { inputs: [{ word: "a" }, {}] }), 400, "inputs.1.word: has no value");
    expectRefusal(await app.send("POST", path, { inputs: [{ word: "a" }, 7] }), 400, "inputs.1: must be a JSON object");
    expectRefusal(await app.send("POST", path, { inputs: [] }), 400, "inputs: must have a row");
    expect((await app.ok("GET", "/runs")).data).toEqual([]);
    expect((await app.ok("GET", "/batches")).data).toEqual([]);

    const { batch_id } = await app.ok("POST", path, { inputs: rowsOf("a") });
    const more = { offset: 0, inputs: [...rowsOf("a", "b"), {}] };
    expectRefusal(await app.send("POST", `/batches/${batch_id}/inputs`, more), 400, "inputs.2.word");
    expect(await wordsIn(batch_id)).toEqual(["a"]);
  });

  test("a key gives the same batch for the same request, and a conflict for another", async () => {
    const path = `/workflows/${await app.workflow(ECHO)}/batch`;
    const send = (body: object) => app.send("POST", path, body, keyed("k"));
    const [first, twin] = await Promise.all([1, 2].map(() => send({ inputs: rowsOf("a", "b") })));
    expect(twin.body).toEqual(first.body);
    for (const inputs of [rowsOf("a"), rowsOf("a", "c"), rowsOf("a", "b", "c")])
      expectRefusal(await send({ inputs }), 409, "Idempotency-Key");
    expectRefusal(await send({ inputs: rowsOf("a", "b"), unattended: true }), 409, "Idempotency-Key");
    expect(await wordsIn(first.body.batch_id)).toEqual(["a", "b"]);
  });

  test("rows at an offset or under a key are added once, however the requests overlap", async () => {
    const { batch_id } = await create({ inputs: rowsOf("a") });
    const add = (body: object, headers = {}) => app.send("POST", `/batches/${batch_id}/inputs`, body, headers);
    await Promise.all([rowsOf("b"), rowsOf("b", "c"), rowsOf("b", "c")].map((inputs) => add({ offset: 1, inputs })));
    expectRefusal(await add({ offset: 1, inputs: rowsOf("b", "x", "y") }), 409, "inputs.1: row 2");
    expectRefusal(await add({ offset: 4, inputs: rowsOf("x") }), 409, "go on from 3");

    const words = ["d", "e", "d", "e", "d"];
    const replies = await Promise.all(words.map((word) => add({ inputs: rowsOf(word) }, keyed(word))));
    expectRefusal(await add({ inputs: rowsOf("x") }, keyed("d")), 409, "another input");
    expectRefusal(await add({ inputs: rowsOf("d", "x") }, keyed("d")), 409, "Idempotency-Key");
    const stored = await wordsIn(batch_id);
    expect(replies.map(({ body }) => stored[body.offset])).toEqual(words);
    expect(stored.sort()).toEqual(["a", "b", "c", "d", "e"]);
  });

  test("rows that an ingress died over get their runs from a worker, and the repeat adds none", async () => {
    const { batch_id } = await create({ inputs: [], expected_rows: 2 });
    const add = () => app.send("POST", `/batches/${batch_id}/inputs`, { inputs: rowsOf("a", "b") }, keyed("k"));
    vi.spyOn(app.runtime.store.runs, "insert").mockImplementationOnce(outage);
    expect((await add()).status).toBe(500);
    expect(await resultsOf(app, batch_id)).toMatchObject([{ status: "running" }, { status: "running" }]);
    await takeOver(batch_id);
    expect(await wordsIn(batch_id)).toEqual(["a", "b"]);
    expect((await add()).body.offset).toBe(0);
    expect(await wordsIn(batch_id)).toEqual(["a", "b"]);
  });

  test("a row that is deleted while its request is still being added counts as deleted", async () => {
    const { batch_id } = await create({ inputs: [], expected_rows: 2 });
    vi.spyOn(app.runtime.store.batches, "endAddition").mockImplementationOnce(outage);
    await app.send("POST", `/batches/${batch_id}/inputs`, { inputs: rowsOf("a", "b") });
    const [first, second] = await resultsOf(app, batch_id);
    await app.ok("POST", `/runs/${first.run_id}/cancel`);
    await app.ok("DELETE", `/runs/${second.run_id}`);
    for (let worker = 0; worker < 2; worker++) await takeOver(batch_id);
    const batch = await app.ok("GET", `/batches/${batch_id}`);
    expect(batch).toMatchObject({ status: "completed", counts: { running: 0, cancelled: 1, deleted: 1 } });
    expect(batch).toHaveProperty("completed_at");
  });

  test("a cancel that an ingress died over is finished by a worker, and told of once through two more crashes", async () => {
    const { batches, batchRows } = app.runtime.store;
    await app.ok("POST", "/webhooks", { url: app.world.url, events: ["batch.completed"] });
    const total = BLOCK_ROWS + 3;
    const { batch_id } = await create({ inputs: numbered(total), expected_rows: 2 * total });
    vi.spyOn(batches, "advanceChore").mockImplementationOnce(outage);
    await app.send("POST", `/batches/${batch_id}/cancel`);
    await batchWhen(app, batch_id, { status: "cancelling", counts: { cancelled: BLOCK_ROWS, running: 3 } });

    vi.spyOn(batchRows, "markCountedIfUnchanged").mockImplementationOnce(outage);
    vi.spyOn(batches, "clearOwed").mockImplementationOnce(outage);
    for (let worker = 0; worker < 4; worker++) await takeOver(batch_id);
    await batchWhen(app, batch_id, { status: "cancelled", counts: { cancelled: total, running: 0 } });
    expect((await app.ok("GET", "/deliveries")).data).toMatchObject([{ batch_id, occasion: "batch.completed" }]);
    expectRefusal(await app.send("POST", `/batches/${batch_id}/inputs`, { inputs: rowsOf("x") }), 409, "cancelled");

    // At rest it costs the workers nothing, and reading it reads none of its rows.
    expect(await batches.get(batch_id)).not.toHaveProperty("dueAt");
    const reads = vi.spyOn(batchRows, "between");
    await app.ok("GET", `/batches/${batch_id}`);
    expect(reads).not.toHaveBeenCalled();
  });

  test("a deleted row says so and is not run again; a batch with none left is retired, and its key is free", async () => {
    const path = `/workflows/${await app.workflow(ECHO)}/batch`;
    const send = () => app.ok("POST", path, { inputs: rowsOf("a", "b") }, keyed("k"));
    const { batch_id, run_ids } = await send();
    const retire = () => tendBatches(app.runtime).then(() => retireBatches(app.runtime, Date.now()));
    await app.ok("DELETE", `/runs/${run_ids[0]}`);
    await retire();
    expect(await send()).toEqual({ batch_id, run_ids });
    await batchWhen(app, batch_id, { counts: { deleted: 1, running: 1, cancelled: 0 } });
    expect((await resultsOf(app, batch_id))[0]).toEqual({ row: 0, run_id: run_ids[0], status: "deleted" });

    await app.ok("DELETE", `/runs/${run_ids[1]}`);
    await retire();
    expect((await app.send("GET", `/batches/${batch_id}`)).status).toBe(404);
    expect(await app.runtime.store.batchRows.uncountedBatches()).toEqual([]);
    expect(await wordsIn((await send()).batch_id)).toEqual(["a", "b"]);
  });

  test("a worker steps no row that a cancel has yet to reach", async () => {
    await using own = await startTestApp({ worker: false });
    const { batch_id } = await own.ok("POST", `/workflows/${await own.workflow(ECHO)}/batch`, { inputs: numbered(3) });
    vi.spyOn(own.runtime.store.batchRows, "between").mockImplementationOnce(() => ({ toArray: outage }));
    await own.send("POST", `/batches/${batch_id}/cancel`);
    await batchWhen(own, batch_id, { status: "cancelling", counts: { running: 3 } });
    await own.addWorker();
    await batchWhen(own, batch_id, { counts: { cancelled: 3 } });
    expect(own.world.modelRequests).toEqual([]);
  });

  test("another organisation finds nothing of a batch", async () => {
    const { batch_id } = await create({ inputs: rowsOf("a") });
    const other = apiClient(app.url, { "x-org-id": "other" });
    for (const path of ["", "/results"])
      expectRefusal(await other.send("GET", `/batches/${batch_id}${path}`), 404, "no batch");
    for (const path of ["/inputs", "/retry", "/cancel"])
      expectRefusal(await other.send("POST", `/batches/${batch_id}${path}`, { inputs: [{}] }), 404, "no batch");
    for (const path of ["/batches", `/runs?batch_id=${batch_id}`])
      expect((await other.ok("GET", path)).data).toEqual([]);
    expect((await app.ok("GET", "/batches?limit=1")).data).toMatchObject([{ batch_id }]);
  });
});
