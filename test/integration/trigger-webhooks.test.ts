import { randomUUID } from "node:crypto";
import { describe, expect, test, vi } from "vitest";
import { startTestApp } from "../support/app.ts";
import { startInspectedApp } from "../support/durability.ts";
import { runPawl } from "../support/processes.ts";
import { answers } from "../support/replies.ts";
import { eachRun, expectRefusal, sharedApp, withKey } from "../support/scenes.ts";
import { SENDERS } from "../support/senders.ts";
import { parse } from "../support/world.ts";

const app = sharedApp({ replies: eachRun(answers("Done.")) });

const EVENT = '{"id": "evt_1",\n  "note": "né"}';
const OTHER_SECRET = `whsec_${Buffer.from("another sender's secret").toString("base64")}`;
const MINUTE = 60_000;

async function post(url, body, headers = {}) {
  const response = await fetch(url, { method: "POST", headers, body });
  return { status: response.status, body: parse(await response.text()) };
}

async function hook(scheme, fields = {}, on = app) {
  const tag = randomUUID();
  const workflow_id = await on.workflow({ objective: "Note: {{input.note}}" });
  const definition = { workflow_id, type: "webhook", scheme, tags: [tag], ...fields };
  const trigger = await on.ok("POST", "/triggers", definition);
  const signed = (body, { secret = trigger.secret ?? fields.secret, ...event } = {}) =>
    SENDERS[scheme](secret, body, { id: "evt_1", ...event });
  return {
    ...trigger,
    definition,
    signed,
    deliver: (body = EVENT, event = {}, headers = {}) =>
      post(trigger.url, body, { ...signed(body, event), ...headers }),
    runs: async () => (await on.ok("GET", `/runs?tag=${tag}`)).data.map(({ run_id }) => run_id),
  };
}

async function objectiveOf({ body: { run_id } }) {
  await app.until(run_id, "completed");
  return (await app.ok("GET", `/runs/${run_id}/iterations/1`)).request.messages[1].content;
}

describe.each(Object.keys(SENDERS))("the scheme %s", (scheme) => {
  test("ten deliveries of one event at once, and one later, make one run; another event makes another", async () => {
    const { deliver, runs } = await hook(scheme);
    const replies = await Promise.all(Array.from({ length: 10 }, () => deliver()));
    const [runId] = await runs();
    expect(await objectiveOf(replies[0])).toBe("Note: né");
    replies.push(await deliver(EVENT, { at: Date.now() + MINUTE }));
    expect(replies).toEqual(Array(11).fill({ status: 202, body: { run_id: runId } }));

    await deliver('{"id": "evt_2", "note": "b"}', { id: "evt_2" });
    expect(await runs()).toHaveLength(2);
  });

  test("a missing, wrong or stale proof makes no run", async () => {
    const { url, signed, deliver, runs } = await hook(scheme);
    const garbled = Object.fromEntries(Object.keys(signed(EVENT)).map((name) => [name, "v1,=é"]));
    const replies = [
      await post(url, EVENT),
      await post(url),
      await post(url, EVENT, garbled),
      await deliver(EVENT, { secret: OTHER_SECRET }),
    ];
    if (scheme !== "token") replies.push(await post(url, `${EVENT} `, signed(EVENT)));
    if (scheme === "standard" || scheme === "stripe") {
      for (const skew of [-6, 6]) replies.push(await deliver(EVENT, { at: Date.now() + skew * MINUTE }));
    }
    for (const reply of replies) expectRefusal(reply, 401, "secret");
    expect(await runs()).toEqual([]);
  });

  test("the bytes are verified as sent, even where they are not the UTF-8 that they claim", async () => {
    const { deliver } = await hook(scheme);
    const body = Buffer.concat([Buffer.from('\uFEFF{"note": "'), Buffer.from([0xe9]), Buffer.from('"}')]);
    expect((await deliver(body, {}, { "content-type": "application/json; charset=utf-8" })).status).toBe(202);
  });
});

