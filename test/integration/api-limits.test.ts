import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { json } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { createClient } from "../../shared/client/client.ts";
import { LIMITS } from "../../shared/limits.ts";
import { HEAVY_BYTES } from "../../shared/room.ts";
import { apiClient } from "../support/api.ts";
import { ORG } from "../support/app.ts";
import { answers } from "../support/replies.ts";
import { eachRun, expectRefusal, pagesOf, reactDefinition, sharedApp, withKey } from "../support/scenes.ts";
import { sharedSlack } from "../support/slack.ts";

const slack = await sharedSlack();
const EXECUTE = "/workflows/job/execute";
const JOB = { name: "job", definition: reactDefinition() };

function expectPutOff(reply, naming) {
  expectRefusal(reply, 429, naming);
  expect(reply.headers.get("retry-after")).toBe("1");
}

/** Sends until the answer is 429. Gives that answer and those before it. */
async function exhaust(send) {
  const before = [];
  for (let reply = await send(); ; reply = await send()) {
    if (reply.status === 429) return { reply, before };
    expect(before.push(reply)).toBeLessThan(200);
  }
}

describe("with a low rate", () => {
  const RATE = 2;
  const BURST = RATE * LIMITS.burstSeconds;
  const app = sharedApp({ worker: false, env: { PAWL_REQUESTS_PER_SECOND: `${RATE}` } });
  const newKey = () => withKey(app, ORG);
  beforeAll(async () => void (await app.ok("POST", "/workflows", JOB)));

  test("a key is put off with nothing done, and the organisation's other keys go on", async () => {
    const [hasty, calm] = [await newKey(), await newKey()];
    const { reply, before } = await exhaust(() => hasty.send("POST", `${EXECUTE}?tag=hasty`, {}));
    expectPutOff(reply, /key .* 2 requests a second.*PAWL_REQUESTS_PER_SECOND/);
    expect(before.length).toBeGreaterThanOrEqual(BURST);
    expect((await calm.ok("GET", "/runs?tag=hasty")).data).toHaveLength(before.length);
    await hasty.ok("GET", "/health");
  });

  test("the client waits, and starts each run once, or gives up when told to", async () => {
    const { key: apiKey, send } = await newKey();
    const impatient = createClient({ url: app.url, apiKey, rateLimitSeconds: 0 });
    await exhaust(() => send("GET", "/session"));
    const { execute } = createClient({ url: app.url, apiKey });
    const starting = [1, 2].map(() => execute.workflow({ id: "job", query: { tag: "patient" }, body: {} }));
    const hurried = Promise.all(Array.from({ length: 2 * BURST }, () => impatient.service.session()));
    await expect(hurried).rejects.toMatchObject({ status: 429, code: "rate_limited" });
    await Promise.all(starting);
    expect((await (await newKey()).ok("GET", "/runs?tag=patient")).data).toHaveLength(2);
  });

  test("a trigger, a link and a Slack app each have a rate, of which a stranger uses none", async () => {
    const [admin, nobody] = [await newKey(), apiClient(app.url, {})];
    await slack.install(admin);
    const trigger = { workflow_id: "job", type: "webhook", scheme: "token" };
    const [first, second] = [
      await admin.ok("POST", "/triggers", trigger),
      await admin.ok("POST", "/triggers", trigger),
    ];
    const hook = ({ id }, token) => nobody.send("POST", `/hooks/${ORG}/${id}?token=${token}`, {});
    const link = new URL(app.runtime.links.urlFor("run_gone.1")).pathname;
    const senders = [
      [/This trigger/, (isGenuine) => hook(first, isGenuine ? first.secret : "wrong")],
      [/This link/, (isGenuine) => nobody.send("GET", isGenuine ? link : `${link}0`)],
      [/This Slack app/, (isGenuine) => slack.send({}, isGenuine ? {} : { secret: "wrong" })],
    ];
    for (const [naming, send] of senders) {
      const refused = await Promise.all(Array.from({ length: 2 * BURST }, () => send(false)));
      for (const { status } of refused) expect([401, 404]).toContain(status);
      const { reply, before } = await exhaust(() => send(true));
      expect(before.length).toBeGreaterThanOrEqual(BURST);
      expect(reply.text).toMatch(naming);
    }
    expect((await hook(second, second.secret)).status).toBe(202);
  });

  test("wrong keys lock nobody out, also when they are looked up together with a right one", async () => {
    const right = await newKey();
    const wrong = Array.from({ length: 2 * BURST }, (_, n) => apiClient(app.url, { authorization: `Bearer ${n % 2}` }));
    const replies = await Promise.all([...wrong, right].map(({ send }) => send("GET", "/runs")));
    expect(replies.map(({ status }) => status)).toEqual([...wrong.map(() => 401), 200]);
  });
});

