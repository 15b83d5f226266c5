import { expect, test } from "vitest";
import { startTestApp } from "../support/app.ts";
import { answers, asks, callsTool, callsTools, toolCall } from "../support/replies.ts";
import { eachRun, expectRefusal, pagesOf, toldToModel } from "../support/scenes.ts";

const asksTwice = callsTools(...["Red?", "Round?"].map((question) => toolCall("__pause_for_human__", { question })));

test("of twenty decisions at once, one wins and the others are told which", async () => {
  await using app = await startTestApp({ replies: [asks("Refund?"), answers("Noted.")] });
  const { run_id, pending_approvals } = await app.run();
  const address = `/approvals/${pending_approvals[0].id}`;
  const decisions = Array.from({ length: 20 }, (_, n) => ({ approved: n % 3 > 0, answer: `answer ${n}.` }));
  const replies = await Promise.all(
    decisions.map(({ approved, answer }, n) =>
      n % 2
        ? app.send("POST", address, { approved, answer })
        : app.send("POST", `/agents/${run_id}/resume`, { approved, human_input: answer }),
    ),
  );

  const winners = decisions.filter((_, n) => replies[n].status === 200);
  expect(winners).toHaveLength(1);
  const toldTheFirst = { status: 409, body: { error: { code: "already_decided", details: winners[0] } } };
  expect(replies.filter(({ status }) => status !== 200)).toMatchObject(Array(19).fill(toldTheFirst));

  const { reasoning_trace } = await app.until(run_id, "completed");
  expect(reasoning_trace[0].decisions).toMatchObject(winners);
  expect(await app.ok("GET", address)).toMatchObject(winners[0]);
  expect(toldToModel(app).map((text) => JSON.parse(text))).toEqual(winners);
});

test("resume decides the run's one open approval, and gets 409 with none or several", async () => {
  await using app = await startTestApp({ worker: false, replies: [asksTwice, answers("Noted.")] });
  const runId = await app.submit(await app.workflow());
  const resume = (body: object) => app.send("POST", `/agents/${runId}/resume`, body);
  expectRefusal(await resume({ approved: true }), 409, "no approval");

  await app.addWorker();
  const [, round] = (await app.until(runId, "paused")).pending_approvals;
  expectRefusal(await resume({ approved: true }), 409, "POST /approvals/:id");
  await app.ok("POST", `/approvals/${round.id}`, { approved: false, comment: "Square." });
  expect(await app.status(runId)).toMatchObject({ status: "paused", pending_approvals: [{ question: "Red?" }] });

  expectRefusal(await resume({}), 400, "approved:");
  expect(await resume({ human_input: "Crimson." })).toMatchObject({ status: 200, body: { status: "running" } });
  await app.until(runId, "completed");
  expect(toldToModel(app).map((text) => JSON.parse(text))).toEqual([
    { approved: true, answer: "Crimson." },
    { approved: false, comment: "Square." },
  ]);
  expectRefusal(await resume({ approved: true }), 409, "already");
});

test("a resume that is repeated under its Idempotency-Key does not decide the next approval", async () => {
  await using app = await startTestApp({ replies: [asks("Refund 5?"), asks("Refund 500?"), answers("Noted.")] });
  const { run_id } = await app.run();
  const resume = (key: string) =>
    app.ok("POST", `/agents/${run_id}/resume`, { approved: true }, { "idempotency-key": key });
  await resume("first");
  const { pending_approvals } = await app.until(run_id, "paused");

  expect(await resume("first")).toMatchObject({ status: "paused" });
  expect(await app.status(run_id)).toMatchObject({ pending_approvals });
  await resume("second");
  await app.until(run_id, "completed");
});

test("only a question can be decided without `approved`", async () => {
  await using app = await startTestApp({ replies: [callsTool("look")] });
  const { run_id, pending_approvals } = await app.run({ tools: [await app.action("look")], max_iterations: 1 });
  expect(pending_approvals).toMatchObject([{ kind: "budget" }]);
  expectRefusal(await app.send("POST", `/agents/${run_id}/resume`, { human_input: "Fine." }), 400, "approved:");
  expectRefusal(await app.send("POST", `/approvals/${pending_approvals[0].id}`, { answer: "Fine." }), 400, "approved:");
  expect(await app.status(run_id)).toMatchObject({ status: "paused" });
});

test("GET /approvals lists what waits, oldest first, in pages no longer than their limit", async () => {
  await using app = await startTestApp({ replies: eachRun(asksTwice) });
  const runs = [await app.run(), await app.run(), await app.run()];
  await app.stopWorkers();
  const waiting = runs.flatMap((run) => run.pending_approvals);
  expect(waiting[0]).toMatchObject({ run_id: runs[0].run_id, kind: "question", question: "Red?" });
  expect(Date.parse(waiting[0].expires_at) - Date.parse(waiting[0].created_at)).toBe(604_800_000);
  expect(await pagesOf(app, "/approvals?status=pending&limit=1")).toEqual(waiting.map((approval) => [approval]));
  expect(await pagesOf(app, "/approvals?limit=3")).toEqual([waiting.slice(0, 3), waiting.slice(3)]);

  // Deciding what one page showed must not make the next page skip anything.
  const { next_cursor } = await app.ok("GET", "/approvals?limit=3");
  for (const { id } of waiting.slice(0, 3)) await app.ok("POST", `/approvals/${id}`, { approved: true });
  expect((await app.ok("GET", `/approvals?cursor=${next_cursor}`)).data).toEqual(waiting.slice(3));
  expect((await app.ok("GET", "/approvals")).data).toEqual(waiting.slice(3));
});
