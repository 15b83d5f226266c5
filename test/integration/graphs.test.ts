import { describe, expect, test } from "vitest";
import { resumed } from "../support/agent-loop.ts";
import { folderOf } from "../support/commands.ts";
import { openStream } from "../support/live.ts";
import { runPawl } from "../support/processes.ts";
import { answers, callsTool } from "../support/replies.ts";
import { expectRefusal, withKey } from "../support/scenes.ts";
import type { Wire } from "../support/valid-history.ts";
import { forEach, graph, onlyIf, react, review, step, upTo, workshop } from "../support/workflows.ts";

const { app, service, script, publish, play, eventsOf } = workshop();

const LIBRARIAN = {
  nodes: [
    { id: "in", type: "start", data: { label: "Question", variables: [] }, position: { x: 0, y: 0 } },
    {
      id: "librarian",
      type: "agent",
      data: {
        name: "Librarian",
        model: "house/large",
        system_prompt: "Look things up before you answer.",
        config: { temperature: 0, max_tokens: 321, max_tool_loops: 4 },
      },
    },
    { id: "lookup", type: "web_search", data: { config: { num_results: 2, safe_search: true } } },
    { id: "out", type: "end", data: { label: "Answered", status: "success" } },
  ],
  edges: [
    { source: "in", target: "librarian" },
    { id: "e2", source: "lookup", sourceHandle: "tool", target: "librarian", targetHandle: "slot-1" },
    { source: "librarian", sourceHandle: "output", target: "out", targetHandle: null },
  ],
};

test.concurrent("an agent with a search in its slot is saved as a draft, tried, published and streamed", async () => {
  const { id } = await app.ok("POST", "/workflows", { name: "librarian", definition: LIBRARIAN, draft: true });
  expect((await app.ok("GET", `/workflows/${id}`)).definition).toEqual(LIBRARIAN);
  expectRefusal(await app.send("POST", `/workflows/${id}/publish`), 400, /nodes.lookup: .*"web_search"/);

  const engine = await service(() => ({
    results: upTo(5).map((n) => ({ title: "T", url: `https://a.example/${n}` })),
  }));
  const url = `${app.world.url}/${engine.name}`;
  await app.ok("POST", "/actions", { action_name: "web_search", kind: "web_search", engine: "searxng", url });
  const message = "When is high tide?";
  script(message, callsTool("web_search", { query: "high tide" }), answers("At six."));
  const tried = await app.ok("POST", `/workflows/${id}/execute?draft=true&wait=30`, { message });
  expect(tried).toMatchObject({ final_answer: "At six.", workflow_version: null });

  await app.ok("POST", `/workflows/${id}/publish`);
  const stream = await openStream(app, `/v1/agents/${id}/run`, { message });
  expect((await stream.until()).filter(({ event }) => event !== "agent_delta")).toMatchObject([
    { event: "workflow_node_start", data: { node_id: "librarian" } },
    { event: "tool_use", data: { action: "web_search", action_input: { query: "high tide" } } },
    { event: "tool_result", data: { action: "web_search", observation: { results: [{}, {}] } } },
    { event: "agent_message", data: { content: "At six." } },
    { event: "done", data: { status: "completed" } },
  ]);
  expect(engine.calls()[1].url).toContain("safesearch=2");

  const requests = app.world.modelRequests.filter(({ body }) => body.model === "house/large").map(({ body }) => body);
  expect(requests).toHaveLength(4);
  for (const [n, sent] of requests.entries()) {
    expect([sent.temperature, sent.max_completion_tokens ?? sent.max_tokens]).toEqual([0, 321]);
    expect(sent.messages[0].content).toContain("Look things up");
    const runId = n < 2 ? tried.run_id : stream.runId;
    expect((await app.ok("GET", `/runs/${runId}/iterations/${(n % 2) + 1}`)).request).toEqual(sent);
  }
});

describe.concurrent("cards", () => {
  test("an agent is told what the one before it answered, and max_tool_loops bounds its turns", async () => {
    const look = await service();
    script("Plan a trip.", answers("Go north."));
    script("Plan a trip.\n\nThe agent before you answered:\nGo north.", callsTool(look.name, { value: 1 }));
    const definition = graph(
      {
        planner: ["agent"],
        critic: ["agent", { config: { max_tool_loops: 1 } }],
        look: ["action", { action: look.name }],
      },
      "start > planner > critic",
      "planner > critic",
      "look > critic.slot-1",
    );
    const run = await play(definition, { message: "Plan a trip." });
    expect(run.pending_approvals).toMatchObject([{ kind: "budget", step: "critic" }]);
  });

  test("a workflow's card runs it, in the flow or from a slot with bound arguments", async () => {
    const echo = await service();
    await app.ok("POST", "/workflows", { name: "stamp", definition: { actions: [echo.step("#{{input.n}}")] } });
    script("Stamp again.", callsTool("stamp"));
    const definition = graph(
      {
        first: ["workflow", { workflow: "stamp", arguments: { n: 1 }, result_key: "stamped" }],
        clerk: ["agent", { objective: "Stamp again." }],
        again: ["workflow", { workflow: "stamp", bind: { n: "@stamped" } }],
      },
      "start > first > clerk",
      "again > clerk.slot-1",
    );
    expect(await play(definition)).toMatchObject({ status: "completed" });
    expect(echo.got()).toEqual(["#1", "##1"]);
  });

  test.for([
    [{ stock: 1 }, "completed", undefined],
    [{ stock: 0 }, "failed", { code: "ended_in_error", message: "Sold out.", step: "sorry" }],
    [{}, "failed", { code: "condition_unknown", step: "check" }],
  ])("a condition, given %j, leads to an end that is %s", async ([input, status, error]) => {
    const definition = graph(
      {
        check: ["condition", { condition: { greaterThan: ["@input.stock", 0] } }],
        fine: ["end"],
        sorry: ["end", { status: "error", label: "Sold out." }],
      },
      "start > check.true > fine",
      "check.false > sorry",
    );
    expect(await eventsOf(await play(definition, input))).toMatchObject([
      { event: "workflow_node_start", node_id: "check" },
      { event: "done", status, ...(error && { error }) },
    ]);
  });
});

