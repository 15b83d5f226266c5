import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, inject, test } from "vitest";
import { startTestApp } from "../support/app.ts";
import { startInspectedApp } from "../support/durability.ts";
import { asScripted, byEmail, mailbox, newAddress, pauseOn, visit } from "../support/mail.ts";
import { appends, startMongoProxy } from "../support/mongo-proxy.ts";
import { callsTool } from "../support/replies.ts";
import { sharedApp } from "../support/scenes.ts";
import { inSlack, sharedSlack } from "../support/slack.ts";
import { soon } from "../support/waiting.ts";
import { latch } from "../support/world.ts";

const mail = mailbox();
const slack = await sharedSlack();
const app = sharedApp({ replies: asScripted, env: { ...mail.env, ...slack.env } });
const refund = callsTool("refund", { usd: 140 });

test.for([0, 1, 2])(
  "of twenty decisions at once by API, email and Slack, one wins and the rest are told (round %i)",
  async (round) => {
    await slack.install(app);
    const channel = `C${round}`;
    const addresses = Array.from({ length: 7 }, () => newAddress());
    const { id, runId, approval, paid, until } = await pauseOn(app, refund, {
      to: addresses[0],
      approval: { notify: [...byEmail(...addresses), inSlack(channel)] },
    });
    const card = await slack.card(channel);
    const links = await Promise.all(addresses.map(async (to) => (await mail.email(to)).link));

    // `told` is what the sender learns of a decision that came first.
    const channels = [
      async (n: number, approved: boolean) => {
        const { status, text } = await visit(links[n], { decision: approved ? "approve" : "reject" });
        return { channel: "email", by: addresses[n], approved, told: status === 200 ? undefined : text };
      },
      async (_: number, approved: boolean) => {
        const { status, body } = await app.send("POST", `/approvals/${id}`, { approved });
        expect([200, 409]).toContain(status);
        return { channel: "api", by: "local", approved, told: body.error?.message };
      },
      async (n: number, approved: boolean) => {
        const by = `U${round}${n}`;
        expect(await slack.click(card, approved ? "approve" : "reject", by)).toMatchObject({ status: 200 });
        const isWinner = (await approval()).decided_by === by;
        const whisper = isWinner ? undefined : await soon(() => slack.whispers.find(({ user }) => user === by));
        return { channel: "slack", by, approved, told: whisper?.text };
      },
    ];
    const results = await Promise.all(
      Array.from({ length: 20 }, (_, n) => channels[(n + round) % 3](Math.floor(n / 3), (n + round) % 2 === 0)),
    );

    const [winner, ...others] = results.filter(({ told }) => told === undefined);
    expect(others).toEqual([]);
    const outcome = new RegExp(`${winner.approved ? "approved" : "rejected"} by ${winner.by}`, "i");
    for (const result of results) if (result !== winner) expect(result.told).toMatch(outcome);

    await until("completed");
    expect(paid()).toHaveLength(winner.approved ? 1 : 0);
    expect((await app.ok("GET", `/agents/${runId}/trace`)).reasoning_trace[0].decisions).toMatchObject([
      { approved: winner.approved, decided_by: winner.by, channel: winner.channel },
    ]);
    expect((await slack.rewritten(card)).text).toMatch(outcome);
  },
);

/** Holds the next entry of this type on its way to MongoDB, so that a rival can land first. */
function hold(proxy: Awaited<ReturnType<typeof startMongoProxy>>, type: string) {
  const [arrival, release] = [latch(), latch()];
  proxy.trap(appends(type), async (forward) => {
    arrival.open();
    await release.opened;
    return forward();
  });
  return { held: arrival.opened, release: release.open };
}

describe.concurrent("a decision that is on its way", () => {
  test("loses to an expiry that lands first, and nothing is paid", async () => {
    await using proxy = await startMongoProxy(inject("mongoUrl"));
    await using own = await startInspectedApp({ via: proxy.url, replies: asScripted, env: mail.env });
    const decision = hold(proxy, "decided");
    const { link, paid, until, approval } = await pauseOn(own, refund, { approval: { timeout_seconds: 3 } });
    const deciding = visit(link, { decision: "approve" });
    await decision.held;
    await own.world.until(() => own.world.modelRequests.length === 2);
    decision.release();

    expect(await deciding).toMatchObject({ status: 410, text: expect.stringContaining("with no decision") });
    await until("completed");
    expect(await approval()).toMatchObject({ status: "expired" });
    expect(paid()).toEqual([]);
  });

  test("wins over an expiry that lands second, and is paid once", async () => {
    await using proxy = await startMongoProxy(inject("mongoUrl"));
    await using own = await startInspectedApp({ via: proxy.url, replies: asScripted, env: mail.env });
    const decision = hold(proxy, "decided");
    const { id, runId, paid, until, approval } = await pauseOn(own, refund, { approval: { timeout_seconds: 3 } });
    const { expires_at } = await approval();
    await own.stopWorkers();
    const deciding = own.send("POST", `/approvals/${id}`, { approved: true });
    await decision.held;
    // The worker must find the approval overdue and still open, and then lose.
    await sleep(Math.max(Date.parse(expires_at) - Date.now(), 0));
    const expiry = hold(proxy, "expired");
    await own.addWorker();
    await expiry.held;
    decision.release();
    expect(await deciding).toMatchObject({ status: 200 });
    expiry.release();

    await until("completed");
    expect(await own.entryTypes(runId)).not.toContain("expired");
    expect(paid()).toHaveLength(1);
  });

  test("loses to a cancel that lands first, and nothing is paid", async () => {
    await using proxy = await startMongoProxy(inject("mongoUrl"));
    await using own = await startInspectedApp({ via: proxy.url, replies: asScripted, env: mail.env });
    const decision = hold(proxy, "decided");
    const { link, runId, paid } = await pauseOn(own, refund);
    const deciding = visit(link, { decision: "approve" });
    await decision.held;
    // One ingress sends one write at a time, so the cancel goes through a second.
    await using other = await startTestApp({ worker: false, env: own.env });
    await other.ok("POST", `/runs/${runId}/cancel`);
    decision.release();

    expect(await deciding).toMatchObject({ status: 409, text: expect.stringContaining("Withdrawn") });
    await own.stopWorkers();
    expect(await own.entryTypes(runId)).toEqual(["reply", "asked", "cancelled"]);
    expect(paid()).toEqual([]);
  });
});

test("a cancel that follows a decision stops the call, if it has not started", async () => {
  await using own = await startInspectedApp({ replies: asScripted, env: mail.env });
  const { link, runId, paid, approval } = await pauseOn(own, refund);
  await own.stopWorkers();
  await visit(link, { decision: "approve" });
  await own.ok("POST", `/runs/${runId}/cancel`);
  await own.addWorker();

  await soon(async () => (await own.jobs()).length === 0);
  expect(await approval()).toMatchObject({ status: "approved" });
  expect(await own.entryTypes(runId)).toEqual(["reply", "asked", "decided", "cancelled"]);
  expect(paid()).toEqual([]);
});
