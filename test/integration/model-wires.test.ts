// What holds of a model's replies holds in each protocol, streamed or not.
import type { ServerResponse } from "node:http";
import { beforeAll, describe, expect, test } from "vitest";
import { resumed, statusWhen } from "../support/agent-loop.ts";
import { sharedApp } from "../support/scenes.ts";
import { historyProblem, type Wire } from "../support/valid-history.ts";
import { asChat, type Said, WIRES } from "../support/wires.ts";
import { fails, type Responder } from "../support/world.ts";

/** By the model's name, of which each run has its own. */
const scripts = new Map<string, Responder[]>();
const hanging: ServerResponse[] = [];
const requestsTo = (model: string) => app.world.modelRequests.filter(({ body }) => body.model === model);
const callsOf = (run: Wire) =>
  app.world.toolCalls.filter(({ headers }) => headers["idempotency-key"].includes(run.run_id));

const app = sharedApp({
  replies(request, response) {
    const problem = historyProblem(asChat(request.body));
    if (problem) app.world.problems.push(problem);
    return scripts.get(request.body.model).shift()(request, response);
  },
  tool: ({ url, text }, response) => void (url === "/hang" ? hanging.push(response) : response.end(text || url)),
});

beforeAll(async () => {
  const url = `${app.world.url}/{{id}}`;
  await app.action("order", { url });
  await app.action("refund", { url, approval: true });
  await app.action("ping");
  await app.action("save", { http_method: "POST", parameters: { type: "object", properties: { data: {} } } });
});

const call = (name: string, id: string, wireId = `call_${id}`) => ({ id: wireId, name, args: `{"id":"${id}"}` });
const DONE: Said = { text: "Done." };

async function agentOn(wire: (typeof WIRES)[number], lines: (Said | Responder)[]) {
  const name = `m${scripts.size}`;
  scripts.set(
    name,
    lines.map((line) => (typeof line === "function" ? line : wire.say(line))),
  );
  // A provider of its own, since a 429 slows all of a provider's runs.
  await app.ok("PUT", `/providers/${name}`, { base_url: `${app.world.url}/v1`, ...wire.provider });
  const id = await app.workflow({ model: `${name}::${name}`, tools: ["order", "refund", "ping", "save"] });
  const last = () => asChat(requestsTo(name).at(-1).body).slice(2);
  return {
    id,
    play: (query = "") => app.ok("POST", `/workflows/${id}/execute?wait=60${query}`, {}),
    requests: () => requestsTo(name),
    history: last,
    calls: () => last().flatMap(({ tool_calls = [] }) => tool_calls),
    results: () => last().filter(({ role }) => role === "tool"),
  };
}

