import { expect, test } from "vitest";
import { expectRefusal, reactDefinition, sharedApp, withKey } from "../support/scenes.ts";

const app = sharedApp({ worker: false });

const save = (name: string, objective: string, revision?: number) =>
  app.send("PUT", `/workflows/${name}${revision ? `?revision=${revision}` : ""}`, {
    definition: reactDefinition({ objective }),
    draft: true,
  });
const check = (definition: object, name?: string) => app.ok("POST", "/workflows/check", { definition, name });

test("of simultaneous saves from one revision, one is stored and the others are told", async () => {
  const { revision } = (await save("raced", "First")).body;
  const replies = await Promise.all(["A", "B", "C", "D"].map((objective) => save("raced", objective, revision)));
  const [winner, ...losers] = replies.toSorted((a, b) => a.status - b.status);

  expect(await app.ok("GET", "/workflows/raced")).toEqual({ ...winner.body, revision: revision + 1 });
  for (const loser of losers) {
    expectRefusal(loser, 409, "Someone else has changed");
    expect(loser.body.error.details).toEqual({ revision: revision + 1 });
  }
});

test("a draft that someone else has saved is not published unseen", async () => {
  const { revision } = (await save("unseen", "Mine")).body;
  await save("unseen", "Theirs");
  expectRefusal(await app.send("POST", `/workflows/unseen/publish?revision=${revision}`), 409, "Someone else");
  expect(await app.ok("GET", "/workflows/unseen")).toMatchObject({ version: null });
  expect(await app.ok("POST", `/workflows/unseen/publish?revision=${revision + 1}`)).toMatchObject({ version: 1 });
});

test("a save from a revision does not bring back a deleted workflow", async () => {
  expectRefusal(await save("deleted", "Again", 1), 409, "deleted or renamed");
});

test.for([
  ["org-config", { value: "hush" }],
  ["providers", { base_url: "https://models.example/v1" }],
  ["actions", { kind: "llm", template: "Hello" }],
  ["skills", { description: "When", instructions: "How" }],
  ["triggers", { type: "webhook", scheme: "token", workflow_id: "target" }],
  ["webhooks", { url: "https://app.example/hook", events: ["run.failed"] }],
] as const)("under /%s too, only one of two saves from a revision is stored", async ([path, body]) => {
  await save("target", "Wait");
  for (const revision of [0, 1]) {
    const replies = await Promise.all([1, 2].map(() => app.send("PUT", `/${path}/raced?revision=${revision}`, body)));
    const [winner, loser] = replies.toSorted((a, b) => a.status - b.status);
    expect(winner.body.revision).toBe(revision + 1);
    expectRefusal(loser, 409, revision ? "Someone else has changed" : "is taken");
  }
  expect(await app.ok("GET", `/${path}/raced`)).toMatchObject({ revision: 2 });
});

test("a check gives each problem with its card, and the inputs", async () => {
  const nodes = [
    { id: "start", type: "start" },
    { id: "writer", type: "agent", data: { objective: "On {{input.topic}}", config: { temperature: 9 } } },
    { id: "end", type: "end" },
    { id: "loose", type: "agent" },
  ];
  const edges = [
    { source: "start", target: "writer" },
    { source: "writer", target: "end" },
    { source: "end", target: "loose" },
  ];
  expect(await check({ nodes, edges })).toMatchObject({
    inputs: ["topic"],
    problems: [
      { card: "writer", field: "definition.nodes.writer.data.config.temperature" },
      { card: "end", field: "definition.edges.2" },
      { card: "loose", message: expect.stringContaining("unreachable") },
    ],
  });
  expect((await check({ actions: [] })).problems).toMatchObject([{ field: "definition.actions" }]);
});

test("a check finds a workflow that would call itself, with a key that can only read", async () => {
  await app.ok("POST", "/workflows", { name: "inner", definition: reactDefinition() });
  const definition = { actions: [{ type: "workflow", properties: { name: "inner" } }] };
  const reader = await withKey(app, "acme", ["read"]);
  expect(await reader.ok("POST", "/workflows/check", { definition })).toEqual({ problems: [], inputs: [] });
  expect((await check(definition, "inner")).problems[0].message).toContain("without end");
});
