import { expect, test } from "vitest";
import { resumed } from "../support/agent-loop.ts";
import { startTestApp, type TestApp } from "../support/app.ts";
import { answers, callsTool } from "../support/replies.ts";
import { expectRefusal, toldToModel } from "../support/scenes.ts";
import { fails, type Responder, startWorld } from "../support/world.ts";

const paysThenAnswers = [callsTool("pay", { cents: 5 }), answers("Done.")];

const MISHAPS = [
  { mishap: "a time-out", serves: () => {}, action: { timeout_ms: 700 }, reason: "timed out" },
  { mishap: "a reset", serves: (_, response) => void response.socket.resetAndDestroy(), reason: "no reply" },
  { mishap: "a 5xx", serves: fails(502, "bad gateway"), reason: "502" },
];

/** A tool whose first call goes wrong. */
function failsOnce(serves: Responder): Responder {
  let calls = 0;
  return (request, response) => (calls++ === 0 ? serves(request, response) : { paid: true });
}

async function pay(app: TestApp, action = {}, step = {}) {
  const tool = await app.action("pay", { http_method: "POST", body: { cents: "{{cents}}" }, ...action });
  return app.run({ tools: [tool], ...step });
}

const keysSent = ({ world }: TestApp) => world.toolCalls.map(({ headers }) => headers["idempotency-key"]);

test.each(MISHAPS)("after $mishap a person is asked, and approving sends the same call again", async (row) => {
  await using app = await startTestApp({ replies: paysThenAnswers, tool: failsOnce(row.serves) });
  const { run_id, pending_approvals, reasoning_trace } = await pay(app, row.action);
  const [key] = keysSent(app);
  expect(pending_approvals).toMatchObject([
    {
      kind: "unknown_outcome",
      question: expect.stringContaining(row.reason),
      action: "pay",
      action_input: { cents: 5 },
      idempotency_key: key,
    },
  ]);
  expect(reasoning_trace[0]).not.toHaveProperty("observation");
  expect([keysSent(app).length, app.world.modelRequests.length]).toEqual([1, 1]);

  await app.ok("POST", `/agents/${run_id}/resume`, { approved: true });
  await app.until(run_id, "completed");
  expect(keysSent(app)).toEqual([key, key]);
  expect(app.world.toolCalls[1].body).toEqual({ cents: 5 });
  expect(toldToModel(app)).toEqual(['{"paid":true}']);
});

test.each(MISHAPS)("after $mishap, `report` tells the model that the call may have taken effect", async (row) => {
  await using app = await startTestApp({ replies: paysThenAnswers, tool: row.serves });
  expect(await pay(app, { ...row.action, on_unknown: "report" })).toMatchObject({ status: "completed" });
  expect(toldToModel(app)).toEqual([expect.stringMatching(`${row.reason}.*may have taken effect`)]);
  expect(keysSent(app)).toHaveLength(1);
});

test.each(MISHAPS)("after $mishap, `retry` sends the call again under the same key", async (row) => {
  await using app = await startTestApp({ replies: paysThenAnswers, tool: failsOnce(row.serves) });
  const { status, reasoning_trace } = await pay(app, { ...row.action, on_unknown: "retry" });
  expect([status, reasoning_trace[0]]).toMatchObject(["completed", { observation: { paid: true }, attempts: 2 }]);
  const [key] = keysSent(app);
  expect(keysSent(app)).toEqual([key, key]);
});

