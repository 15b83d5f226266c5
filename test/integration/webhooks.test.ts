import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { rotateSecrets } from "../../services/cli/admin.ts";
import { readSettings } from "../../shared/config.ts";
import { Journal } from "../../shared/runtime/journal.ts";
import { settle } from "../../shared/runtime/settle.ts";
import { Cipher } from "../../shared/secrets/cipher.ts";
import { Deliveries } from "../../shared/store/deliveries.ts";
import { apiClient } from "../support/api.ts";
import { firstThen, type InspectedApp, startInspectedApp } from "../support/durability.ts";
import { operationsOf } from "../support/profile.ts";
import { answers, asks } from "../support/replies.ts";
import { expectRefusal } from "../support/scenes.ts";
import { eventually } from "../support/waiting.ts";
import { fails, latch, objectiveOf, type Responder, startWorld, turnOf } from "../support/world.ts";

const EVENTS = ["run.completed", "run.failed", "run.cancelled", "approval.requested", "approval.resolved"];
const SECRET = `whsec_${btoa("twenty-four bytes of key")}`;

const receivers = new Map<string, Responder>();
let modelIsDown = false;
const model: Responder = (request, response) => {
  if (modelIsDown) return fails(401, { error: { message: "No key." } })(request, response);
  return objectiveOf(request) === "Ask." && turnOf(request) === 0 ? asks("May I?") : answers("Olá ✓");
};

let app: InspectedApp;
beforeAll(async () => {
  app = await startInspectedApp({
    replies: model,
    tool: (request, reply) => receivers.get(request.url)(request, reply),
  });
});
afterAll(() => app[Symbol.asyncDispose]());

/** A new organisation with one webhook, and a receiver for it. */
async function subscriber(fields = {}, receiver: Responder = () => ({})) {
  const org = `org-${receivers.size}`;
  const api = apiClient(app.url, { "x-org-id": org });
  receivers.set(`/${org}`, receiver);
  const body = { url: `${app.world.url}/${org}`, events: EVENTS, ...fields };
  const webhook = await api.ok("POST", "/webhooks", body);
  const received = () => app.world.toolCalls.filter(({ url }) => url === `/${org}`);
  const listed = async () => (await api.ok("GET", `/deliveries?webhook_id=${webhook.id}`)).data;
  return {
    ...api,
    org,
    body,
    webhook,
    received,
    listed,
    receives: (count: number) => app.world.until(() => received().length >= count).then(received),
    run: async (objective = "Answer.") =>
      api.ok("POST", `/workflows/${await api.workflow({ objective })}/execute?wait=60`),
    lists: (...rows: object[]) =>
      eventually(async () => {
        const deliveries = await listed();
        expect(deliveries).toMatchObject(rows);
        return deliveries;
      }),
  };
}

const verified = (secret: string, { text, headers }) => new Webhook(secret).verify(text, headers);

test("a run's end is posted once, signed, and shown on the run", async () => {
  const acme = await subscriber();
  const run = await acme.run();
  const [delivery] = await acme.lists({
    status: "delivered",
    attempts: 1,
    channel: "webhook",
    occasion: "run.completed",
  });

  const [row] = (await acme.ok("GET", "/runs")).data;
  expect(acme.received().map((request) => verified(acme.webhook.secret, request))).toEqual([
    { type: "run.completed", timestamp: run.updated_at, data: { ...row, final_answer: "Olá ✓", context: run.context } },
  ]);
  expect(delivery).toMatchObject({ webhook_id: acme.webhook.id, message_id: acme.received()[0].headers["webhook-id"] });
  expect((await acme.status(run.run_id)).deliveries).toEqual([delivery]);
});

test("approvals and a cancel are told of, and an event sent again is as it was then", async () => {
  const acme = await subscriber({ secret: SECRET });
  const { run_id, pending_approvals } = await acme.run("Ask.");
  const [asked] = await acme.lists({ status: "delivered" });
  await acme.ok("POST", `/runs/${run_id}/cancel`);
  const [first, ...later] = await acme.receives(3);
  expect(first.body).toMatchObject({ type: "approval.requested", data: pending_approvals[0] });
  expect(later.map(({ body }) => `${body.type} ${body.data.status}`).sort()).toEqual([
    "approval.resolved withdrawn",
    "run.cancelled cancelled",
  ]);

  await acme.ok("POST", `/deliveries/${asked.id}/retry`);
  const all = await acme.receives(4);
  expect(verified(SECRET, all[3])).toEqual(first.body);
  expect([all[3].text, all[3].headers["webhook-id"]]).toEqual([first.text, first.headers["webhook-id"]]);
  expect(new Set(all.map(({ headers }) => headers["webhook-id"])).size).toBe(3);
});

