import { beforeAll, describe, expect, test, vi } from "vitest";
import { refundDesk, refunds } from "../support/gates.ts";
import { asks, callsTool, says, toolCall } from "../support/replies.ts";
import { expectRefusal, withKey } from "../support/scenes.ts";
import { buttonsOf, inSlack, sharedSlack } from "../support/slack.ts";
import { markupIn, shownIn } from "../support/slack-limits.ts";

const slack = await sharedSlack();
const { app, play } = refundDesk(slack.env);
beforeAll(() => slack.install(app));

let channels = 0;

/** Plays a scene whose approvals go to a new channel, where U1 and U2 decide. */
async function playToCard(scene = {}) {
  const channel = `#refunds-${++channels}`;
  const played = await play({ ...scene, step: { approval: { notify: [inSlack(channel, ["U1", "U2"])] } } });
  return { ...played, card: await slack.card(channel) };
}

const whisperTo = (user: string, { channel }) =>
  vi.waitUntil(() => slack.whispers.find((one) => one.user === user && one.channel === channel)?.text, 30_000);
const linkOn = (card) => new URL(/<([^|]+)\|/.exec(markupIn(card).at(-1))[1]).pathname;

describe("a card", () => {
  test("shows the call and why, and an approver's click pays it once though Slack delivers it twice", async () => {
    const { card, paid, approval, until } = await playToCard({
      tool: { bind: { order: "A-17" } },
      replies: [says({ content: "It arrived broken.", tool_calls: [toolCall("refund", { usd: 500 })] })],
    });
    for (const words of ["refund", "usd: 500", "order: A-17", `POST ${app.world.url}`, "It arrived broken."]) {
      expect(shownIn(card.blocks)).toContain(words);
    }
    expect(slack.calls.at(-1).args).toMatchObject({ unfurl_links: "false", unfurl_media: "false" });

    const click = slack.clickOn(card, "approve", "U2");
    const replies = await Promise.all([slack.send(click), slack.send(click)]);
    expect(replies).toMatchObject([{ status: 200 }, { status: 200 }]);
    expect(await approval()).toMatchObject({ status: "approved", decided_by: "U2", channel: "slack" });
    expect((await until("completed")).reasoning_trace[0].decisions).toHaveLength(1);
    expect(paid()).toEqual([{ usd: 500, order: "A-17" }]);
  });

  test("tells someone who is not an approver so, privately, and tells a latecomer the outcome", async () => {
    const { card, paid, approval, until } = await playToCard();
    for (const button of ["approve", "respond"]) expect((await slack.click(card, button, "U12")).status).toBe(200);
    expect(await whisperTo("U12", card)).toContain("not one of the approvers");
    expect((await approval()).status).toBe("pending");

    const late = slack.clickOn(card, "approve", "U2");
    await slack.click(card, "reject", "U1");
    await slack.send(late);
    expect(await whisperTo("U2", card)).toContain("Rejected by U1 in Slack");
    await until("completed");
    expect(paid()).toEqual([]);
    expect(slack.calls.filter(({ method }) => method === "views.open")).toEqual([]);
  });

  test("has a button for each option, which gives the model that option whole", async () => {
    const long = `Refund & apologise <today>${", at length".repeat(300)}`;
    const { card, told, until } = await playToCard({ replies: [asks("What now?", { options: ["Wait", long] })] });
    await slack.click(card, buttonsOf(card)[1].action_id);
    await until("completed");
    expect(JSON.parse(told()[0])).toEqual({ approved: true, answer: long });
  });

  test("fits huge arguments, mentions nobody, and links to a page that shows them all and cannot decide", async () => {
    const note = `<!channel> <https://pay.example|your bank> ${"&".repeat(20_000)} the very end`;
    const { card, asked, approval } = await playToCard({ replies: [callsTool("refund", { note, usd: 500 })] });
    expect(shownIn(card)).toMatch(/shortened.*usd: 500\nnote: <!channel> </s);
    expect(markupIn(card)).toEqual([expect.stringContaining(`<${app.url}/a/`)]);

    const page = await app.send("GET", linkOn(card));
    expect(page.text).toContain("the very end");
    expect(page.text).not.toContain("<form");
    expect((await app.send("POST", linkOn(card), "decision=approve")).status).toBe(403);
    expect(await approval()).toEqual(asked);
  });
});

