import { describe, expect, inject, test } from "vitest";
import { apiClient } from "../support/api.ts";
import { startTestApp } from "../support/app.ts";
import { startInspectedApp } from "../support/durability.ts";
import {
  asScripted,
  byEmail,
  mailbox,
  newAddress,
  pauseOn,
  startScene,
  startSmtpProxy,
  visit,
} from "../support/mail.ts";
import { appends, startMongoProxy } from "../support/mongo-proxy.ts";
import { spawnIngress, spawnWorker } from "../support/processes.ts";
import { answers, callsTool } from "../support/replies.ts";
import { expectRefusal, pagesOf } from "../support/scenes.ts";
import { startMailpit } from "../support/stores.ts";
import type { Wire } from "../support/valid-history.ts";
import { eventually, soon } from "../support/waiting.ts";
import { latch } from "../support/world.ts";

const mail = mailbox();
const refund = callsTool("refund", { usd: 140 });
const APPROVE = { decision: "approve" };

/** The scene's only delivery, once it looks like this. */
const deliveryLike = ({ deliveries }: Wire, expected: object): Promise<Wire> =>
  eventually(async () => {
    const found = await deliveries();
    expect(found).toMatchObject([expected]);
    return found[0];
  });

// These come first, since they wait longest.
test.concurrent("a mail server that is slow for longer than a claim lasts holds up no step, and gets one copy", async () => {
  const receipt = latch();
  await using smtp = await startSmtpProxy("receipt", () => receipt.opened.then(() => undefined));
  await using app = await startInspectedApp({ replies: asScripted, env: { ...smtp.env, PAWL_CONCURRENCY: "1" } });
  const slow = await pauseOn(app, refund);
  const claimEnds = async () => (await app.db.collection("deliveries").findOne())?.dueAt;
  const firstClaimEnds = await claimEnds();

  await (await startScene(app, answers("Done."))).until("completed");
  await visit(slow.link, APPROVE);
  await slow.until("completed");
  expect(await slow.deliveries()).toMatchObject([{ status: "pending", attempts: 0 }]);

  await soon(() => Date.now() > firstClaimEnds + 1_500);
  expect(await slow.deliveries()).toMatchObject([{ status: "pending" }]);
  receipt.open();
  await deliveryLike(slow, { status: "delivered", attempts: 1 });
  expect([smtp.connections(), await mail.count(slow.to)]).toEqual([1, 1]);
});

describe.concurrent("a process is killed", () => {
  test("a worker, in mid-send: another sends the email", async () => {
    await using smtp = await startSmtpProxy("greeting", () => new Promise(() => {}));
    await using app = await startTestApp({ replies: asScripted, env: mail.env, worker: false });
    await using doomed = await spawnWorker({ ...app.env, ...smtp.env });
    const scene = await startScene(app, refund);
    await soon(smtp.connections);
    await doomed.kill();

    await app.addWorker();
    await deliveryLike(scene, { status: "delivered" });
    expect(await mail.count(scene.to)).toBe(1);
  });

  /** Kills the process that appends this entry, after MongoDB has stored it and before the process learns so. */
  async function killAfter(type: string) {
    const proxy = await startMongoProxy(inject("mongoUrl"));
    const via = (uri: string) => Object.assign(new URL(uri), { port: new URL(proxy.url).port }).href;
    const death = latch();
    const arm = (victim: { kill(): Promise<unknown> }) =>
      proxy.trap(appends(type), async (forward) => {
        await forward();
        await victim.kill();
        death.open();
      });
    return { ...proxy, via, arm, killed: death.opened };
  }

  test("a worker, between the pause and the notification: the email still comes", async () => {
    await using trap = await killAfter("asked");
    await using app = await startTestApp({ replies: asScripted, env: mail.env, worker: false });
    await using doomed = await spawnWorker({ ...app.env, MONGODB_URI: trap.via(app.env.MONGODB_URI) });
    trap.arm(doomed);
    const { runId, to } = await startScene(app, refund);
    await trap.killed;
    expect(await app.status(runId)).toMatchObject({ status: "paused", deliveries: [] });

    await app.addWorker();
    expect(await visit((await mail.email(to)).link, APPROVE)).toMatchObject({ status: 200 });
    expect(await mail.count(to)).toBe(1);
  });

  test("an ingress, between the decision and the enqueue: the run still resumes, and pays once", async () => {
    await using trap = await killAfter("decided");
    await using app = await startTestApp({ replies: asScripted, env: mail.env });
    await using doomed = await spawnIngress({ ...app.env, MONGODB_URI: trap.via(app.env.MONGODB_URI) });
    trap.arm(doomed);
    const { link, to, paid, until } = await pauseOn(app, refund);
    await expect(visit(link.replace(app.url, doomed.url), APPROVE)).rejects.toThrow("fetch failed");

    await until("completed");
    expect(paid()).toHaveLength(1);
    expect((await visit(link)).text).toContain(`Approved by ${to}`);
  });
});