test("a failure is told of as it was, even if the run is retried before it is sent", async () => {
  const acme = await subscriber({}, firstThen(fails(503, "", { "retry-after": "1" }), {}));
  modelIsDown = true;
  const { run_id } = await acme.run();
  modelIsDown = false;
  await acme.receives(1);
  await acme.ok("POST", `/runs/${run_id}/retry`);
  await acme.lists({ occasion: "run.completed", status: "delivered" }, { status: "delivered", attempts: 2 });

  const [refused, again] = acme.received().filter(({ body }) => body.type === "run.failed");
  expect(again.body.data).toMatchObject({ status: "failed", final_answer: null, error: { code: expect.any(String) } });
  expect(again.text).toBe(refused.text);
  expect(again.at - refused.at).toBeGreaterThanOrEqual(1_000);
});

test("a webhook hears only of its events, its workflow and its organisation", async () => {
  const [acme, globex] = [await subscriber({ events: ["run.failed"] }), await subscriber()];
  const workflow = await acme.workflow();
  const narrow = await acme.ok("POST", "/webhooks", { ...acme.body, events: EVENTS, workflow_id: "workflow-1" });
  await acme.run();
  const { run_id } = await acme.ok("POST", `/workflows/${workflow}/execute?wait=60`);
  await acme.receives(1);

  expect((await acme.ok("GET", "/deliveries")).data).toMatchObject([{ run_id, webhook_id: narrow.id }]);
  expect((await acme.ok("GET", `/deliveries?webhook_id=${narrow.name}`)).data).toHaveLength(1);
  expect([await acme.listed(), (await globex.ok("GET", "/deliveries")).data]).toEqual([[], []]);
  expectRefusal(await globex.send("GET", `/webhooks/${narrow.id}`), 404, "no webhook");
  expectRefusal(await globex.send("POST", "/webhooks", { ...globex.body, workflow_id: workflow }), 404, "no workflow");
});

const LATER = { "retry-after": "600" };
test.each([
  { reply: fails(410), status: "failed", error: "HTTP 410" },
  { reply: fails(404, `Not ${SECRET}`, LATER), status: "pending", error: "HTTP 404: Not [redacted]" },
  {
    reply: fails(307, "", { ...LATER, location: "/moved" }),
    status: "pending",
    error: "HTTP 307 (a redirect, not followed)",
  },
  { reply: fails(429, "", { "retry-after": "90000" }), status: "failed", error: "HTTP 429" },
])("$error leaves a delivery $status", async ({ reply, status, error }) => {
  const acme = await subscriber({ secret: SECRET }, reply);
  await acme.run();
  await acme.lists({ status, error, attempts: 1 });
  expect(app.world.toolCalls.filter(({ url }) => url === "/moved")).toEqual([]);
});

test("an unlisted private address gets nothing, and a mended webhook gets the event again", async () => {
  await using unlisted = await startWorld();
  const acme = await subscriber({ url: unlisted.url });
  await acme.run();
  const [{ id }] = await acme.lists({ status: "failed", error: expect.stringContaining("PAWL_ALLOW_HOSTS") });
  expect(unlisted.toolCalls).toEqual([]);

  await acme.ok("PUT", `/webhooks/${acme.webhook.id}`, {
    url: `${app.world.url}/${acme.org}`,
    events: EVENTS,
    name: "new",
  });
  await acme.ok("POST", `/deliveries/${id}/retry`);
  expect(verified(acme.webhook.secret, (await acme.receives(1))[0]).type).toBe("run.completed");
});

test("what a deleted webhook was still owed is skipped", async () => {
  const acme = await subscriber({}, fails(503, "", LATER));
  await acme.run();
  const [{ id }] = await acme.lists({ attempts: 1 });
  await acme.ok("DELETE", `/webhooks/${acme.webhook.id}`);
  await acme.ok("POST", `/deliveries/${id}/retry`);
  await acme.lists({ status: "skipped", attempts: 1 });
});

test("a receiver that hangs, with more events than there are slots, holds up no other organisation", async () => {
  const { open, opened } = latch();
  const [slow, other] = [await subscriber({}, () => opened.then(() => ({}))), await subscriber()];
  await Promise.all(Array.from({ length: 13 }, () => slow.ok("POST", "/webhooks", slow.body)));
  await Promise.all(Array.from({ length: 10 }, () => slow.run()));
  await slow.receives(16);
  await other.run();
  await other.receives(1);
  expect(slow.received()).toHaveLength(16);

  open();
  expect(new Set((await slow.receives(140)).map(({ headers }) => headers["webhook-id"])).size).toBe(140);
});