describe("senders' own ways", () => {
  test("GitHub's ping is answered and starts nothing, under whatever event name it is replayed", async () => {
    const { deliver, runs } = await hook("github", { secret: "a phrase, with spaces" });
    const ping = '{"zen": "Keep it simple.", "hook_id": 1, "note": "a"}';
    for (const event of ["ping", "push"]) {
      expect(await deliver(ping, {}, { "x-github-event": event })).toEqual({ status: 200, body: { ignored: "ping" } });
    }
    expect(await runs()).toEqual([]);
  });

  test("GitHub's form encoding is unwrapped", async () => {
    const { deliver } = await hook("github");
    const form = `${new URLSearchParams({ payload: '{"note": "a+b & né"}' })}`;
    const reply = await deliver(form, {}, { "content-type": "application/x-www-form-urlencoded" });
    expect(await objectiveOf(reply)).toBe("Note: a+b & né");
  });

  test("any of Stripe's v1 signatures will do, and a retry with a changed body is the same event", async () => {
    const { url, signed, deliver } = await hook("stripe");
    const [time, right] = signed(EVENT)["stripe-signature"].split(",");
    const wrong = `v1=${"0".repeat(64)}`;
    const send = (...parts) => post(url, EVENT, { "stripe-signature": [time, ...parts].join(",") });
    expect((await send(wrong, right.replace("v1", "v0"))).status).toBe(401);
    const first = await send(wrong, right, wrong, "v0=abc");
    expect(first.status).toBe(202);
    expect(await deliver('{"id": "evt_1", "note": "né", "pending_webhooks": 1}')).toEqual(first);
  });

  test("Standard Webhooks may bear several signatures, and Svix's header names", async () => {
    const { url, signed } = await hook("standard");
    const headers = signed(EVENT);
    const first = await post(url, EVENT, {
      ...headers,
      "webhook-signature": `v1,AAAA ${headers["webhook-signature"]}`,
    });
    expect(first.status).toBe(202);
    const renamed = Object.entries(headers).map(([name, value]) => [name.replace("webhook", "svix"), value]);
    expect(await post(url, EVENT, renamed)).toEqual(first);
  });

  test("a token is taken in three places, stays out of the log, and without a key each request is a run", async () => {
    const { url, secret, runs } = await hook("token");
    await post(url, EVENT, { authorization: `Bearer ${secret}` });
    await post(url, EVENT, { "x-pawl-token": secret, authorization: "Bearer the-proxy's" });
    await post(`${url}?token=${secret}&source=crm`, EVENT);
    expect((await post(`${url}?token=`, EVENT)).status).toBe(401);
    expect(await runs()).toHaveLength(3);
    expect(app.logs.join()).not.toContain(secret);
  });
});

test("a condition that is false, or cannot be evaluated, gives 200 and no run", async () => {
  const { url, deliver, runs } = await hook("stripe", { condition: { greaterThan: ["@input.cents", 100] } });
  const send = (cents) => deliver(JSON.stringify({ note: "a", cents }));
  expect(await send(100)).toEqual({ status: 200, body: { ignored: "condition_false" } });
  for (const cents of [undefined, "500"]) {
    expect(await send(cents)).toEqual({ status: 200, body: { ignored: "condition_unknown" } });
  }
  expect((await post(url, '{"cents": 1}')).status).toBe(401);
  expect(await runs()).toEqual([]);
  expect((await send(101)).status).toBe(202);
});

test("the body is never expanded as a template", async () => {
  const note = "{{input.id}} @input.id orgconfig:key";
  const { deliver } = await hook("token");
  expect(await objectiveOf(await deliver(JSON.stringify({ id: "evt_1", note })))).toBe(`Note: ${note}`);
});

test("a genuine request that cannot start a run is told why", async () => {
  const { deliver, workflow_id, runs } = await hook("token");
  for (const body of ["[]", "{", "a=b"]) expectRefusal(await deliver(body), 400, "body: must be a JSON object");
  expectRefusal(await deliver("{}"), 400, "input.note");
  expectRefusal(await deliver("x".repeat(5_000_000)), 413, "limit");
  await app.ok("DELETE", `/workflows/${workflow_id}`);
  expectRefusal(await deliver(), 404, "no workflow");
  expect(await runs()).toEqual([]);
});

test("two triggers that get the same event each start a run", async () => {
  const [one, other] = [await hook("stripe"), await hook("stripe")];
  await app.ok("PUT", `/triggers/${other.id}`, { ...other.definition, workflow_id: one.workflow_id });
  expect((await one.deliver()).body.run_id).not.toBe((await other.deliver()).body.run_id);
});

test("deliveries do not each read the trigger or the workflow", async () => {
  const { deliver, runs } = await hook("token");
  const find = vi.spyOn(app.runtime.store.definitions, "find");
  await Promise.all(Array.from({ length: 30 }, (_, index) => deliver(EVENT, { id: `evt_${index}` })));
  expect(find.mock.calls.length).toBeLessThan(10);
  find.mockRestore();
  expect(await runs()).toHaveLength(30);
});

