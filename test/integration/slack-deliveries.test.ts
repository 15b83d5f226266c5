import mongoose from "mongoose";
import { afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { refundDesk } from "../support/gates.ts";
import { expectRefusal } from "../support/scenes.ts";
import { BOT_TOKEN, buttonsOf, inSlack, SIGNING_SECRET, sharedSlack } from "../support/slack.ts";
import { shownIn } from "../support/slack-limits.ts";
import { fails, latch } from "../support/world.ts";

const slack = await sharedSlack();
const { app, play } = refundDesk(slack.env);
beforeAll(() => slack.install(app));

const playIn = (channel: string, more = {}) => play({ approval: { notify: [inSlack(channel)], ...more } });
const refuses = (error: string) => () => ({ ok: false, error });
/** The run's deliveries, once they have these statuses. */
const deliveries = async ({ when }, ...statuses: string[]) =>
  (await when((run) => `${run.deliveries.map(({ status }) => status)}` === `${statuses}`)).deliveries;

/** So that an earlier test's message does not meet the trouble that is meant for the next. */
afterEach(() =>
  vi.waitUntil(async () => (await app.ok("GET", "/deliveries?status=pending")).data.length === 0, 30_000),
);

async function expectSettled(card, says: string | RegExp) {
  await slack.rewritten(card);
  expect(shownIn(card.blocks)).toMatch(says);
  expect(buttonsOf(card)).toEqual([]);
}

describe("a card says how it was settled, and loses its buttons", () => {
  test.each([
    ["Approved by U1 in Slack", (_, card) => slack.click(card, "approve")],
    ["Rejected by U1 in Slack", (_, card) => slack.click(card, "reject")],
    ["Approved by local through the API", ({ decide }) => decide({ approved: true })],
    ["Withdrawn", ({ run }) => app.ok("POST", `/runs/${run.run_id}/cancel`)],
  ])("%s", async (says, settle) => {
    const channel = says.replaceAll(" ", "-");
    const scene = await playIn(channel);
    const card = await slack.card(channel);
    await settle(scene, card);
    await expectSettled(card, says);
  });

  test("Expired", async () => {
    await playIn("#quiet", { timeout_seconds: 1.5 });
    await expectSettled(await slack.card("#quiet"), "Expired");
  });

  test("though it was still on its way at the time", async () => {
    const [arrived, answered] = [latch(), latch()];
    slack.trouble("chat.postMessage", () => {
      arrived.open();
      return answered.opened.then(() => "go on");
    });
    const { decide, when } = await playIn("#slow");
    await arrived.opened;
    await decide({ approved: false });
    // The rewrite has been looked at, and put off.
    await when(({ deliveries: [, rewrite] }) => rewrite.next_attempt_at > rewrite.created_at);
    answered.open();
    await expectSettled(await slack.card("#slow"), "Rejected");
  });
});

test("an approval that waits is brought up again and then escalated, and one decision settles every card", async () => {
  const escalate = { after_seconds: 0.5, notify: [inSlack("#leads", ["U9"])] };
  const scene = await play({ approval: { notify: [inSlack("#desk", ["U1"])], remind_after_seconds: 0.25, escalate } });
  const cards = await Promise.all([slack.card("#desk"), slack.card("#desk", 1), slack.card("#leads")]);
  const [reminder, escalation] = ["Reminder", "Escalated"].map((word) =>
    cards.find(({ text }) => text.startsWith(word)),
  );
  const askedAt = Date.parse(scene.asked.created_at);
  expect([reminder.to, escalation.to]).toEqual(["#desk", "#leads"]);
  expect(reminder.at - askedAt).toBeGreaterThanOrEqual(250);
  expect(escalation.at - askedAt).toBeGreaterThanOrEqual(500);

  await slack.click(escalation, "approve", "U9");
  for (const card of cards) await expectSettled(card, "Approved by U9");
  const sent = await deliveries(scene, ...Array(6).fill("delivered"));
  expect(sent.map(({ occasion }) => occasion)).toEqual([
    "request",
    "reminder",
    "escalation",
    "outcome",
    "outcome",
    "outcome",
  ]);
  await scene.until("completed");
  expect(scene.paid()).toHaveLength(1);
});

describe("when Slack is in trouble", () => {
  test("a card waits as long as Retry-After says, and is then posted once", async () => {
    slack.trouble("chat.postMessage", fails(429, "", { "retry-after": "2" }));
    const scene = await playIn("#busy");
    const [waiting] = (await scene.when((run) => run.deliveries[0]?.error)).deliveries;
    expect(waiting).toMatchObject({ status: "pending", error: expect.stringContaining("rate-limit") });
    expect(await deliveries(scene, "delivered")).toMatchObject([{ attempts: 2 }]);
    const [first, second] = slack.calls.filter(({ args }) => args.channel === "#busy");
    expect(second.at - first.at).toBeGreaterThanOrEqual(2_000);
  });

  test("a card is tried again by itself after any error that may pass", async () => {
    const troubles = [
      fails(503),
      fails(408),
      fails(429),
      refuses("internal_error"),
      refuses("team_added_to_org"),
      fails(200, "<html>Back soon</html>"),
      fails(200, { message: "A gateway's own JSON." }),
      (_, response) => void response.destroy(),
    ];
    slack.trouble("chat.postMessage", ...troubles);
    const scene = await play({ approval: { notify: troubles.map((_, n) => inSlack(`#flaky-${n}`)) } });
    const { deliveries } = await scene.when(
      (run) => run.deliveries.filter(({ status }) => status !== "pending").length === troubles.length,
    );
    expect(deliveries).toMatchObject(troubles.map(() => ({ status: "delivered", attempts: 2 })));
    expect(app.logs.join(), "a broken connection is named").toContain("Slack did not answer: other side closed");
  });

  test("ok: false fails the delivery where the run shows it, with the repair, and it can be sent again", async () => {
    slack.trouble("chat.postMessage", refuses("not_in_channel"));
    const scene = await playIn("#private");
    const [failed] = await deliveries(scene, "failed");
    expect(failed).toMatchObject({ approval_id: scene.asked.id, to: "#private", attempts: 1 });
    expect(failed.error).toMatch(/not_in_channel.*invite/i);
    expect((await app.ok("GET", "/deliveries?status=failed")).data).toContainEqual(failed);

    await app.ok("POST", `/deliveries/${failed.id}/retry`);
    expect((await deliveries(scene, "delivered"))[0]).not.toHaveProperty("error");
    expectRefusal(await app.send("POST", `/deliveries/${failed.id}/retry`), 409, "already in Slack");
    await slack.click(await slack.card("#private"), "approve");
    await scene.until("completed");
  });

  test("a rewrite that failed can be sent again", async () => {
    const scene = await playIn("#locked");
    const card = await slack.card("#locked");
    slack.trouble("chat.update", refuses("cant_update_message"));
    await scene.decide({ approved: false });
    const [, failed] = await deliveries(scene, "delivered", "failed");
    await app.ok("POST", `/deliveries/${failed.id}/retry`);
    await expectSettled(card, "Rejected");
  });

  test("a card that was never posted is not posted once the approval is settled", async () => {
    slack.trouble("chat.postMessage", refuses("channel_not_found"));
    const scene = await playIn("#gone");
    const [failed] = await deliveries(scene, "failed");
    await scene.decide({ approved: true });
    await app.ok("POST", `/deliveries/${failed.id}/retry`);
    await deliveries(scene, "skipped", "skipped");
    expect(slack.cards.filter(({ to }) => to === "#gone")).toEqual([]);
  });

  test("clicks are answered, and the run goes on, while every call to Slack hangs", async () => {
    const scene = await play({ approval: { notify: [inSlack("#hung", ["U1"])] } });
    const card = await slack.card("#hung");
    const { open, opened } = latch();
    const held = [];
    const hangs = (_, response) => opened.then(() => ({ ok: true }), void held.push(response));
    for (const method of ["views.open", "chat.postEphemeral", "chat.update"]) slack.trouble(method, hangs);

    for (const [button, user] of [
      ["respond", "U1"],
      ["approve", "U9"],
      ["approve", "U1"],
    ]) {
      const [sentAt, before] = [Date.now(), held.length];
      expect((await slack.click(card, button, user)).status).toBe(200);
      expect(Date.now() - sentAt).toBeLessThan(3_000);
      // Pawl had not given up on its call, so its answer cannot have waited for it.
      await expect.poll(() => held[before]?.destroyed, { interval: 10 }).toBe(false);
    }
    await scene.until("completed");
    open();
  });
});

test("a missing or wrong bot token fails the delivery, and names the secret", async () => {
  await app.ok("DELETE", "/org-config/slack:bot_token");
  const scene = await playIn("#tokens");
  const [{ id, error }] = await deliveries(scene, "failed");
  expect(error).toContain('no secret "slack:bot_token"');

  await app.ok("POST", "/org-config", { key: "slack:bot_token", value: "xoxb-revoked" });
  await app.ok("POST", `/deliveries/${id}/retry`);
  expect((await deliveries(scene, "failed"))[0].error).toMatch(/invalid_auth.*slack:bot_token/);

  await app.ok("POST", "/org-config", { key: "slack:bot_token", value: "xoxb-copied-in-part…" });
  await app.ok("POST", `/deliveries/${id}/retry`);
  expect((await deliveries(scene, "failed"))[0].error).toMatch(/slack:bot_token.*store it again/);

  // As it comes from a file or a shell.
  await app.ok("POST", "/org-config", { key: "slack:bot_token", value: `${BOT_TOKEN}\n` });
  await app.ok("POST", `/deliveries/${id}/retry`);
  await deliveries(scene, "delivered");
});

test("Slack's secrets are nowhere in clear, even after its errors quote the token", async () => {
  const quotesToken = ({ headers }) => ({ ok: false, error: `bad_token_${headers.authorization.split(" ")[1]}` });
  for (const method of ["chat.postMessage", "views.open"]) slack.trouble(method, quotesToken);
  const scene = await playIn("#echo");
  const [{ id, error }] = (await scene.when((run) => run.deliveries[0]?.error)).deliveries;
  expect(error).toContain("bad_token_[redacted]");

  await using client = new mongoose.mongo.MongoClient(app.env.MONGODB_URI);
  const stored = await Promise.all((await client.db().collections()).map((one) => one.find().toArray()));
  await app.ok("POST", `/deliveries/${id}/retry`);
  await slack.click(await slack.card("#echo"), "respond");
  await expect.poll(() => app.logs.join()).toMatch(/A reply to Slack failed: [^\n]*\[redacted\]/);

  const everywhere = JSON.stringify([stored, app.logs, slack.calls, scene.prompts()]);
  expect([BOT_TOKEN, SIGNING_SECRET].filter((secret) => everywhere.includes(secret))).toEqual([]);
});