test("refusing tells the model why, and each later call of that action asks first", async () => {
  await using app = await startTestApp({
    replies: [...[5, 6, 7].map((cents) => callsTool("pay", { cents })), answers("Done.")],
    tool: failsOnce(fails(500)),
  });
  const { run_id } = await pay(app);
  const decide = async (approved: boolean, human_input?: string) => {
    await app.ok("POST", `/agents/${run_id}/resume`, { approved, human_input });
    return app.until(run_id, "paused", "completed");
  };
  const asksAbout = (cents: number) => ({ pending_approvals: [{ kind: "unknown_outcome", action_input: { cents } }] });

  expect(await decide(false, "The bank shows it.")).toMatchObject(asksAbout(6));
  expect(await decide(false)).toMatchObject(asksAbout(7));
  expect(await decide(true)).toMatchObject({ status: "completed" });
  expect(app.world.toolCalls.map(({ body }) => body.cents)).toEqual([5, 7]);
  expect(new Set(keysSent(app)).size).toBe(2);
  expect(toldToModel(app)).toEqual([
    expect.stringMatching(/The bank shows it\..*not repeated/),
    expect.stringContaining("not sent"),
    '{"paid":true}',
  ]);
});

test("left to expire, the question fails the run, and a retry asks it again", async () => {
  await using app = await startTestApp({ replies: paysThenAnswers, tool: fails(500) });
  const { run_id } = await pay(app, {}, { approval: { timeout_seconds: 0.3, on_timeout: "reject" } });
  expect(await app.until(run_id, "failed", "completed")).toMatchObject({ error: { code: "approval_expired" } });
  expectRefusal(await app.send("POST", `/agents/${run_id}/resume`, { approved: true }), 409, "expired");

  await app.ok("POST", `/runs/${run_id}/retry`);
  const { reasoning_trace } = await app.until(run_id, "failed", "completed");
  expect(reasoning_trace[0].decisions).toMatchObject(Array(2).fill({ kind: "unknown_outcome", status: "expired" }));
  expect([keysSent(app).length, app.world.modelRequests.length]).toEqual([1, 1]);
});

test.each([
  { fate: "is refused", reason: "409", again: fails(409, "This key is in use.") },
  { fate: "cannot be sent", reason: "not sent", again: undefined },
])("a resend that $fate leaves the call in doubt, and is no plain failure to the model", async ({ reason, again }) => {
  const replies = [fails(502, "", { connection: "close" }), again];
  await using bank = await startWorld({ tool: (...exchange) => replies.shift()(...exchange) });
  await using app = await startTestApp({ replies: paysThenAnswers, env: { PAWL_ALLOW_HOSTS: bank.host } });
  const run = await pay(app, { url: bank.url });
  if (!again) await bank[Symbol.asyncDispose]();

  expect((await resumed(app, run)).pending_approvals).toMatchObject([
    { kind: "unknown_outcome", question: expect.stringContaining(reason) },
  ]);
  expect(app.world.modelRequests).toHaveLength(1);
  await resumed(app, run, { approved: false });
  expect(toldToModel(app)).toEqual([expect.stringContaining("may have taken effect")]);
});

test("`idempotent: false` makes even a GET unsafe", async () => {
  await using app = await startTestApp({ replies: [callsTool("fire")], tool: fails(500) });
  const { pending_approvals } = await app.run({ tools: [await app.action("fire", { idempotent: false })] });
  expect(pending_approvals).toMatchObject([{ kind: "unknown_outcome" }]);
});

test("a refused connection leaves no doubt, so the model is told and nobody is asked", async () => {
  const gone = await startWorld();
  await using app = await startTestApp({ replies: paysThenAnswers, env: { PAWL_ALLOW_HOSTS: gone.host } });
  await gone[Symbol.asyncDispose]();
  expect(await pay(app, { url: gone.url })).toMatchObject({ status: "completed" });
  expect(toldToModel(app)).toEqual([expect.stringMatching(/not sent.*ECONNREFUSED/)]);
});

test("a success whose body breaks off is still a success", async () => {
  const tool = (_, response) => void response.write('{"receipt":', () => response.socket.end());
  await using app = await startTestApp({ replies: paysThenAnswers, tool });
  const { status, reasoning_trace } = await pay(app);
  expect([status, reasoning_trace[0].success]).toEqual(["completed", true]);
  expect(toldToModel(app)).toEqual([expect.stringMatching(/^\{"receipt":\n.*incomplete/)]);
});