describe.concurrent.each(WIRES)("over $name", (wire) => {
  const agent = (...lines: (Said | Responder)[]) => agentOn(wire, lines);

  test("calls with no id, or with the same, each get an id, a result and an approval of their own", async () => {
    const first = [
      { ...call("order", "0"), id: undefined },
      call("order", "1", ""),
      ...["2", "3"].map((n) => call("refund", n, "twin")),
    ];
    const { play, calls, results } = await agent({ calls: first }, { calls: [call("refund", "2", "twin")] }, DONE);
    const paused = await play();
    const [two, three] = paused.pending_approvals;
    expect([two, three]).toMatchObject([{ action_input: { id: "2" } }, { action_input: { id: "3" } }]);

    await app.ok("POST", `/approvals/${two.id}`, { approved: true });
    await app.ok("POST", `/approvals/${three.id}`, { approved: false });
    const again = await app.until(paused.run_id, "paused");
    expect(again.pending_approvals).toMatchObject([{ action_input: { id: "2" } }]);
    expect(await resumed(app, again, { approved: false })).toMatchObject({ final_answer: "Done." });

    expect(
      callsOf(paused)
        .map(({ url }) => url)
        .sort(),
    ).toEqual(["/0", "/1", "/2"]);
    expect(new Set(calls().map(({ id }) => id)).size).toBe(5);
    expect(results().map(({ tool_call_id }) => tool_call_id)).toEqual(calls().map(({ id }) => id));
    expect(results().slice(0, 3)).toMatchObject([{ content: "/0" }, { content: "/1" }, { content: "/2" }]);
  });

  test("arguments that are empty or an object run, cut-off ones do not, and all go back as valid text", async () => {
    const made = [
      { id: "a", name: "ping", args: "" },
      { id: "b", name: "order", args: { id: "B" } },
      { id: "c", name: "order", args: '{"id": "C' },
    ];
    const { play, calls, results } = await agent({ calls: made }, DONE);
    const run = await play();

    expect(
      callsOf(run)
        .map(({ url }) => url)
        .sort(),
    ).toEqual(["/B", "/ping"]);
    expect(calls().map((sent) => sent.function.arguments)).toEqual(["{}", '{"id":"B"}', "{}"]);
    expect(results()[2].content).toContain("not valid JSON");
    expect(run.reasoning_trace[2]).toMatchObject({ action_input: '{"id": "C', success: false });
  });

  test("awkward JSON in arguments that come as an object reaches the tool and goes back intact", async () => {
    const args = '{"data":{"none":{},"a.b":1,"$set":"\\u0000","\\u0000":2,"__proto__":{"x":1},"id":9007199254740993}}';
    const inText = wire.say({ calls: [{ id: "a", name: "save", args: { here: 0 } }] });
    // JSON.stringify cannot write such a number, so it is put into the body on its way out.
    const exact: Responder = (request, response) => {
      const end = response.end.bind(response);
      return inText(request, Object.assign(response, { end: (body) => end(body.replaceAll('{"here":0}', args)) }));
    };
    const { play, calls, results } = await agent(exact, DONE);
    const run = await play();

    expect([callsOf(run)[0].text, calls()[0].function.arguments, results()[0].content]).toEqual([args, args, args]);
  });

  test("an error under status 200, and a reply that stops short, are tried again and never taken", async () => {
    const half = { text: "Half", calls: [call("order", "A")] };
    const failures = [
      [wire.fail({ message: "Upstream down" }), "Upstream down"],
      [fails(200, { choices: [] }), "the reply has no"],
      [fails(200, "<html>Please sign in</html>"), "Please sign in"],
      [wire.stopShort(half), "ended before"],
    ] as const;
    const trying = failures.map(async ([failure, words]) => {
      const run = await (await agent(failure, DONE)).play();
      expect(run).toMatchObject({ final_answer: "Done.", iterations_used: 1 });
      expect(app.logs.find((line) => line.includes(run.run_id) && line.includes("provider_error"))).toContain(words);
      expect(callsOf(run)).toEqual([]);
    });
    await Promise.all(trying);
  });

  test("a rate limit parks the run, and a spent quota fails it at once, also under status 200", async () => {
    const [limited, spent] = ["rate_limit_exceeded", "insufficient_quota"].map((code) => ({ code, message: "No." }));
    const parked = await agent(wire.fail(limited), fails(429, { error: limited }, { "retry-after": "30" }));
    const runId = await app.submit(parked.id);
    await app.world.until(() => parked.requests().length === 2);
    const { backoff } = await statusWhen(app, runId, (run) => run.backoff?.tries === 2);
    expect(backoff.cause.code).toBe("rate_limited");
    expect(Date.parse(backoff.until)).toBeGreaterThanOrEqual(parked.requests()[1].at + 30_000);
    await app.ok("POST", `/runs/${runId}/cancel`);

    for (const failure of [wire.fail(spent), fails(429, { error: spent })]) {
      const { error } = await (await agent(failure)).play();
      expect(error).toMatchObject({ code: "insufficient_quota", message: expect.stringContaining("No.") });
    }
  });

  test("a text that was cut off is no answer, and a refusal fails the run", async () => {
    const { play, history } = await agent({ text: "It is 4", ending: "cut" }, { text: "I cannot.", ending: "refused" });
    expect(await play()).toMatchObject({
      status: "failed",
      final_answer: null,
      error: { code: "model_refused", message: expect.stringContaining("I cannot.") },
    });
    expect(history().at(-1).content).toContain("cut off");
  });

  test("a run that continues one cancelled in mid-call is told that the call was interrupted", async () => {
    const { id, play, results } = await agent({ calls: [call("order", "hang")] }, DONE);
    const run_id = await app.submit(id);
    await app.world.until(() => callsOf({ run_id }).length > 0);
    await app.ok("POST", `/runs/${run_id}/cancel`);

    expect(await play(`&previous_run_id=${run_id}`)).toMatchObject({ final_answer: "Done." });
    expect(results()).toMatchObject([{ content: expect.stringContaining("interrupted") }]);
  });

  test("a summary takes the place of whole turns", async () => {
    const turn = (n: number) => ({ text: "word ".repeat(80), calls: [call("order", `${n}a`), call("order", `${n}b`)] });
    const tooLong = fails(400, { error: { code: "context_length_exceeded", message: "No room." } });
    const { play, requests, calls } = await agent(...[1, 2, 3].map(turn), tooLong, { text: "So far." }, DONE);

    expect(await play()).toMatchObject({ final_answer: "Done." });
    expect(asChat(requests().at(-1).body)[1].content).toContain("So far.");
    expect(calls().map(({ id }) => id)).toEqual(["call_3a", "call_3b"]);
  });
});

test("over each wire, reasoning and vendors' fields go back unchanged, after a pause and from another worker", async () => {
  const more = { extra_content: { vendor: { signature: "c2ln", "a.b": {} } } };
  const said = { reasoning: "Check the order.", text: "Looking.", calls: [{ ...call("refund", "A"), more }] };
  const agents = await Promise.all(WIRES.map((wire) => agentOn(wire, [said, DONE])));
  const paused = await Promise.all(agents.map(({ play }) => play()));
  for (const response of hanging) response.end();
  await app.stopWorkers();
  await app.addWorker();
  await Promise.all(paused.map((run) => resumed(app, run)));

  const echoed = agents.map(({ requests }) => requests()[1].body).map((body) => body.messages ?? body.input);
  expect(echoed.map((items) => items.slice(2, -1))).toEqual(WIRES.map(({ echo }) => echo(said)));
});
