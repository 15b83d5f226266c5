import { expect, test } from "vitest";
import { startTestApp } from "../support/app.ts";
import { answers, asks, callsTool, completes } from "../support/replies.ts";

test("an agent uses its tools, waits for a person, and finishes with what they said", async () => {
  await using app = await startTestApp({
    replies: [
      callsTool("find_parcel", { parcel: "PX 77/a" }),
      callsTool("write_apology", { facts: "crushed" }),
      answers("We are sorry about your teapot."),
      asks("Refund $140?", { options: ["Yes", "No"], urgency: "low" }),
      completes("Refunded.", { confidence: 0.8, summary: "Tracked, apologised, asked." }),
    ],
    tool: () => ({ status: "returned" }),
  });
  await app.ok("POST", "/org-config", { key: "api:llm_api_key", value: "sk-the-org's-own" });
  const findParcel = await app.action("find_parcel", { url: `${app.world.url}/parcels/{{parcel}}` });
  await app.ok("POST", "/actions", {
    action_name: "write_apology",
    kind: "llm",
    template: "Apologise: {{facts}}",
    model: "small",
  });

  const paused = await app.run(
    {
      objective: "Help with {{input.complaint}}",
      tools: [findParcel, { type: "action", name: "write_apology" }],
      result_key: "outcome",
    },
    { complaint: "a lost teapot" },
  );
  expect(paused).toMatchObject({
    status: "paused",
    reasoning_trace: [
      { iteration: 1, action: "find_parcel", action_input: { parcel: "PX 77/a" }, observation: { status: "returned" } },
      { iteration: 2, action: "write_apology", observation: "We are sorry about your teapot." },
      { iteration: 3, action: "__pause_for_human__" },
    ],
    pending_approvals: [{ kind: "question", question: "Refund $140?", options: ["Yes", "No"] }],
  });
  expect(paused.reasoning_trace[2]).not.toHaveProperty("observation");

  await app.ok("POST", `/agents/${paused.agent_run_id}/resume`, { approved: true, human_input: "Add a voucher." });
  expect(await app.until(paused.run_id, "completed")).toMatchObject({
    context: { outcome: { answer: "Refunded.", confidence: 0.8, summary: "Tracked, apologised, asked." } },
    final_answer: "Refunded.",
    success: true,
    iterations_used: 4,
    total_tokens: 600,
  });

  const { modelRequests, toolCalls } = app.world;
  expect(toolCalls.map(({ url }) => url)).toEqual(["/parcels/PX%2077%2Fa"]);
  expect(modelRequests[0].headers.authorization).toBe("Bearer sk-the-org's-own");
  expect(modelRequests[0].body.messages[1]).toEqual({ role: "user", content: "Help with a lost teapot" });
  expect(modelRequests[2].body).toEqual({
    model: "small",
    messages: [{ role: "user", content: "Apologise: crushed" }],
  });
  expect(modelRequests[4].body.messages.at(-1).content).toContain("Add a voucher.");

  const { reasoning_trace } = await app.ok("GET", `/agents/${paused.agent_run_id}/trace`);
  expect(reasoning_trace[2].decisions).toMatchObject([
    { approved: true, answer: "Add a voucher.", decided_by: "local" },
  ]);
  expect(reasoning_trace[3]).toMatchObject({ iteration: 4, action: "__complete__" });
});