describe.concurrent("a delivery that fails shows on its run", () => {
  test.for([
    { server: "is away", error: /ECONNREFUSED/, fail: (own) => own.halt(), mend: (own) => own.resume() },
    {
      server: "says later",
      error: /451/,
      fail: (own) => mailbox(own).refuseWith(451),
      mend: (own) => mailbox(own).refuseWith(),
    },
  ])("and is tried again at growing intervals while the server $server", async ({ error, fail, mend }) => {
    await using server = await startMailpit();
    await using app = await startTestApp({ replies: asScripted, env: mailbox(server).env });
    await fail(server);
    const scene = await startScene(app, refund);
    const failing = { status: "pending", error: expect.stringMatching(error), next_attempt_at: expect.any(String) };
    const { created_at, next_attempt_at } = await deliveryLike(scene, {
      ...failing,
      attempts: expect.toSatisfy((tries) => tries >= 2),
    });
    expect(Date.parse(next_attempt_at) - Date.parse(created_at)).toBeGreaterThanOrEqual(500 + 1_000);

    await mend(server);
    expect(await deliveryLike(scene, { status: "delivered" })).not.toHaveProperty("error");
    expect(await mailbox(server).count(scene.to)).toBe(1);
  });

  test("and after a refusal for good is sent again on request, but not once the approval is settled", async () => {
    await using server = await startMailpit();
    const own = mailbox(server);
    await using app = await startTestApp({ replies: asScripted, env: own.env });
    await own.refuseWith(550);
    const scene = await startScene(app, refund);
    const failed = await deliveryLike(scene, { status: "failed", attempts: 1, error: expect.stringContaining("550") });
    expect(failed).not.toHaveProperty("next_attempt_at");
    expect((await app.ok("GET", "/deliveries?status=failed")).data).toEqual([failed]);

    const retry = `/deliveries/${failed.id}/retry`;
    const stranger = apiClient(app.url, { "x-org-id": "globex" });
    expect((await stranger.ok("GET", "/deliveries")).data).toEqual([]);
    expectRefusal(await stranger.send("POST", retry), 404, "no such delivery");

    await own.refuseWith();
    await app.ok("POST", retry);
    await deliveryLike(scene, { status: "delivered", attempts: 2 });
    await visit((await own.email(scene.to)).link, APPROVE);
    expectRefusal(await app.send("POST", retry), 409, "settled");
    expect(await scene.deliveries()).toMatchObject([{ status: "delivered" }]);
  });

  test("and is tried again after a 503, which faults the session and not the message", async () => {
    const replies = ["503 Bad sequence of commands\r\n"];
    await using smtp = await startSmtpProxy("receipt", async () => replies.shift());
    await using app = await startTestApp({ replies: asScripted, env: smtp.env });
    await deliveryLike(await startScene(app, refund), { status: "delivered", attempts: 2 });
  });

  test("without the link, if the server quotes it", async () => {
    const to = newAddress();
    await using smtp = await startSmtpProxy("receipt", async () => `554 Blocked: ${(await mail.email(to)).link}\r\n`);
    await using app = await startTestApp({ replies: asScripted, env: smtp.env });
    const scene = await pauseOn(app, refund, { to });
    const { error } = await deliveryLike(scene, { status: "failed" });
    await soon(() => app.logs.join().includes("554 Blocked"));
    expect(error).toContain("554 Blocked");
    expect(error + app.logs.join()).not.toContain(scene.link.slice(-20));
  });

  test("and is given up after a day, or dropped once the approval is settled", async () => {
    await using server = await startMailpit();
    await using app = await startInspectedApp({ replies: asScripted, env: mailbox(server).env });
    await server.halt();
    const [old, settled] = [await startScene(app, refund), await startScene(app, refund)];
    for (const scene of [old, settled]) await deliveryLike(scene, { error: expect.any(String) });

    await app.db.collection("deliveries").updateOne({ runId: old.runId }, { $inc: { since: -86_400_000 } });
    await app.approve(settled.runId);
    await deliveryLike(old, { status: "failed", error: expect.stringContaining("ECONNREFUSED") });
    await deliveryLike(settled, { status: "skipped" });
  });

  test.for([
    { cause: "the worker has no SMTP_URL", env: { SMTP_URL: "" }, error: "SMTP_URL" },
    { cause: "the sender is no address", env: { SMTP_FROM: "Pawl <@>" }, error: "@" },
  ])("at once, if $cause", async ({ env, error }) => {
    await using app = await startTestApp({ replies: asScripted, env: mail.env, worker: false });
    await using _worker = await startTestApp({ env: { ...app.env, ...env } });
    const scene = await startScene(app, refund);
    await deliveryLike(scene, { status: "failed", attempts: 1, error: expect.stringContaining(error) });
  });
});

test.concurrent("two workers send each of many emails once, and the list pages through them all", async () => {
  await using app = await startTestApp({ replies: asScripted, env: mail.env });
  await app.addWorker();
  const addresses = Array.from({ length: 40 }, () => newAddress());
  const { deliveries } = await startScene(app, refund, { approval: { notify: byEmail(...addresses) } });
  await soon(async () => (await deliveries()).filter(({ status }) => status === "delivered").length === 40);

  expect(await Promise.all(addresses.map(mail.count))).toEqual(addresses.map(() => 1));
  const listed = (await pagesOf(app, "/deliveries?limit=15")).flat();
  expect(listed.map(({ to }) => to).sort()).toEqual(addresses.sort());
});