test("while MongoDB is slow to claim, no other claim is sent, and then one takes all that has gathered", async () => {
  const acme = await subscriber();
  const { open, opened } = latch();
  const { claimIfStillDue } = Deliveries.prototype;
  using claims = vi.spyOn(Deliveries.prototype, "claimIfStillDue").mockImplementation(function (...args) {
    return opened.then(() => claimIfStillDue.apply(this, args));
  });

  await acme.run();
  await eventually(async () => expect(claims).toHaveBeenCalled());
  for (let run = 0; run < 10; run++) await acme.run();
  await acme.lists(...Array(11).fill({ status: "pending" }));
  expect(claims).toHaveBeenCalledOnce();

  open();
  await acme.receives(11);
  expect(claims.mock.calls[1][0].filter(({ org }) => org === acme.org)).toHaveLength(10);
});

test("an organisation with no webhook never touches the deliveries", async () => {
  let run_id = "";
  const operations = await operationsOf(app, async () => {
    ({ run_id } = await app.run());
    await eventually(async () => expect(await app.listed("completed")).toContain(run_id));
    await app.status(run_id);
  });
  const touched = operations.filter((operation) => JSON.stringify(operation).includes(run_id)).map(({ ns }) => ns);
  expect(touched).toContain(`${app.db.databaseName}.traces`);
  expect(operations.filter(({ ns, op }) => ns.endsWith(".deliveries") && op === "insert")).toEqual([]);
  expect(touched).not.toContain(`${app.db.databaseName}.deliveries`);
});

test("a crash between a run's end and its projection delivers once, before or after the event was queued", async () => {
  const acme = await subscriber({ events: ["run.cancelled"] });
  const runs = [await acme.run("Ask."), await acme.run("Ask.")];
  const [before, after] = await Promise.all(runs.map(({ run_id }) => Journal.open(app.runtime, run_id, acme.org)));
  for (const journal of [before, after]) await journal.append({ type: "cancelled", by: "a test" }, Date.now(), true);
  vi.spyOn(app.runtime.store.runs, "projectUnlessNewer").mockRejectedValueOnce(new Error("crash"));
  await expect(settle(app.runtime, after)).rejects.toThrow("crash");

  await eventually(async () => expect((await acme.ok("GET", "/runs?status=cancelled")).data).toHaveLength(2));
  await acme.lists({ status: "delivered", attempts: 1 }, { status: "delivered", attempts: 1 });
  expect(
    acme
      .received()
      .map(({ body }) => body.data.run_id)
      .sort(),
  ).toEqual(runs.map(({ run_id }) => run_id).sort());
});

test.each([
  ['"run.started" is not supported', { events: ["run.started"] }],
  ["events:", { events: [] }],
  ["url: must be an http", { url: "https://user:word@a.example/" }],
  ["url: takes no secret", { url: "https://a.example/orgconfig:token" }],
  ["secret: must be whsec_", { secret: "a long password, but not in Base64" }],
  ["secret: must be whsec_", { secret: "whsec_c2hvcnQ=" }],
  // The last character holds bits that belong to no byte, so no library could sign with it.
  ["must be whsec_", { secret: "whsec_AAAAAAAAAAAAAAAAAAAAAB==" }],
  ["event: is not a known field", { event: "run.failed" }],
])("a webhook is refused with %s", async (naming, fields) => {
  expectRefusal(await app.send("POST", "/webhooks", { url: app.world.url, events: EVENTS, ...fields }), 400, naming);
});

// Last, since the app cannot open its secrets afterwards.
test("a secret is shown only when it is generated, is stored encrypted, and is rotated with the rest", async () => {
  const { ok, send, webhook, org } = await subscriber({ secret: SECRET });
  const body = { url: webhook.url, events: EVENTS };
  const { secret, id } = await ok("PUT", "/webhooks/named", body);
  expect(secret).toMatch(/^whsec_.{44}$/);
  const later = [webhook, await ok("PUT", "/webhooks/named", body), await ok("GET", `/webhooks/${id}`)];
  const stored = () => app.db.collection("definitions").findOne({ _id: id });
  expect(JSON.stringify([later, await ok("GET", "/webhooks"), await stored(), app.logs])).not.toContain("whsec_");

  const PAWL_SECRET = "another secret for tests, of 32 or more characters";
  await rotateSecrets(readSettings({ ...app.env, PAWL_SECRET, PAWL_SECRET_PREVIOUS: app.env.PAWL_SECRET }));
  expect(new Cipher(PAWL_SECRET).open((await stored()).sealed, `${org}/webhook/named`)).toBe(secret);

  // A new secret in its place would have the receiver turn down every event.
  expectRefusal(await send("PUT", "/webhooks/named", body), 400, "give it again");
});
