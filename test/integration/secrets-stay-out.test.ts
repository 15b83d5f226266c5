import { Redis } from "ioredis";
import mongoose from "mongoose";
import { expect, test } from "vitest";
import { LIMITS } from "../../shared/limits.ts";
import { startTestApp, type TestApp } from "../support/app.ts";
import { byEmail, mailbox, newAddress, visit } from "../support/mail.ts";
import { answers, callsTool, callsTools, toolCall } from "../support/replies.ts";
import { toldToModel, withKey } from "../support/scenes.ts";
import { inSlack, startSlack } from "../support/slack.ts";
import { soon } from "../support/waiting.ts";
import { fails } from "../support/world.ts";

const MARKER = "MARKER4f9c2e71";
const SECRET = `${MARKER}/+ "é&`;

/** Records every command that this app sends to Redis, since a job is gone once it is done. */
async function watchRedis({ env, runtime }: TestApp) {
  const client = new Redis(env.REDIS_URL, { lazyConnect: true });
  const monitor = await client.monitor();
  const commands: string[] = [];
  monitor.on("monitor", (_, args) => {
    if (args.join(" ").includes(runtime.redis.prefix)) commands.push(args.join(" "));
  });
  return { commands, [Symbol.dispose]: () => monitor.disconnect() };
}

async function wholeDatabase({ env }: TestApp) {
  await using client = new mongoose.mongo.MongoClient(env.MONGODB_URI);
  return await Promise.all((await client.db().collections()).map((collection) => collection.find().toArray()));
}

/** Looks everywhere that a run which has ended left a mark. */
async function expectNowhere(texts: string[], app: TestApp, runId: string, redis: string[]) {
  const paths = [`/runs/${runId}/status`, `/runs/${runId}/events`, `/runs/${runId}/iterations/2`, "/runs"];
  await app.stopWorkers();
  const places = {
    mongodb: await wholeDatabase(app),
    redis,
    logs: app.logs,
    api: await Promise.all(paths.map(async (path) => (await app.send("GET", path)).text)),
  };
  for (const [place, content] of Object.entries(places)) expect(JSON.stringify(content), place).toContain(runId);
  const prompts = app.world.modelRequests.map(({ text }) => text);
  for (const [place, content] of Object.entries({ ...places, prompts })) {
    expect(
      texts.filter((text) => JSON.stringify(content).includes(text)),
      place,
    ).toEqual([]);
  }
}

test("a secret that tools echo, in any spelling and in errors too, is nowhere in clear", async () => {
  const echoes = {
    request: ({ url, headers, text }) => ({ url, headers, text }),
    basic: fails(200, `Basic ${Buffer.from(SECRET).toString("base64")}`),
    page: fails(403, `<p>Bad key ${SECRET.replace("&", "&amp;").replace('"', "&quot;")}</p>`),
    moved: fails(301, "", { location: `/login?key=${encodeURIComponent(SECRET)}` }),
    // The secret lies across the end of the excerpt.
    long: fails(200, `${"x".repeat(LIMITS.excerptCharacters - MARKER.length)}${SECRET}${"x".repeat(100)}`),
    broken: fails(500, { error: `cannot use ${SECRET}` }),
  };
  await using app = await startTestApp({
    replies: [callsTools(...Object.keys(echoes).map((name) => toolCall(name))), answers("Done.")],
    tool: (request, response) => echoes[/\w+/.exec(request.url)[0]](request, response),
  });
  using redis = await watchRedis(app);
  const caller = await withKey(app, "acme");
  await caller.ok("POST", "/org-config", { key: "token", value: SECRET });
  const sending = (name: string) => ({
    http_method: "POST",
    url: `${app.world.url}/${name}?key=orgconfig:token`,
    headers: { "x-key": "orgconfig:token" },
    body: { key: "orgconfig:token" },
  });
  const tools = await Promise.all(Object.keys(echoes).map((name) => app.action(name, sending(name))));

  const { run_id, pending_approvals } = await app.run({ tools });
  expect(pending_approvals).toMatchObject([{ question: expect.stringContaining("cannot use [redacted]") }]);
  await caller.ok("POST", `/agents/${run_id}/resume`, { approved: false });
  await app.until(run_id, "completed");

  expect(app.world.toolCalls.map(({ body }) => body.key)).toEqual(Array(6).fill(SECRET));
  expect(toldToModel(app).slice(0, 5)).toEqual(Array(5).fill(expect.stringContaining("[redacted]")));
  expect(JSON.parse(toldToModel(app)[0])).toMatchObject({ text: '{"key":"[redacted]"}' });
  await expectNowhere([MARKER, btoa(MARKER).slice(0, 16), caller.key], app, run_id, redis.commands);
});

