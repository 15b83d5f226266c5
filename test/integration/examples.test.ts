import { fileURLToPath } from "node:url";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { readDocuments } from "../../services/cli/remote/documents.ts";
import { startTestApp, type TestApp } from "../support/app.ts";
import { openStream } from "../support/live.ts";
import { answers, callsTool } from "../support/replies.ts";
import { eachRun, toldToModel } from "../support/scenes.ts";
import { SENDERS } from "../support/senders.ts";

async function install(app: TestApp, example: string, secrets: Record<string, string>) {
  for (const [key, value] of Object.entries(secrets)) await app.ok("POST", "/org-config", { key, value });
  const folder = fileURLToPath(new URL(`../../examples/${example}`, import.meta.url));
  const { documents } = await readDocuments([folder]);
  await app.ok("POST", "/apply", { documents: documents.map(({ value }) => value) });
}

test("refund: a Stripe event delivered ten times is refunded once, after approval, and its end is posted back once", async () => {
  const amounts = { ch_large: 10_001, ch_small: 10_000 };
  await using app = await startTestApp({
    // The model tries for another charge, and for an amount that would pass the gate.
    replies: eachRun(
      callsTool("refund_charge", { reason: "fraudulent", charge: "ch_other", amount: 1 }),
      answers("Refunded."),
    ),
    tool: ({ url }) => {
      const [, id] = /^\/stripe\/v1\/charges\/(\w+)$/.exec(url) ?? [];
      return id ? { id, amount: amounts[id], description: "A red kettle" } : { id: "re_1" };
    },
  });
  const { world } = app;
  const sentTo = (path: string) => world.toolCalls.filter(({ url }) => url === path);
  const refunds = () => sentTo("/stripe/v1/refunds").map(({ text }) => Object.fromEntries(new URLSearchParams(text)));

  await install(app, "refund", { "stripe:url": `${world.url}/stripe`, "stripe:key": "sk_test_shop" });
  const type = "radar.early_fraud_warning.created";
  const trigger = await app.ok("POST", "/triggers", {
    workflow_id: "refund",
    type: "webhook",
    scheme: "stripe",
    condition: { equal: ["@input.type", type] },
  });
  const webhook = await app.ok("POST", "/webhooks", {
    workflow_id: "refund",
    url: `${world.url}/shop`,
    events: ["run.completed", "run.failed"],
  });
  function warnOf(charge: string) {
    const body = JSON.stringify({ id: `evt_${charge}`, type, data: { object: { charge } } });
    return app.ok("POST", new URL(trigger.url).pathname, body, SENDERS.stripe(trigger.secret, body, { id: "" }));
  }

  const accepted = await Promise.all(Array.from({ length: 10 }, () => warnOf("ch_large")));
  const [{ run_id }] = accepted;
  expect(accepted).toEqual(Array(10).fill({ run_id }));
  const { pending_approvals } = await app.until(run_id, "paused");
  expect(pending_approvals).toMatchObject([{ kind: "tool", action_input: { charge: "ch_large", amount: 10_001 } }]);
  expect(world.toolCalls.map(({ url }) => url)).toEqual(["/stripe/v1/charges/ch_large"]);
  expect(world.modelRequests[0].body.messages[1].content).toContain("A red kettle");

  await app.ok("POST", `/approvals/${pending_approvals[0].id}`, { approved: true });
  await app.until(run_id, "completed");
  expect(await warnOf("ch_large")).toEqual({ run_id });
  const deliveries = async () => (await app.ok("GET", `/deliveries?webhook_id=${webhook.id}`)).data;
  await expect.poll(deliveries).toMatchObject([{ status: "delivered", attempts: 1 }]);

  expect((await app.ok("GET", "/runs")).data).toMatchObject([{ run_id }]);
  expect(refunds()).toEqual([{ charge: "ch_large", amount: "10001", reason: "fraudulent" }]);
  expect(world.toolCalls.slice(0, 2).map(({ headers }) => headers.authorization)).toEqual(
    Array(2).fill("Bearer sk_test_shop"),
  );
  expect(sentTo("/shop").map(({ text, headers }) => new Webhook(webhook.secret).verify(text, headers))).toMatchObject([
    { type: "run.completed", data: { run_id, status: "completed", context: { decision: { answer: "Refunded." } } } },
  ]);

  // Up to the threshold, nobody is asked.
  await app.until((await warnOf("ch_small")).run_id, "completed");
  expect(refunds().slice(1)).toEqual([{ charge: "ch_small", amount: "10000", reason: "fraudulent" }]);
});

test("research: a chat message is answered from a search, and a follow-up remembers it", async () => {
  const pages = [{ title: "Pawl", url: "https://tools.example/pawl", description: "It stops a ratchet." }];
  const answer = "It stops a ratchet (https://tools.example/pawl).";
  await using app = await startTestApp({
    replies: [callsTool("web_search", { query: "pawl" }), answers(answer), answers("In winches.")],
    tool: () => ({ web: { results: pages } }),
  });
  await install(app, "research", { "search:url": `${app.world.url}/brave`, "search:key": "a-search-key" });

  const first = await openStream(app, "/v1/agents/research/run", { message: "What is a pawl?" });
  expect((await first.until()).filter(({ id }) => id)).toMatchObject([
    { event: "workflow_node_start", data: { node_id: "researcher" } },
    { event: "tool_use", data: { action: "web_search", action_input: { query: "pawl" } } },
    { event: "tool_result", data: { observation: { results: [{ url: pages[0].url }] } } },
    { event: "agent_message", data: { content: answer } },
    { event: "done", data: { status: "completed" } },
  ]);
  expect(app.world.toolCalls).toMatchObject([
    { url: expect.stringMatching(/^\/brave\/.*count=3/), headers: { "x-subscription-token": "a-search-key" } },
  ]);
  expect(toldToModel(app)).toEqual([expect.stringContaining("It stops a ratchet.")]);

  const followUp = { message: "Where is it used?", previous_run_id: first.runId };
  const events = await (await openStream(app, "/v1/agents/research/run", followUp)).until();
  expect(events.at(-2)).toMatchObject({ event: "agent_message", data: { content: "In winches." } });
  const remembered = app.world.modelRequests.at(-1).body.messages.map(({ content }) => content);
  expect(remembered).toEqual(expect.arrayContaining(["What is a pawl?", answer, followUp.message]));
});