describe("managing a trigger", () => {
  test("a generated secret is shown once, outlives an edit and a new name, and ends when another is given", async () => {
    const { id, url, secret, definition, deliver } = await hook("standard");
    const first = await deliver();
    const edited = await app.ok("PUT", `/triggers/${id}`, { ...definition, name: "billing" });
    expect(edited).toMatchObject({ id, url, name: "billing" });
    expect(await deliver()).toEqual(first);

    const given = await app.ok("PUT", "/triggers/billing", { ...definition, secret: OTHER_SECRET });
    expect((await deliver()).status).toBe(401);
    expect(await deliver(EVENT, { secret: OTHER_SECRET })).toEqual(first);

    const seen = [edited, given, await app.ok("GET", "/triggers/billing"), await app.ok("GET", "/triggers"), app.logs];
    for (const value of [secret, OTHER_SECRET]) expect(JSON.stringify(seen)).not.toContain(value);
    await app.ok("DELETE", "/triggers/billing");
    expectRefusal(await deliver(EVENT, { secret: OTHER_SECRET }), 404, "no webhook trigger");
  });

  test("PUT creates one under a name, for a workflow given by its name", async () => {
    const workflow = await app.ok("GET", `/workflows/${await app.workflow()}`);
    const definition = { workflow_id: workflow.name, type: "webhook", scheme: "token" };
    expect(await app.send("PUT", "/triggers/crm", definition)).toMatchObject({
      status: 201,
      body: { name: "crm", workflow_id: workflow.id, secret: expect.stringMatching(/^\w{64}$/) },
    });
    expectRefusal(await app.send("POST", "/triggers", { ...definition, name: "crm" }), 409, "taken");
  });

  test("another organisation can neither reach it nor point one at the workflow", async () => {
    const { id, name, url, definition, signed } = await hook("token");
    const stranger = await withKey(app, "globex");
    expectRefusal(await stranger.send("GET", `/triggers/${id}`), 404, "no trigger");
    expectRefusal(await stranger.send("POST", "/triggers", definition), 404, "no workflow");
    for (const address of [url.replace("/acme/", "/globex/"), url.replace(id, name)]) {
      expectRefusal(await post(address, EVENT, signed(EVENT)), 404, "no webhook trigger");
    }
  });

  test.each([
    [{ type: "email" }, "type"],
    [{ scheme: "shopify" }, "scheme"],
    [{ cron: "* * * * *" }, "cron: is not a known field"],
    [{ secret: "" }, "secret"],
    [{ secret: "orgconfig:stripe" }, "the secret itself"],
    [{ secret: "whsec_pasted\n" }, "line break"],
    [{ scheme: "standard", secret: "not Base64!" }, "whsec_ and then Base64"],
    [{ condition: { equals: ["@input.a", 1] } }, "no operator"],
    [{ condition: { equal: ["@body.a", 1] } }, "the body is @input"],
    [{ tags: [""] }, "tags.0"],
  ])("%j is refused", async (fields, naming) => {
    const definition = { workflow_id: await app.workflow(), type: "webhook", scheme: "stripe", ...fields };
    expectRefusal(await app.send("POST", "/triggers", definition), 400, naming);
  });

  test("a change of scheme is refused if the kept secret does not suit it", async () => {
    const { id, definition } = await hook("github", { secret: "a phrase!" });
    const changed = { ...definition, scheme: "standard", secret: undefined };
    expectRefusal(await app.send("PUT", `/triggers/${id}`, changed), 400, "give a new one");
  });

  test("its secret is stored encrypted, and pawl secrets rotate takes it along", async () => {
    await using old = await startInspectedApp({ worker: false });
    const { id, secret, signed, definition } = await hook("github", {}, old);
    expect(JSON.stringify(await old.db.collection("definitions").find().toArray())).not.toContain(secret);

    const env = { MONGODB_URI: old.env.MONGODB_URI, PAWL_SECRET: "another secret for tests, as long as the first" };
    await using renewed = await startTestApp({ worker: false, env });
    const deliver = () => post(`${renewed.url}/hooks/acme/${id}`, EVENT, signed(EVENT));
    expectRefusal(await deliver(), 503, "PAWL_SECRET_PREVIOUS");
    expectRefusal(await renewed.send("PUT", `/triggers/${id}`, definition), 400, "give it again");
    await runPawl(["secrets", "rotate"], { ...env, PAWL_SECRET_PREVIOUS: old.env.PAWL_SECRET });
    expect((await deliver()).status).toBe(202);
  });
});
