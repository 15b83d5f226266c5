import { describe, expect, test } from "vitest";
import { byEmail, mailbox } from "../support/mail.ts";
import { expectRefusal } from "../support/scenes.ts";
import { forEach, graph, react, review, step, workshop } from "../support/workflows.ts";

const { app, service, publish, play } = workshop(mailbox().env);

const tryToPublish = (written: object) =>
  app.send("POST", "/workflows", {
    name: "faulty",
    definition: Array.isArray(written) ? { actions: written } : written,
  });

describe.concurrent("publishing refuses", () => {
  test("an edge that seems to choose a way from a card that has only one", async () => {
    const pay = await service();
    const cards = { ask: ["approval", { comment: "Pay?", on_reject: "continue" }], pay: pay.card(1) };
    expectRefusal(await tryToPublish(graph(cards, "start > ask.true > pay")), 400, /"true".*condition card/);
  });

  test("a child whose reviewer a model could choose, at any depth", async () => {
    const asks = await publish([
      forEach([review("Go on?", { notify: byEmail("@item") })], { items_path: "@input.to" }),
    ]);
    const passesOn = await publish([step("workflow", { name: asks, input: "@input" })]);
    const asTool = (bind = {}) => react("Ask.", { tools: [{ type: "workflow", name: passesOn, bind }] });
    const fedByAgent = [react("Who?"), step("workflow", { name: asks, input: { to: "@result.answer" } })];

    for (const steps of [[asTool()], fedByAgent]) expectRefusal(await tryToPublish(steps), 400, "what a model says");
    await publish([asTool({ to: "@input.managers" })]);
  });

  test("an input that a child never reads", async () => {
    const name = await publish([review("Refund {{input.order}}?")]);
    const steps = [step("workflow", { name, input: { order: 1, tpye: "x" } })];
    expectRefusal(await tryToPublish(steps), 400, /input\.tpye: .*no such parameter/);
  });
});

test("a step whose arguments nest too deep to store fails, and sends nothing in their place", async () => {
  const echo = await service();
  const deep = Array.from({ length: 62 }).reduce((inner) => ({ a: inner }), 1);
  const run = await play([echo.step({ a: { a: { a: "@input" } } })], deep);
  expect(run.error).toMatchObject({ code: "step_failed", message: expect.stringContaining("nested") });
  expect(echo.calls()).toEqual([]);
});

test("retrying a step whose successful reply broke off asks before it is sent again", async () => {
  const pay = await service((_, response) => void response.writeHead(200).write("{", () => response.destroy()));
  const { run_id, status } = await play([pay.step(1)]);
  expect(status).toBe("failed");

  await app.ok("POST", `/runs/${run_id}/retry`);
  expect((await app.until(run_id, "paused")).pending_approvals).toMatchObject([{ kind: "unknown_outcome" }]);
  expect(pay.calls()).toHaveLength(1);
});

test("a draft's run does not stand in for the published version's under one Idempotency-Key", async () => {
  const path = `/workflows/${await publish([review("Go on?")])}/execute`;
  await app.ok("POST", `${path}?draft=true`, {}, { "idempotency-key": "once" });
  expectRefusal(await app.send("POST", path, {}, { "idempotency-key": "once" }), 409, "Idempotency-Key");
});

test("a redelivery gets its run although the workflow can no longer start one", async () => {
  const echo = await service();
  const trigger = { workflow_id: await publish([echo.step(1)]), type: "webhook", scheme: "token" };
  const { url, secret } = await app.ok("POST", "/triggers", trigger);
  const deliver = (key: string) =>
    app.send("POST", new URL(url).pathname, {}, { "x-pawl-token": secret, "idempotency-key": key });
  const first = await deliver("event-1");
  await app.ok("DELETE", `/actions/${echo.name}`);

  expect(await deliver("event-1")).toMatchObject({ status: 202, body: first.body });
  expectRefusal(await deliver("event-2"), 400, "there is no action");
});

test("a schedule is refused if its input could never start its workflow", async () => {
  const workflow_id = await publish([review("Close {{input.day}}?")]);
  const schedule = { workflow_id, type: "schedule", cron: "0 0 1 1 *" };
  expectRefusal(await app.send("POST", "/triggers", schedule), 400, "input.day");
  await app.ok("POST", "/triggers", { ...schedule, input: { day: "today" } });
});