test("a secret that a tool's error echoes is in no email, Slack card or webhook, nor on the link's page", async () => {
  const [mail, to] = [mailbox(), newAddress()];
  await using slack = await startSlack();
  await using app = await startTestApp({
    env: { ...mail.env, ...slack.env },
    replies: [callsTool("pay"), answers("Done.")],
    tool: (request, response) =>
      request.url === "/events" ? {} : fails(500, `Bad ${request.text}`)(request, response),
  });
  await slack.install(app);
  await app.ok("POST", "/org-config", { key: "token", value: SECRET });
  await app.ok("POST", "/webhooks", { url: `${app.world.url}/events`, events: ["approval.requested"] });
  const pay = await app.action("pay", { http_method: "POST", body: { key: "orgconfig:token" } });
  await app.run({ tools: [pay], approval: { notify: [...byEmail(to), inSlack("#pay")] } });

  const email = await mail.email(to);
  const told = {
    email,
    page: await visit(email.link),
    card: await slack.card("#pay"),
    webhook: await soon(() => app.world.toolCalls.find(({ url }) => url === "/events")),
  };
  for (const [place, content] of Object.entries(told)) {
    expect(JSON.stringify(content), place).toContain("[redacted]");
    expect(JSON.stringify(content), place).not.toContain(MARKER);
  }
});

test("the token in a secret address is redacted when a server quotes only the path", async () => {
  await using app = await startTestApp({
    replies: [callsTool("notify"), answers("Done.")],
    tool: (request, response) => fails(404, `Cannot GET ${request.url}`)(request, response),
  });
  await app.ok("POST", "/org-config", { key: "hook", value: `${app.world.url}/hooks/${MARKER}abcdef` });
  await app.run({ tools: [await app.action("notify", { url: "orgconfig:hook" })] });
  expect(toldToModel(app)).toEqual(["HTTP 404: Cannot GET /hooks/[redacted]"]);
});

test.each([
  { whose: "the operator's key", env: { OPENAI_API_KEY: `sk-${MARKER}` } },
  { whose: "the organisation's key", path: "/org-config", body: { key: "api:llm_api_key", value: `sk-${MARKER}` } },
  { whose: "a provider's own key", path: "/providers", body: { name: "default", api_key: `sk-${MARKER}` } },
])("$whose is nowhere in clear after a provider's error quotes it", async ({ env, path, body }) => {
  const quotesKey = (request, response) =>
    fails(401, { error: { message: `Incorrect key: ${request.headers.authorization}` } })(request, response);
  await using app = await startTestApp({ env, replies: [quotesKey] });
  using redis = await watchRedis(app);
  if (path) await app.ok("POST", path, body.name ? { ...body, base_url: app.env.OPENAI_BASE_URL } : body);

  const { run_id, error } = await app.run();
  expect(app.world.modelRequests[0].headers.authorization).toBe(`Bearer sk-${MARKER}`);
  expect(error.message).toContain("Incorrect key: Bearer [redacted]");
  await expectNowhere([MARKER], app, run_id, redis.commands);
});

test("an organisation's action cannot use another's secret", async () => {
  await using app = await startTestApp({ replies: [callsTool("look")] });
  await (await withKey(app, "globex")).ok("POST", "/org-config", { key: "token", value: SECRET });
  const run = await app.run({ tools: [await app.action("look", { headers: { "x-key": "orgconfig:token" } })] });
  expect(run).toMatchObject({ status: "failed", error: { code: "missing_secret" } });
  expect(app.world.toolCalls).toEqual([]);
});
