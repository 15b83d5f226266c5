import { expect, test } from "vitest";
import { startTestApp, type TestApp } from "../support/app.ts";
import { answers, callsTool } from "../support/replies.ts";
import { eachRun, withKey } from "../support/scenes.ts";
import { fails, startWorld, type World } from "../support/world.ts";

const replies = eachRun(callsTool("visit"), answers("Done."));
const REFUSED = expect.stringMatching(/not sent.*PAWL_ALLOW_HOSTS/);
const REACHED = { ok: true };

const spelt = (host: string, world: World) => world.host.replace("127.0.0.1", host);

/** What the model observes when the caller's agent calls this host. */
async function visit(caller: Pick<TestApp, "ok">, host: string, fields = {}) {
  await caller.ok("PUT", "/actions/visit", { kind: "http", http_method: "GET", url: `http://${host}/`, ...fields });
  const run = await caller.ok("POST", "/agents/execute", { objective: "Visit.", tools: ["visit"] });
  expect(run.status).toBe("completed");
  return run.reasoning_trace[0].observation;
}

test("by default a tool reaches no private address, however it is spelt", async () => {
  await using app = await startTestApp({ replies, env: { PAWL_ALLOW_HOSTS: "" } });
  for (const host of ["127.0.0.1", "localhost", "127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]"]) {
    expect(await visit(app, spelt(host, app.world)), host).toEqual(REFUSED);
  }
  await app.ok("POST", "/org-config", { key: "base", value: app.world.url });
  expect(await visit(app, "", { url: "orgconfig:base/", http_method: "POST" })).toEqual(REFUSED);
  expect(app.world.toolCalls).toEqual([]);
});

test("a rule opens only its own name or address, and only its own port", async () => {
  await using byName = await startWorld();
  await using byAddress = await startWorld();
  const env = { PAWL_ALLOW_HOSTS: `${spelt("localhost", byName)}, ${byAddress.host}` };
  await using app = await startTestApp({ replies, env });

  expect(await visit(app, spelt("localhost", byName))).toEqual(REACHED);
  expect(await visit(app, byName.host)).toEqual(REFUSED);
  expect(await visit(app, byAddress.host)).toEqual(REACHED);
  expect(await visit(app, spelt("localhost", byAddress))).toEqual(REACHED);
  expect(await visit(app, app.world.host)).toEqual(REFUSED);
  expect([byName, byAddress, app.world].map(({ toolCalls }) => toolCalls.length)).toEqual([1, 2, 0]);
});

test("every hop of a redirect is checked", async () => {
  await using inner = await startWorld();
  const tool = (request, response) => fails(302, "", { location: request.headers["x-to"] })(request, response);
  await using app = await startTestApp({ replies, tool });
  for (const host of [inner.host, spelt("localhost", inner)]) {
    expect(await visit(app, app.world.host, { headers: { "x-to": `http://${host}/` } })).toEqual(REFUSED);
  }
  expect([app.world.toolCalls.length, inner.toolCalls.length]).toEqual([2, 0]);
});

test("one organisation's rule does not serve another, even once a connection is open", async () => {
  await using inner = await startWorld();
  await using app = await startTestApp({ replies, env: { PAWL_ALLOW_HOSTS: `acme=${inner.host}` } });
  expect(await visit(app, inner.host)).toEqual(REACHED);
  expect(await visit(await withKey(app, "globex"), inner.host)).toEqual(REFUSED);
  expect(inner.toolCalls).toHaveLength(1);
});

test("an organisation's provider is guarded too, and never gets the operator's key", async () => {
  await using own = await startWorld({ replies: eachRun(answers("Hello.")) });
  const env = { PAWL_ALLOW_HOSTS: `acme=${own.host}` };
  await using app = await startTestApp({ replies: [answers("From the operator's model.")], env });
  const globex = await withKey(app, "globex");
  const ask = async (caller, name: string, world: World) => {
    await caller.ok("PUT", `/providers/${name}`, { base_url: `${world.url}/v1` });
    return caller.ok("POST", "/agents/execute", { objective: "Greet.", config: { model: `${name}::small` } });
  };
  const refused = { status: "failed", error: { message: expect.stringContaining("PAWL_ALLOW_HOSTS") } };

  // The operator's own address needs no rule, but only as the operator set it.
  expect(await globex.ok("POST", "/agents/execute", { objective: "Greet." })).toMatchObject({ status: "completed" });
  expect(await ask(globex, "copy", app.world)).toMatchObject(refused);
  expect(await ask(globex, "theirs", own)).toMatchObject(refused);

  expect(await ask(app, "default", own)).toMatchObject({ final_answer: "Hello." });
  expect(own.modelRequests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
});