describe("with the default rate", () => {
  const app = sharedApp({ worker: false, replies: eachRun(answers("Done.")) });
  const headers = { "x-org-id": ORG };
  const post = (body, more) => fetch(app.url + EXECUTE, { method: "POST", headers: { ...headers, ...more }, body });
  beforeAll(async () => void (await app.ok("POST", "/workflows", JOB)));

  test("streams and waits share a limit, past which no run starts, and one that closes frees its place", async () => {
    const { heldRequests } = LIMITS;
    onTestFinished(() => void Object.assign(LIMITS, { heldRequests }));
    Object.assign(LIMITS, { heldRequests: 2 });
    const runId = await app.submit("job");
    const open = () => fetch(`${app.url}/runs/${runId}/events`, { headers });
    for (let n = 0; n < 3; n++) expectRefusal(await app.send("GET", "/runs/none/events"), 404, "no run");
    const streams = [await open(), await open()];

    expectPutOff(await app.send("GET", `/runs/${runId}/events`), "2 event streams and waiting requests");
    expectPutOff(await app.send("POST", `${EXECUTE}?wait=1&tag=held`, {}), "Close some");
    expectPutOff(await app.send("POST", "/v1/agents/job/run?tag=held", { message: "Hello" }), "Close some");
    expect((await app.ok("GET", "/runs?tag=held")).data).toEqual([]);
    await app.submit("job");
    await apiClient(app.url, { "x-org-id": "other" }).ok("POST", "/agents/execute?wait=0.01", { objective: "Go." });

    await streams.pop().body.cancel();
    await expect.poll(async () => (await app.send("POST", `${EXECUTE}?wait=0.01`, {})).status).toBe(202);
    await streams.pop().body.cancel();
  });

  test("a stream that was pipelined behind another frees its place when their connection closes", async () => {
    const { heldRequests } = LIMITS;
    onTestFinished(() => void Object.assign(LIMITS, { heldRequests }));
    const runId = await app.submit("job");
    const { host, hostname, port } = new URL(app.url);
    const socket = connect(Number(port), hostname);
    socket.write(`GET /runs/${runId}/events HTTP/1.1\r\nhost: ${host}\r\nx-org-id: ${ORG}\r\n\r\n`.repeat(2));
    await once(socket, "data");
    socket.destroy();
    Object.assign(LIMITS, { heldRequests: 1 });
    await expect.poll(async () => (await app.send("POST", `${EXECUTE}?wait=0.01`, {})).status).toBe(202);
  });

  test.each([
    ["announced", { "content-length": 1e9 }, "{"],
    ["sent in chunks", {}, " ".repeat(LIMITS.requestBytes + 1)],
    ["compressed", { "content-encoding": "gzip" }, gzipSync(" ".repeat(LIMITS.requestBytes + 1))],
  ])("an oversize body that is %s is refused before it ends", async (_, more, start) => {
    const sending = request(app.url + EXECUTE, { method: "POST", headers: { ...headers, ...more } });
    sending.write(start);
    const [response] = await once(sending, "response");
    expectRefusal({ status: response.statusCode, body: await json(response) }, 413, `${LIMITS.requestBytes}`);
    sending.destroy();
  });

  // Other systems have only one loopback address.
  test.runIf(process.platform === "linux")("a stranger's unfinished uploads leave room for webhooks", async () => {
    const { url, secret } = await app.ok("POST", "/triggers", { workflow_id: "job", type: "webhook", scheme: "token" });
    const allButOne = Buffer.alloc(LIMITS.requestBytes - 1);
    const refusals = [];
    while (refusals.length === 0) {
      const headers = { "content-length": LIMITS.requestBytes };
      const upload = request(url, { method: "POST", localAddress: "127.0.0.2", headers, agent: false });
      upload.on("response", (response) => refusals.push(json(response))).on("error", () => {});
      onTestFinished(() => void upload.destroy());
      await new Promise((sent) => upload.write(allButOne, sent));
    }
    expect(await refusals[0]).toMatchObject({ error: { code: "rate_limited" } });

    const body = JSON.stringify({ text: "x".repeat(LIMITS.requestBytes - 20) });
    expect((await fetch(`${url}?token=${secret}`, { method: "POST", body })).status).toBe(202);
  });

  test("a body may be compressed, or in the charset that it names", async () => {
    const text = '{"name": "Zoë"}';
    const forms = [
      [gzipSync(text), { "content-encoding": "gzip" }],
      [Buffer.from(text, "latin1"), { "content-type": "application/json; charset=ISO-8859-1" }],
      [`\ufeff${text}`, {}],
    ];
    for (const [body, more] of forms) {
      const { run_id } = await (await post(body, more)).json();
      expect((await app.status(run_id)).input).toEqual({ name: "Zoë" });
    }
    for (const [naming, more] of [
      ["body: could not be unpacked .* Content-Encoding only if", { "content-encoding": "gzip" }],
      ["Content-Encoding:", { "content-encoding": "zip" }],
      ["Content-Type:", { "content-type": "text/plain; charset=runes" }],
    ]) {
      expectRefusal(await app.send("POST", EXECUTE, text, more), 400, new RegExp(naming));
    }
    const unlabelled = await post(gzipSync(text), {});
    expectRefusal({ status: unlabelled.status, body: await unlabelled.json() }, 400, "with Content-Encoding: gzip");
  });

  test("a run with a heavy input is stepped, followed and read like any other, and is nobody else's", async () => {
    const definition = {
      actions: ["First?", "Second?"].map((comment) => ({ type: "PbotApproval", properties: { comment } })),
    };
    await app.ok("POST", "/workflows", { name: "pauses", definition });
    const input = { text: "a".repeat(HEAVY_BYTES) };
    const runId = await app.submit("pauses", input);
    onTestFinished(await app.addWorker());
    for await (const { event, data } of app.events(runId))
      if (event === "approval_requested") await app.ok("POST", `/approvals/${data.id}`, { approved: true });
    expect(await app.status(runId)).toMatchObject({ status: "completed", input });
    expectRefusal(
      await apiClient(app.url, { "x-org-id": "other" }).send("GET", `/runs/${runId}/status`),
      404,
      "no run",
    );
    await app.ok("DELETE", `/runs/${runId}`);
    expectRefusal(await app.send("GET", `/runs/${runId}/status`), 404, "no run");
  });

  test("a page of large definitions ends early, and the pages hold them all", async () => {
    const instructions = "a".repeat(LIMITS.pageBytes / 2);
    for (const name of ["a", "b", "c"]) await app.ok("POST", "/skills", { name, description: "Long.", instructions });
    const pages = await pagesOf(app, "/skills?limit=100");
    expect(pages.map((page) => page.map(({ name }) => name))).toEqual([["a", "b"], ["c"]]);
  });
});
