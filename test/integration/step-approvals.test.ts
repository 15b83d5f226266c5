import { describe, expect, test } from "vitest";
import { ended, resumed, retried } from "../support/agent-loop.ts";
import { firstThen } from "../support/durability.ts";
import { byEmail, mailbox, newAddress, visit } from "../support/mail.ts";
import { expectRefusal } from "../support/scenes.ts";
import { forEach, onlyIf, react, review, workshop } from "../support/workflows.ts";
import { fails } from "../support/world.ts";

const mail = mailbox();
const { app, service, publish, play, eventsOf } = workshop(mail.env);

describe.concurrent("a PbotApproval", () => {
  test("emails its reviewer, shows its payload as text, and hands their decision to later steps", async () => {
    const [echo, to] = [await service(), newAddress()];
    const asking = review("Refund {{order.id}}?", {
      request_payload: { usd: "@order.usd", note: "@input.note" },
      notify: byEmail("@input.to"),
    });
    const steps = [echo.step({ id: "A-17", usd: 4217 }, "order"), asking, echo.step(["@__approved", "@__comment"])];
    const paused = await play(steps, { to, note: "<b>torn</b>" });
    expect(paused.pending_approvals).toMatchObject([
      { kind: "step", step: "step-2", question: "Refund A-17?", action_input: { usd: 4217, note: "<b>torn</b>" } },
    ]);

    const { link } = await mail.email(to);
    const page = await visit(link);
    for (const shown of ["Refund A-17?", "4217", "&lt;b&gt;torn"]) expect(page.text).toContain(shown);
    await visit(link, { decision: "approve", comment: "Fine {{input.to}}" });

    const run = await ended(app, paused.run_id);
    expect(run.final_answer).toEqual([true, "Fine {{input.to}}"]);
    expect(run.steps[1]).toMatchObject({ type: "approval", decisions: [{ approved: true, decided_by: to }] });
    expect((await eventsOf(run)).slice(3, 7).map(({ event }) => event)).toEqual([
      "workflow_node_start",
      "approval_requested",
      "approval_resolved",
      "workflow_node_start",
    ]);
  });

  test.for([
    [undefined, "cancelled", []],
    ["continue", "completed", ["Refused: Too much."]],
  ])("that is refused, with on_reject %s, leaves the run %s", async ([on_reject, status, sent]) => {
    const echo = await service();
    const outcome = onlyIf({ equal: ["@__approved", true] }, echo.step("Paid."), echo.step("Refused: {{__comment}}"));
    const paused = await play([review("Pay?", { on_reject }), outcome]);
    expect(await resumed(app, paused, { approved: false, human_input: "Too much." })).toMatchObject({ status });
    expect(echo.got()).toEqual(sent);
  });

  test.for([
    [{}, { status: "cancelled", error: { code: "approval_expired" } }],
    [{ on_reject: "continue" }, { status: "completed", context: { __approved: false } }],
    [{ on_timeout: "fail" }, { status: "failed", error: { code: "approval_expired" } }],
  ])("that expires, with %j, is never taken as approved", async ([settings, expected]) => {
    const runId = await app.submit(await publish([review("Pay?", { timeout_seconds: 0.1, ...settings })]));
    expect(await ended(app, runId)).toMatchObject(expected);
  });

  test("whose comment grows too long to store fails with that cause", async () => {
    const run = await play([review("{{input.text}}".repeat(50))], { text: "x".repeat(100_000) });
    expect(run.error).toMatchObject({ code: "step_failed", message: expect.stringContaining("comment") });
  });
});

describe.concurrent("a gate on a plain step", () => {
  const approval = { when: { greaterThan: ["@args.value", 100] } };

  test.for([
    ["approved", { approved: true }, "completed", [500, 500]],
    ["edited", { approved: true, action_input: { value: 120 } }, "completed", [120, 120]],
    ["refused", { approved: false }, "cancelled", []],
  ])("holds the call until it is %s", async ([, decision, status, sent]) => {
    const [pay, echo] = [await service(undefined, { approval }), await service()];
    const paused = await play([pay.step("@input.usd", "paid"), echo.step("@paid")], { usd: 500 });
    expect(paused.pending_approvals).toMatchObject([{ kind: "step", action: pay.name, action_input: { value: 500 } }]);
    expect(pay.calls()).toEqual([]);

    await app.ok("POST", `/approvals/${paused.pending_approvals[0].id}`, decision);
    expect(await ended(app, paused.run_id)).toMatchObject({ status });
    expect([...pay.got(), ...echo.got()]).toEqual(sent);
  });

  test("lets a call through whose condition is false, and is not opened by an approval step before it", async () => {
    const pay = await service(undefined, { approval });
    const paused = await resumed(app, await play([pay.step(5), review("Go on?"), pay.step(500)]));
    expect(paused.pending_approvals).toMatchObject([{ step: "step-3" }]);
    expect(pay.got()).toEqual([5]);
  });

  test("asks afresh when the run is retried, and the trace keeps both decisions", async () => {
    const pay = await service(firstThen(fails(409), {}), { approval });
    const failed = await resumed(app, await play([pay.step(500)]), { approved: true, human_input: "First." });
    const paused = await retried(app, failed);
    expect(pay.calls()).toHaveLength(1);
    await resumed(app, paused, { approved: true, human_input: "Second." });
    expect((await app.ok("GET", `/agents/${paused.run_id}/trace`)).steps).toMatchObject([
      { status: "completed", decisions: [{ comment: "First." }, { comment: "Second." }] },
    ]);
  });
});

describe.concurrent("who is asked", () => {
  test("may come from an earlier plain step", async () => {
    const [echo, to] = [await service(), newAddress()];
    await play([echo.step({ manager: to }, "account"), review("Go on?", { notify: byEmail("@account.manager") })]);
    expect((await mail.email(to)).link).toContain("/a/");
  });

  const asking = (to: string) => review("Go on?", { notify: byEmail(to) });
  test.each([
    ["an agent's answer", [asking("@result.answer")]],
    ["an item of an agent's answer", [forEach([asking("@item")], { items_path: "@result.answer" })]],
    ["a loop that holds an agent", [forEach([react("Name one.")]), asking("@results.0.answer")]],
  ])("never comes from %s", async (_, steps) => {
    const definition = { actions: [react("Who decides?"), ...steps] };
    expectRefusal(
      await app.send("POST", "/workflows", { name: "chosen", definition }),
      400,
      "never to what a model says",
    );
  });
});

test("retrying a step whose outcome was reported as unknown asks before it is sent again", async () => {
  const pay = await service(fails(502), { on_unknown: "report" });
  const failed = await play([pay.step(1)]);
  expect(failed.error.message).toContain("unknown");

  await app.ok("POST", `/runs/${failed.run_id}/retry`);
  expect((await app.until(failed.run_id, "paused")).pending_approvals).toMatchObject([{ kind: "unknown_outcome" }]);
  expect(pay.calls()).toHaveLength(1);
});