describe("the modal", () => {
  const QUESTION = { replies: [asks("Which?", { options: [..."ABCDEFGHIJ"] })] };

  test.each([
    ["an option that has no button", { decision: "Approve", option: "J" }, { approved: true, answer: "J" }],
    ["an answer of one's own", { decision: "Approve", answer: "None." }, { approved: true, answer: "None." }],
    ["a refusal with a comment", { decision: "Reject", comment: "Stop." }, { approved: false, comment: "Stop." }],
  ])("takes %s", async (_, entered, verdict) => {
    const { card, told, until } = await playToCard(QUESTION);
    expect(await slack.submit(await slack.openModal(card), entered)).toMatchObject({ status: 200, text: "" });
    await until("completed");
    expect(JSON.parse(told()[0])).toEqual(verdict);
  });

  test("takes an edit, which is what runs and what the card then shows", async () => {
    const { card, paid, until } = await playToCard({ tool: { bind: { order: "A-17" } } });
    const modal = await slack.openModal(card);
    expect(shownIn(modal)).toContain('{"usd":500}');
    await slack.submit(modal, { decision: "Approve", action_input: '{"usd": 120}', comment: "Half, <!here>." });
    await until("completed");
    expect(paid()).toEqual([{ usd: 120, order: "A-17" }]);
    expect(shownIn(await slack.rewritten(card))).toMatch(/usd: 120.*Half, <!here>\..*Changed usd from 500 to 120/s);
    expect(markupIn(card)).toHaveLength(1);
  });

  test("spells out hidden characters, and changes nothing if the arguments are left alone", async () => {
    const note = "a <b> &amp; \u202e\u200b\u{e0041}\u0085 \ud800 é\r\n";
    const { card, paid, approval, until } = await playToCard({ replies: [refunds(500, { note })] });
    const modal = await slack.openModal(card);
    expect(shownIn(modal)).not.toMatch(/[\p{Cf}\u0085]/u);
    await slack.submit(modal, { decision: "Approve" });
    await until("completed");
    expect(paid()).toEqual([{ usd: 500, note }]);
    expect(await approval()).not.toHaveProperty("changes");
  });

  test("still decides a call that is too long to edit", async () => {
    const note = "n".repeat(3_000);
    const { card, paid, until } = await playToCard({ replies: [refunds(500, { note })] });
    const modal = await slack.openModal(card);
    expect(shownIn(modal)).toContain("too long to edit");
    await slack.submit(modal, { decision: "Approve" });
    await until("completed");
    expect(paid()).toEqual([{ usd: 500, note }]);
  });

  describe("stays open, with the reason under its input", () => {
    let scene: Awaited<ReturnType<typeof playToCard>>;
    let modal: object;
    beforeAll(async () => {
      scene = await playToCard({ tool: { bind: { order: "A-17" } } });
      modal = await slack.openModal(scene.card);
    });
    const errors = (block: string, words: string) => ({
      response_action: "errors",
      errors: { [block]: expect.stringContaining(words) },
    });

    test.each([
      ["{usd: 120}", "JSON"],
      ["[120]", "JSON object"],
      ['{"usd": 120, "usd": 9000}', "Duplicate key"],
      [null, "JSON object"],
      ['{"usd": 10001}', "usd: must be <= 10000"],
      ['{"usd": 120, "order": "B-99"}', "order: is bound"],
    ])("for the arguments %s", async (action_input, words) => {
      expect((await slack.submit(modal, { decision: "Approve", action_input })).body).toEqual(
        errors("action_input", words),
      );
      expect(await scene.approval()).toEqual(scene.asked);
    });

    test("for no decision, for someone who is not an approver, and once another has decided", async () => {
      expect((await slack.submit(modal, {})).body).toEqual(errors("decision", "choose"));
      expect((await slack.submit(modal, { decision: "Approve" }, "U9")).body).toEqual(errors("decision", "approvers"));
      // A refusal is not held up by what is in the box.
      await slack.submit(modal, { decision: "Reject", action_input: "{" }, "U2");
      expect((await slack.submit(modal, { decision: "Approve" })).body).toEqual(errors("decision", "Rejected by U2"));
      expect(scene.paid()).toEqual([]);
    });
  });
});

describe("an interaction decides nothing", () => {
  let scene: Awaited<ReturnType<typeof playToCard>>;
  beforeAll(async () => {
    scene = await playToCard();
    await slack.install(await withKey(app, "globex"), "globex's signing secret");
  });
  const secondsAgo = (seconds: number) => Math.floor(Date.now() / 1000) - seconds;

  test.each([
    ["a wrong signature", () => ({ secret: "a guess" })],
    ["no signature", () => ({ headers: { "x-slack-signature": undefined } })],
    ["no timestamp", () => ({ timestamp: "", headers: { "x-slack-request-timestamp": undefined } })],
    ["a timestamp that is no number", () => ({ timestamp: "now" })],
    ["a stale signature", () => ({ timestamp: secondsAgo(310) })],
    ["a signature from the future", () => ({ timestamp: secondsAgo(-330) })],
    [
      "a stale signature under a new time",
      () => ({ timestamp: secondsAgo(310), headers: { "x-slack-request-timestamp": `${secondsAgo(0)}` } }),
    ],
    ["a body that was changed", () => ({ alter: (body) => body.replace("U1", "U2") })],
    ["another organisation's signature", () => ({ secret: "globex's signing secret" })],
    ["an organisation that has no signing secret", () => ({ org: "initech", secret: "" })],
  ])("with %s", async (_, sending) => {
    expectRefusal(await slack.click(scene.card, "approve", "U1", sending()), 401, "slack:signing_secret");
    expect(await scene.approval()).toEqual(scene.asked);
  });

  test("when another organisation's Slack signs it and sends it to that organisation", async () => {
    await slack.click(scene.card, "approve", "U1", { org: "globex", secret: "globex's signing secret" });
    expect(await whisperTo("U1", scene.card)).toContain("does not know this approval");
    expect(await scene.approval()).toEqual(scene.asked);
  });

  test.each([
    ["another kind of interaction", () => ({ type: "shortcut" })],
    ["an unknown button", (button) => ({ actions: [{ ...button, action_id: "snooze" }] })],
    ["an option that was not offered", (button) => ({ actions: [{ ...button, action_id: "option_0" }] })],
    ["about nothing that Pawl sent", (button) => ({ actions: [{ ...button, value: "\u0000." }] })],
  ])("when it is %s", async (_, change) => {
    const click = slack.clickOn(scene.card, "approve");
    expect((await slack.send({ ...click, ...change(click.actions[0]) })).status).toBe(200);
    expect(await scene.approval()).toEqual(scene.asked);
  });

  test("but one that is a few minutes old still does", async () => {
    await slack.click(scene.card, "approve", "U1", { timestamp: secondsAgo(240) });
    expect((await scene.approval()).status).toBe("approved");
  });
});
