import { describe, expect, test } from "vitest";
import { createClient, everyRow, PawlError, RawJson } from "../../shared/client/client.ts";
import { followEvents } from "../../shared/client/events.ts";
import { ORG } from "../support/app.ts";
import { asks, completes } from "../support/replies.ts";
import { eachRun, reactDefinition, sharedApp } from "../support/scenes.ts";
import { fails, type Responder, startWorld } from "../support/world.ts";

async function all<T>(items: AsyncIterable<T>) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

describe("against an ingress", () => {
  const app = sharedApp({ replies: eachRun(asks("Go on?"), completes("Done.")) });
  const client = () => createClient({ url: `${app.url}/`, org: ORG });

  test("a run is started, followed through its pause and read, with long integers intact", async () => {
    const { workflows, execute, runs, approvals } = client();
    const id = "naïve? 100% #1";
    await workflows.put({ id, body: { definition: reactDefinition() } });
    const body = { raw: new RawJson("12345678901234567891"), big: 98765432109876543211n };
    const start = () => execute.workflow({ id, body, query: { tag: "a&b" }, headers: { "Idempotency-Key": "k" } });
    const { run_id } = await start();
    expect(await start()).toMatchObject({ run_id });

    const told = [];
    for await (const { event, data } of runs.events({ id: run_id })) {
      told.push(event);
      if (event === "approval_requested") await approvals.decide({ id: data.id, body: { answer: "Yes" } });
    }
    expect(told.join()).toMatch(/approval_requested,approval_resolved,agent_message,done$/);
    const { input, tag } = await runs.status({ id: run_id });
    expect(input).toStrictEqual({ raw: body.raw, big: new RawJson("98765432109876543211") });
    expect(tag).toBe("a&b");
    expect(await all(runs.events({ id: run_id, headers: { "Last-Event-ID": "999" } }))).toEqual([]);
  });

  test("everyRow reads all the pages", async () => {
    const { secrets } = client();
    for (const key of ["a", "b", "c"]) await secrets.create({ body: { key, value: "a value" } });
    const rows = await all(everyRow((cursor) => secrets.list({ query: { cursor, limit: 2 } })));
    expect(rows.map(({ key }) => key)).toEqual(["a", "b", "c"]);
  });

  test.for([
    [() => client().runs.list({ query: { limit: 0 } }), 400, "invalid_request", [{ field: "limit" }]],
    [() => createClient({ url: app.url, apiKey: "wrong" }).runs.list(), 401, "unauthorized", undefined],
    [() => client().runs.events({ id: "run_none" }).next(), 404, "not_found", undefined],
    [() => client().workflows.get({ id: "." }), 0, "invalid_request", undefined],
  ] as const)("refusal %# is a PawlError", async ([call, status, code, details]) => {
    const error = await call().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(PawlError);
    expect(error).toMatchObject({ status, code, details });
  });
});

const message = (event: string, id?: number) => `${id ? `id: ${id}\n` : ""}event: ${event}\ndata: {}\n\n`;
const streams =
  (text: string, headers = {}): Responder =>
  (_, response) =>
    void response
      .writeHead(200, { "content-type": "text/event-stream", ...headers })
      .write(text, () => response.socket?.end());
const inTurn =
  (...responders: Responder[]): Responder =>
  (request, response) =>
    (responders.length > 1 ? responders.shift() : responders[0])?.(request, response);

describe("behind a network that fails", () => {
  const starting = { method: "post", path: "/start", summary: "", scope: "run", response: "events" } as const;

  test("a stream that a POST began resumes after its last whole event, and the POST is not repeated", async () => {
    await using world = await startWorld({
      tool: inTurn(
        streams(`${message("tool_use", 1)}${message("agent_delta")}id: 2\nevent: tool_res`, { "x-run-id": "run_1" }),
        fails(502, "Bad gateway"),
        streams(`: waiting\n\n${message("tool_result", 2)}${message("done", 3)}`),
      ),
    });
    const events = await all(followEvents({ url: world.url }, starting, {}));
    expect(events.map(({ event, id, run_id }) => [event, id, run_id])).toEqual([
      ["tool_use", "1", "run_1"],
      ["agent_delta", undefined, "run_1"],
      ["tool_result", "2", "run_1"],
      ["done", "3", "run_1"],
    ]);
    expect(world.toolCalls.map(({ method, url, headers }) => [method, url, headers["last-event-id"]])).toEqual([
      ["POST", "/start", undefined],
      ["GET", "/runs/run_1/events", "1"],
      ["GET", "/runs/run_1/events", "1"],
    ]);
  });

  test.for([
    [401, undefined],
    [503, 0.2],
  ])("reconnecting ends at a lasting %i", async ([status = 0, reconnectSeconds]) => {
    await using world = await startWorld({ tool: inTurn(streams(message("tool_use", 1)), fails(status)) });
    const events = createClient({ url: world.url, reconnectSeconds }).runs.events({ id: "run_1" });
    await expect(all(events)).rejects.toMatchObject({ status });
  });

  test.for(["leaving the loop", "aborting"])("%s closes the connection", async (way) => {
    let isClosed = false;
    await using world = await startWorld({
      tool(_, response) {
        response.on("close", () => (isClosed = true));
        response.writeHead(200, { "content-type": "text/event-stream" }).write(message("tool_use", 1));
      },
    });
    const stop = new AbortController();
    const events = createClient({ url: world.url }).runs.events({ id: "run_1", signal: stop.signal });
    await events.next();
    if (way === "aborting") {
      const next = events.next();
      stop.abort(new Error("enough"));
      await expect(next).rejects.toThrow("enough");
    } else await events.return();
    await expect.poll(() => isClosed).toBe(true);
    expect(world.toolCalls).toHaveLength(1);
  });

  test.for([
    ["a redirect", fails(301, "", { location: "/elsewhere" }), 301, "unexpected_reply"],
    ["a login page", fails(200, "<html>"), 200, "unexpected_reply"],
    ["a reset", ((_, response) => void response.destroy()) as Responder, 0, "unreachable"],
  ] as const)("%s is not taken for a decision", async ([, tool, status, code]) => {
    await using world = await startWorld({ tool });
    const deciding = createClient({ url: world.url }).approvals.decide({ id: "x", body: { approved: true } });
    await expect(deciding).rejects.toMatchObject({ status, code, message: expect.stringContaining(world.url) });
    expect(world.toolCalls).toHaveLength(1);
  });
});
