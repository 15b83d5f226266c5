import { describe, expect, test } from "vitest";
import type { Event } from "../support/api.ts";
import { byTurn, firstThen, hangs, startInspectedApp } from "../support/durability.ts";
import { spawnPawl, spawnWorker } from "../support/processes.ts";
import { callsTool, callsTools, completes, toolCall } from "../support/replies.ts";
import { startRedis } from "../support/stores.ts";
import { eventually } from "../support/waiting.ts";
import { latch, objectiveOf, turnOf } from "../support/world.ts";

describe.concurrent("after kill -9 of a worker", () => {
  test("and a flush of Redis, each of 120 runs completes or asks, and nothing is done twice", async () => {
    const killed = latch();
    let isAlive = true;
    let heldThoughts = 0;
    await using redis = await startRedis();
    await using app = await startInspectedApp({
      redisUrl: redis.url,
      worker: false,
      // Every third run makes its calls at once, and the others one by one. Every tenth is caught thinking.
      replies(request) {
        const [run, turn] = [Number(objectiveOf(request)), turnOf(request)];
        const charge = (part: number) => toolCall("charge", { run, part });
        if (isAlive && run % 10 === 1 && turn === 1) return void heldThoughts++;
        if (run % 3 === 0) return turn === 0 ? callsTools(...[0, 1, 2].map(charge)) : completes("Charged.");
        return turn < 3 ? callsTools(charge(turn)) : completes("Charged.");
      },
      tool() {
        if (!isAlive || app.world.toolCalls.length < 230 || heldThoughts === 0) return { ok: true };
        isAlive = false;
        worker.kill().then(killed.open);
      },
    });
    const charge = await app.postAction("charge", { url: `${app.world.url}/{{run}}/{{part}}`, timeout_ms: 5_000 });
    const workflow = await app.workflow({ objective: "{{input.run}}", tools: [charge] });
    const runIds = await Promise.all(Array.from({ length: 120 }, (_, run) => app.submit(workflow, { run })));

    await using worker = spawnPawl(["worker"], app.env);
    await killed.opened;
    await app.redis.flushall();
    const atDeath = await Promise.all(runIds.map(app.status));
    const askedBefore = app.world.modelRequests.length;
    await using _successor = await spawnWorker(app.env);
    await eventually(async () => expect(await app.listed("running")).toEqual([]));

    const sent = app.world.toolCalls.map(({ url }) => url);
    expect(sent).toEqual([...new Set(sent)]);
    for (const request of app.world.modelRequests.slice(askedBefore)) {
      expect(turnOf(request)).toBeGreaterThanOrEqual(atDeath[Number(objectiveOf(request))].iterations_used);
    }
    const runs = await Promise.all(runIds.map(app.status));
    expect(new Set(runs.map(({ status }) => status))).toEqual(new Set(["completed", "paused"]));
    for (const [n, run] of runs.entries()) {
      if (run.status === "completed") expect(sent.filter((url) => url.startsWith(`/${n}/`))).toHaveLength(3);
      else expect(new Set(run.pending_approvals.map(({ kind }) => kind))).toEqual(new Set(["unknown_outcome"]));
    }
  });

  test("another takes over: what was recorded stays, and only what is safe is repeated, under the same key", async () => {
    const caughtThinking = firstThen(hangs, completes("Done."));
    const tools = {
      "/get": firstThen(hangs, { ok: true }),
      "/keyed": firstThen(hangs, { ok: true }),
      "/retried": firstThen(hangs, { ok: true }),
      "/reported": hangs,
      "/asked": firstThen(hangs, { ok: true }),
      "/thinking": () => ({ ok: true }),
    };
    await using app = await startInspectedApp({
      worker: false,
      replies: byTurn(
        (request) => callsTool(objectiveOf(request)),
        (request, response) =>
          objectiveOf(request) === "thinking" ? caughtThinking(request, response) : completes("Done."),
      ),
      tool: (request, response) => tools[request.url](request, response),
    });
    const startWith = async (name: string, fields: object) =>
      app.start({ objective: name, tools: [await app.postAction(name, { timeout_ms: 5_000, ...fields })] });
    const asked = await startWith("asked", {});
    const others = [
      await startWith("get", { http_method: "GET" }),
      await startWith("keyed", { idempotent: true }),
      await startWith("retried", { on_unknown: "retry" }),
      await startWith("reported", { on_unknown: "report" }),
      await startWith("thinking", {}),
    ];
    const keysOf = (name: string) =>
      app.world.toolCalls.filter(({ url }) => url === `/${name}`).map(({ headers }) => headers["idempotency-key"]);
    const requestsOf = (name: string) => app.world.modelRequests.filter((request) => objectiveOf(request) === name);

    await using worker = await spawnWorker(app.env);
    await app.world.until(() => app.world.toolCalls.length === 6 && requestsOf("thinking").length === 2);
    await worker.kill();
    await app.addWorker();

    await Promise.all(others.map((runId) => app.until(runId, "completed")));
    expect(await app.until(asked, "paused")).toMatchObject({ pending_approvals: [{ kind: "unknown_outcome" }] });
    for (const name of ["asked", "reported", "thinking"]) expect(keysOf(name), name).toHaveLength(1);
    expect(requestsOf("reported")[1].body.messages.at(-1).content).toContain("unknown");
    expect(requestsOf("thinking").map(turnOf)).toEqual([0, 1, 1]);

    await app.approve(asked);
    await app.until(asked, "completed");
    for (const name of ["get", "keyed", "retried", "asked"]) {
      expect(keysOf(name), name).toEqual([expect.stringMatching(/^run_/), keysOf(name)[0]]);
      expect(requestsOf(name).map(turnOf), name).toEqual([0, 1]);
    }
  });

  test("an event stream goes on, whether its client stays or reconnects", async () => {
    await using app = await startInspectedApp({
      worker: false,
      replies: byTurn(callsTool("look"), completes("Seen.")),
      tool: firstThen(hangs, { seen: true }),
    });
    const runId = await app.start({ tools: [await app.action("look")] });
    async function read(lastId?: string, upTo?: string) {
      const events: Event[] = [];
      for await (const event of app.events(runId, lastId)) if (events.push(event) && event.event === upTo) break;
      return events;
    }

    await using worker = await spawnWorker(app.env);
    const stayed = read();
    const before = await read(undefined, "tool_use");
    await app.world.until(() => app.world.toolCalls.length === 1);
    await worker.kill();
    await app.addWorker();
    const after = await read(before.at(-1)?.id);

    expect(after.map(({ event }) => event)).toEqual(["tool_result", "agent_message", "done"]);
    expect([...before, ...after]).toEqual(await stayed);
  });

  test("again and again, the run that is the cause steps alone and fails, and its neighbours finish", async () => {
    // Until a worker has run something alone, the neighbours are still thinking whenever the culprit strikes.
    let thinking = new Set<string>();
    let worker: ReturnType<typeof spawnPawl>;
    await using app = await startInspectedApp({
      worker: false,
      async replies(request) {
        thinking.add(objectiveOf(request));
        const isAlone = () => worker.logs().some(({ msg }) => msg.includes("alone"));
        await eventually(() => expect(isAlone() || thinking.size === 3).toBe(true));
        if (objectiveOf(request) === "culprit") return worker.signal("SIGKILL");
        return isAlone() ? completes("Done.") : undefined;
      },
    });
    const [left, culprit, right] = [
      await app.start({ objective: "left" }),
      await app.start({ objective: "culprit" }),
      await app.start({ objective: "right" }),
    ];

    let deaths = 0;
    for (; deaths < 10; deaths++) {
      thinking = new Set();
      worker = spawnPawl(["worker"], app.env);
      let hasDied = false;
      worker.ended.then(() => (hasDied = true));
      await eventually(async () => expect(hasDied || (await app.listed("running")).length === 0).toBe(true));
      if (!hasDied) break;
      // Its locks would run out in five seconds, which the tests above wait for.
      await app.redis.del(await app.redis.keys(`${app.runtime.redis.prefix}:steps:*:lock`));
    }
    await worker.kill();

    expect(deaths).toBeGreaterThan(2);
    expect(await app.status(culprit)).toMatchObject({ status: "failed", error: { code: "worker_crash" } });
    for (const runId of [left, right]) expect(await app.entryTypes(runId)).toEqual(["reply"]);
    expect((await app.listed("completed")).sort()).toEqual([left, right].sort());
  });
});