test.concurrent.for([[[1]], [[1, 2, 3]]])("a flow over %j does the same as steps and as a graph", async ([items]) => {
  const isMany = { greaterThan: ["@input.items.length", 2] };
  const asSteps = (echo: Wire) => [
    forEach([echo.step("#{{item}}")]),
    onlyIf(isMany, review("Send {{results.length}}?")),
    react("Sum up {{results}}", { result_key: "summary" }),
    echo.step("@summary.answer", "sent"),
  ];
  const asGraph = (echo: Wire) =>
    graph(
      {
        results: ["foreach", { items_path: "@input.items", collect_results: true }],
        label: echo.card("#{{item}}"),
        many: ["condition", { condition: isMany }],
        ask: ["approval", { comment: "Send {{results.length}}?" }],
        summary: ["agent", { objective: "Sum up {{results}}" }],
        sent: echo.card("@summary.answer"),
      },
      "results.each > label",
      "start > results > many.true > ask > summary > sent",
      "many.false > summary",
    );

  const [steps, cards] = await Promise.all(
    [asSteps, asGraph].map(async (write) => {
      const echo = await service();
      const first = await play(write(echo), { items });
      const run = first.status === "paused" ? await resumed(app, first) : first;
      const { ask, ...context } = run.context;
      const events = (await eventsOf(run)).filter(({ node_id }) => node_id !== "many");
      const told = events.map(({ event, question, content }) => [event, question ?? content]);
      return { status: run.status, answer: run.final_answer, context, sent: echo.got(), told };
    }),
  );
  expect(steps).toMatchObject({ status: "completed", context: { sent: expect.stringContaining('Sum up ["#1"') } });
  expect(cards).toEqual(steps);
});

describe.concurrent("every problem is reported at once", () => {
  test("on publishing, while the version before goes on serving", async () => {
    const id = await publish([react("The old one.")]);
    const definition = { actions: [step("nowhere"), react("{{nothing}}"), step("db")] };
    await app.ok("PUT", `/workflows/${id}`, { definition });
    for (const path of ["publish", "execute?draft=true"]) {
      const { status, body } = await app.send("POST", `/workflows/${id}/${path}`, {});
      expect([status, ...body.error.details.map(({ field }: Wire) => field).sort()]).toEqual([
        400,
        "definition.actions.0.type",
        "definition.actions.1.properties.objective",
        "definition.actions.2.type",
      ]);
    }
    expect((await app.ok("POST", `/workflows/${id}/execute?wait=30`, {})).final_answer).toBe("Re: The old one.");
  });

  test("by pawl apply, each with its line", async () => {
    const lines = [
      ["name: tangled"],
      ["definition:"],
      ["  nodes:"],
      ["    - {id: start, type: start}"],
      ["    - id: writer", "is in a cycle"],
      ["      type: agent"],
      ["      data:"],
      ["        objective: About {{topic}}", '"topic" refers to nothing'],
      ["        config:"],
      ["          temperature: 9", "temperature"],
      ["    - id: tool", 'no action "missing"'],
      ["      type: action"],
      ["      data:"],
      ["        action: missing"],
      ["        bind:"],
      ['          order: "@order"', '"order" refers to nothing'],
      ["    - id: code"],
      ["      type: javascript", '"javascript" is not supported'],
      ["    - {id: stray, type: end}", "is unreachable"],
      ["  edges:"],
      ["    - {source: start, target: writer}"],
      ["    - {source: tool, target: writer, targetHandle: slot-1}"],
      ["    - {source: writer, target: code}"],
      ["    - {source: code, target: writer}"],
      ["    - {source: code, target: ghost}", 'no card "ghost"'],
    ];
    const { key } = await withKey(app, "tangled");
    const folder = await folderOf({ "flow.yaml": lines.map(([line]) => line).join("\n") });
    const { code, stderr } = await runPawl(["apply", folder], { PAWL_URL: app.url, PAWL_API_KEY: key });
    const expected = lines.flatMap(([, says], index) => (says ? `flow.yaml:${index + 1}: .*${says}` : []));
    expect(code).toBe(1);
    expect(stderr.trimEnd().split("\n")).toEqual(
      [...expected, "8 mistakes"].map((line) => expect.stringMatching(line)),
    );
  });
});
