import { describe, expect, test } from "vitest";
import { type InspectedApp, startInspectedApp } from "../support/durability.ts";
import { asScripted, byEmail, mailbox, newAddress, pauseOn, visit } from "../support/mail.ts";
import { callsTool } from "../support/replies.ts";
import { startRedis } from "../support/stores.ts";
import { eventually } from "../support/waiting.ts";

const mail = mailbox();
const refund = callsTool("refund", { usd: 140 });
const options = { replies: asScripted, env: mail.env };

/** Waits until Redis holds one job and no other: the run's timer for this moment. */
const parkedUntil = (app: InspectedApp, runId: string, dueAt: number) =>
  eventually(async () => expect(await app.jobs()).toMatchObject([{ id: `${runId}-${dueAt}`, state: "delayed" }]));

describe.concurrent("an approval that nobody decides", () => {
  test.for(["kept", "wiped before each"])("reminds, escalates and expires, with its timers %s", async (timers) => {
    await using redis = await startRedis();
    await using app = await startInspectedApp({ ...options, redisUrl: redis.url });
    const boss = newAddress("boss");
    const { runId, to, approval, deliveries, paid, until } = await pauseOn(app, refund, {
      approval: { remind_after_seconds: 2, escalate: { after_seconds: 4, notify: byEmail(boss) }, timeout_seconds: 8 },
    });
    const askedAt = Date.parse((await approval()).created_at);
    const wipe = async () => timers === "kept" || (await app.redis.flushall());

    await wipe();
    expect((await mail.email(to, 1)).subject).toBe("Reminder: Approval needed: refund");
    await wipe();
    expect((await mail.email(boss)).subject).toBe("Escalated: Approval needed: refund");
    await wipe();
    await until("completed");

    const alarms = (await app.traceOf(runId)).slice(2, 5);
    expect(alarms.map(({ type }) => type)).toEqual(["reminded", "escalated", "expired"]);
    for (const [n, seconds] of [2, 4, 8].entries())
      expect(alarms[n].at).toBeGreaterThanOrEqual(askedAt + seconds * 1000);
    expect((await deliveries()).map(({ occasion }) => occasion)).toEqual(["request", "reminder", "escalation"]);
    expect([await mail.count(to), await mail.count(boss)]).toEqual([2, 1]);
    expect(app.world.modelRequests[1].body.messages.at(-1).content).toContain("expired");
    expect(paid()).toEqual([]);
  });

  test("waits as one delayed job for its next deadline, which comes back after a wipe and goes with the decision", async () => {
    await using redis = await startRedis();
    await using app = await startInspectedApp({ ...options, redisUrl: redis.url });
    const boss = newAddress("boss");
    const { runId, approval, paid, until } = await pauseOn(app, refund, {
      approval: { escalate: { after_seconds: 0.5, notify: byEmail(boss) }, remind_after_seconds: 600 },
    });
    const remindAt = Date.parse((await approval()).created_at) + 600_000;
    const { link } = await mail.email(boss);
    await parkedUntil(app, runId, remindAt);
    await app.redis.flushall();
    await parkedUntil(app, runId, remindAt);

    await visit(link, { decision: "approve" });
    await until("completed");
    expect(await approval()).toMatchObject({ decided_by: boss });
    expect(paid()).toHaveLength(1);
    await eventually(async () => expect(await app.jobs()).toEqual([]));
  });

  test("fails its run if told to, and a retry asks again with a new link", async () => {
    await using app = await startInspectedApp(options);
    const { runId, to, link, paid, until } = await pauseOn(app, refund, {
      approval: { timeout_seconds: 3, on_timeout: "fail" },
    });
    expect(await until("failed")).toMatchObject({ error: { code: "approval_expired" } });
    await app.ok("POST", `/runs/${runId}/retry`);
    const again = await mail.email(to, 1);

    expect(await visit(link, { decision: "approve" })).toMatchObject({ status: 410 });
    expect(await visit(again.link, { decision: "approve" })).toMatchObject({ status: 200 });
    await until("completed");
    expect(paid()).toHaveLength(1);
  });
});
