import { beforeAll, describe, expect, test } from "vitest";
import { retried } from "../support/agent-loop.ts";
import { refund, refundDesk, refunds } from "../support/gates.ts";
import { asks, callsTools } from "../support/replies.ts";
import { expectRefusal } from "../support/scenes.ts";
import { inSlack, sharedSlack } from "../support/slack.ts";
import { fails } from "../support/world.ts";

const slack = await sharedSlack();
const { app, define, play } = refundDesk(slack.env);
beforeAll(() => slack.install(app));

const BRIEFLY = { timeout_seconds: 0.2 };

describe("a step's approval", () => {
  const step = { approval: { notify: [inSlack("#step")], timeout_seconds: 600 } };

  test.each([
    ["is not needed: a gate waits a week and notifies nobody", {}, 604_800, []],
    ["fills in a bare gate", { step }, 600, ["#step"]],
    ["gives way to the gate's time", { step, approval: { timeout_seconds: 60 } }, 60, ["#step"]],
    ["gives way to the gate's people", { step, approval: { notify: [inSlack("#gate")] } }, 600, ["#gate"]],
    ["gives way to a gate that notifies nobody", { step, approval: { notify: [] } }, 600, []],
    [
      "alone serves the agent's question",
      { step, approval: { timeout_seconds: 60 }, replies: [asks("Go on?")] },
      600,
      ["#step"],
    ],
  ])("%s", async (_, scene, seconds, channels) => {
    const { asked, when } = await play(scene);
    expect(Date.parse(asked.expires_at) - Date.parse(asked.created_at)).toBe(seconds * 1000);
    const { deliveries } = await when((run) => run.deliveries.length >= channels.length);
    expect(deliveries.map(({ to }) => to)).toEqual(channels);
  });

  test("gates nothing by itself", async () => {
    const { run, paid } = await play({ step, approval: false });
    expect(run).toMatchObject({ status: "completed", deliveries: [] });
    expect(paid()).toEqual([{ usd: 500 }]);
  });
});

describe("a gate that nobody decides in time", () => {
  test("counts as refused: the model is told, cannot ask again, and a late yes is turned down", async () => {
    const { paid, told, until, decide } = await play({ approval: BRIEFLY, replies: [refunds(500), refunds(500)] });
    const [expired] = (await until("completed")).reasoning_trace[0].decisions;
    expect(expired.status).toBe("expired");
    expect(Date.parse(expired.decided_at) - Date.parse(expired.created_at)).toBeGreaterThanOrEqual(200);
    expect(told()).toEqual([expect.stringContaining("expired"), expect.stringContaining("not asked again")]);
    expectRefusal(await decide({ approved: true }, expired), 409, "expired");
    expect(paid()).toEqual([]);
  });

  test('fails the run with on_timeout "fail", and a retry asks again about each call and runs none', async () => {
    const { paid, prompts, until } = await play({
      approval: BRIEFLY,
      step: { approval: { on_timeout: "fail" } },
      replies: [callsTools(refund(200), refund(300))],
    });
    const failed = await until("failed");
    expect(failed).toMatchObject({ error: { code: "approval_expired" }, pending_approvals: [] });

    await retried(app, failed);
    const { reasoning_trace } = await until("failed");
    expect(reasoning_trace.map(({ decisions }) => decisions.length)).toEqual([2, 2]);
    expect(paid()).toEqual([]);
    expect(prompts()).toHaveLength(1);
  });

  test("fails the run whatever on_timeout says, if the call may have gone through", async () => {
    const { paid, until } = await play({
      approval: { ...BRIEFLY, when: { hasKey: "args.note" }, on_timeout: "reject" },
      payments: [fails(502)],
    });
    expect((await until("failed")).error.message).toContain("unknown_outcome");
    expect(paid()).toHaveLength(1);
  });
});

describe("recipients from the input", () => {
  const approval = { notify: [inSlack("#team-{{input.team}}", "@input.leads")] };

  test("say where the card goes and who may decide, whatever the model's arguments say", async () => {
    const { approval: now } = await play({
      approval,
      input: { team: "blue", leads: ["U7", "U8"] },
      action: { parameters: { type: "object", additionalProperties: true, properties: {} } },
      replies: [refunds(500, { team: "red", leads: ["U9"], input: { team: "red", leads: ["U9"] } })],
    });
    const card = await slack.card("#team-blue");
    await slack.click(card, "approve", "U9");
    await slack.click(card, "reject", "U8");
    expect(await now()).toMatchObject({ status: "rejected", decided_by: "U8" });
  });

  test('cannot open a gate to "anyone"', async () => {
    const { approval: now } = await play({ approval, input: { team: "green", leads: "anyone" } });
    await slack.click(await slack.card("#team-green"), "approve", "U9");
    expect((await now()).status).toBe("pending");
  });

  test.each([
    ["input.leads: has no value", { team: "blue" }],
    ["input.leads: .*a Slack user's id", { team: "blue", leads: [] }],
    ["input.leads: .*a Slack user's id", { team: "blue", leads: ["U7", 8] }],
    ["input.team: .*a Slack channel", { team: "<!channel>", leads: ["U7"] }],
  ])("are checked before the run starts: %s (%j)", async (says, input) => {
    const reply = await app.send("POST", `/workflows/${await define({ approval })}/execute`, input);
    expectRefusal(reply, 400, new RegExp(says));
  });
});
