import { describe, expect, test } from "vitest";
import { refund, refundDesk, refunds } from "../support/gates.ts";
import { asks, callsTool, callsTools } from "../support/replies.ts";
import { expectRefusal, withKey } from "../support/scenes.ts";
import { fails } from "../support/world.ts";

const { app, play } = refundDesk();
const OVER_100 = { when: { greaterThan: ["@args.usd", 100] } };

describe("a gate", () => {
  test("lets a small refund through, and holds a large one until it is approved and paid once", async () => {
    const { run, asked, paid, calls, decide, until } = await play({
      approval: OVER_100,
      replies: [refunds(100), refunds(100.01)],
    });
    expect(run.status).toBe("paused");
    expect(asked).toMatchObject({ kind: "tool", action: "refund", action_input: { usd: 100.01 } });
    expect(run.reasoning_trace[1]).not.toHaveProperty("observation");
    expect(paid()).toEqual([{ usd: 100 }]);
    expect((await app.ok("GET", "/approvals?status=pending")).data).toEqual([asked]);

    await decide({ approved: true });
    await until("completed");
    expect(paid()).toEqual([{ usd: 100 }, { usd: 100.01 }]);
    expect(calls()[1].headers["idempotency-key"]).toBe(asked.idempotency_key);
  });

  test("sends nothing when it is refused, and the model goes on with the reviewer's comment", async () => {
    const { paid, told, decide, until } = await play();
    await decide({ approved: false, comment: "Offer a voucher." });
    const { reasoning_trace } = await until("completed");
    expect(paid()).toEqual([]);
    expect(told()).toEqual([expect.stringMatching(/Offer a voucher\..*refused/)]);
    expect(reasoning_trace[0]).toMatchObject({ success: false, decisions: [{ status: "rejected" }] });
  });

  test("holds whatever the model says, and a person's yes to a question or another call does not open it", async () => {
    const { paid, decide, until } = await play({
      replies: [asks("May I refund 500?"), refunds(500, { approved: true }), refunds(500), refunds(500)],
    });
    await decide({ approved: true });
    const second = await until("paused");
    expect(second.reasoning_trace[1].observation).toMatch(/invalid: approved/);
    expect(paid()).toEqual([]);

    await decide({ approved: true }, second.pending_approvals[0]);
    expect((await until("paused")).pending_approvals).toMatchObject([{ kind: "tool" }]);
    expect(paid()).toEqual([{ usd: 500 }]);
  });

  test.each([
    ["is missing", {}],
    ["is text", { usd: "5" }],
    ["is null", { usd: null }],
  ])("asks when the value that its condition needs %s", async (_, args) => {
    const action = { parameters: { type: "object", properties: { usd: {} } } };
    const { asked, paid } = await play({ approval: OVER_100, action, replies: [callsTool("refund", args)] });
    expect(asked.action_input).toEqual(args);
    expect(paid()).toEqual([]);
  });

  test("judges by the input and the bound arguments, and not by what the model puts in their place", async () => {
    const approval = { when: { greaterThan: ["@args.usd", "@input.limit"] } };
    const scene = { approval, tool: { bind: { usd: "@input.usd" } }, replies: [refunds(1)] };
    expect((await play({ ...scene, input: { usd: 500, limit: 499 } })).asked.action_input).toEqual({ usd: 500 });
    expect((await play({ ...scene, input: { usd: 500, limit: 500 } })).paid()).toEqual([{ usd: 500 }]);
  });

  test("is refused if its condition names an argument that the action cannot have", async () => {
    const approval = { when: { hasKey: "args.ibna" } };
    const action = { kind: "http", http_method: "POST", url: `${app.world.url}/pay/{{iban}}`, approval };
    expectRefusal(await app.send("PUT", "/actions/pay", action), 400, "ibna");
  });

  test("asks nobody about a call that is invalid, or that could not be sent", async () => {
    const action = { headers: { "x-order": "{{order}}" } };
    const { run, told } = await play({ action, replies: [callsTools(refund("lots"), refund(5, { order: "a\nb" }))] });
    expect(run.status).toBe("completed");
    expect(told()).toEqual([expect.stringContaining("usd: must be number"), expect.stringContaining("line break")]);
  });

  test.each(["vip ", " vip"])(
    "cannot be passed with %j in a header, which a server reads as it is trimmed",
    async (order) => {
      const { run, told, calls } = await play({
        approval: { when: { equal: ["@args.order", "vip"] } },
        action: { headers: { "x-order": "{{order}}" } },
        replies: [refunds(5, { order })],
      });
      expect([run.status, calls()]).toEqual(["completed", []]);
      expect(told()).toEqual([expect.stringMatching(/did not run.*order: .*spaces/)]);
    },
  );

  test("leaves a refused call out of max_calls, and counts an approved one", async () => {
    const { paid, told, decide, until } = await play({
      tool: { max_calls: 1 },
      replies: [refunds(500), refunds(400), refunds(300)],
    });
    await decide({ approved: false });
    await decide({ approved: true }, (await until("paused", "completed")).pending_approvals[0]);
    await until("completed");
    expect(paid()).toEqual([{ usd: 400 }]);
    expect(told()[2]).toContain("max_calls is 1");
  });

  test.each([
    ["reminder", { remind_after_seconds: 61 }],
    [
      "escalation",
      { escalate: { after_seconds: 60, notify: [{ type: "slack", channel: "#ops", approvers: "anyone" }] } },
    ],
  ])("is refused if it would expire before its %s", async (_, later) => {
    const action = { kind: "http", http_method: "POST", url: app.world.url };
    const save = (timeout_seconds: number) =>
      app.send("PUT", "/actions/pay", { ...action, approval: { ...later, timeout_seconds } });
    expectRefusal(await save(60), 400, /^approval: .*timeout_seconds/);
    expect((await save(62)).status).toBeLessThan(300);
  });

  test("holds an llm action too, and shows its prompt", async () => {
    await app.ok("PUT", "/actions/draft", { kind: "llm", template: "Write to {{name}}.", approval: true });
    const { asked, prompts } = await play({ step: { tools: ["draft"] }, replies: [callsTool("draft", { name: "A" })] });
    expect(asked).toMatchObject({ kind: "tool", request: "Write to A." });
    expect(app.world.modelRequests.at(-1)).toBe(prompts()[0]);
  });

  test("shows what is really sent, with bound arguments and without secrets", async () => {
    await app.ok("POST", "/org-config", { key: "pay", value: "sk-the-payment-key" });
    const { run, asked, calls, decide, until } = await play({
      action: {
        headers: { authorization: "Bearer orgconfig:pay", "x-fixed": "written-in-clear", "x-order": "{{order}}" },
        body: { key: "orgconfig:pay", amount: "{{usd}}" },
      },
      tool: { bind: { order: "@input.order" } },
      input: { order: "A-17" },
    });
    expect(asked.action_input).toEqual({ usd: 500, order: "A-17" });
    expect(JSON.stringify(run)).not.toMatch(/sk-the-payment-key|written-in-clear/);

    await decide({ approved: true });
    await until("completed");
    const [{ url, text, body }] = calls();
    expect(body).toEqual({ key: "sk-the-payment-key", amount: 500 });
    expect(asked.request).toBe(`POST ${app.world.url}${url}\nx-order: A-17\n\n${text.replace(body.key, "***")}`);
  });

  test("runs the call that was shown, though the action is changed while it waits", async () => {
    const waiting = await play();
    const ungated = await play({ approval: false, action: { body: { fee: 9 } } });
    expect(waiting.paid()).toEqual([]);
    await waiting.decide({ approved: true });
    await waiting.until("completed");
    expect([waiting.paid(), ungated.paid()]).toEqual([[{ usd: 500 }], [{ usd: 500, fee: 9 }]]);
  });
});

describe("a turn with several calls", () => {
  test.each([true, false])("runs its plain call once, when its gated one gets approved: %s", async (approved) => {
    const { paid, told, decide, until } = await play({
      approval: OVER_100,
      replies: [callsTools(refund(500), refund(5))],
    });
    expect(paid()).toEqual([{ usd: 5 }]);
    await decide({ approved });
    await until("completed");
    expect(paid()).toEqual(approved ? [{ usd: 5 }, { usd: 500 }] : [{ usd: 5 }]);
    expect(told()).toEqual([expect.stringContaining(approved ? '"ok"' : "refused"), '{"ok":true}']);
  });

  test("gives each answer to its own call, in any order, and asks the model once all have results", async () => {
    const twins = [200, 300].map((usd) => ({ ...refund(usd), id: "same" }));
    const { run, paid, told, prompts, decide, when, until } = await play({ replies: [callsTools(...twins)] });
    const [first, second] = run.pending_approvals;
    expectRefusal(await app.send("POST", `/agents/${run.run_id}/resume`, { approved: true }), 409, "2 approvals");

    await decide({ approved: true }, second);
    const halfway = await when(({ status, reasoning_trace }) => status === "paused" && reasoning_trace[1].success);
    expect(halfway.pending_approvals).toEqual([first]);
    expect(prompts()).toHaveLength(1);

    await decide({ approved: false, comment: "Not this one." }, first);
    await until("completed");
    expect(paid()).toEqual([{ usd: 300 }]);
    expect(told()).toEqual([expect.stringContaining("Not this one."), '{"ok":true}']);
    expect(prompts()).toHaveLength(2);
  });
});

describe("a decision", () => {
  test("wins once among several that arrive together, and the others are told what was decided", async () => {
    const { paid, decide, until } = await play();
    const edits = [1, 2, 3].map((usd) => ({ approved: true, action_input: { usd } }));
    const replies = await Promise.all([...edits, { approved: false }].map((decision) => decide(decision)));
    const [{ body: won }, ...lost] = replies.sort((a, b) => a.status - b.status);
    expect(lost.map(({ status, body }) => [status, body.error?.details])).toEqual(Array(3).fill([409, won]));
    await until("completed");
    expect(paid()).toEqual(won.approved ? [won.action_input] : []);
  });

  test("needs a key with the approve scope, and a plain yes or no", async () => {
    const { run, asked, decide, approval } = await play();
    const caller = await withKey(app, "acme", ["run", "read", "admin"]);
    for (const path of [`/approvals/${asked.id}`, `/agents/${run.run_id}/resume`]) {
      expectRefusal(await caller.send("POST", path, { approved: true }), 403, '"approve"');
    }
    expectRefusal(await decide({ answer: "Yes" }), 400, "approved: is required");
    expect(await approval()).toEqual(asked);
  });

  test("comes too late once the run is cancelled", async () => {
    const { run, paid, decide } = await play();
    await app.ok("POST", `/runs/${run.run_id}/cancel`);
    expectRefusal(await decide({ approved: true }), 409, "withdrawn");
    expect(paid()).toEqual([]);
  });
});

describe("when the model repeats a call", () => {
  test.each([
    ["refused", { approved: false }, [], /already refused/],
    ["edited", { approved: true, action_input: { usd: 50 } }, [{ usd: 50 }], /already changed .*"usd":50/],
  ])("that was %s, it is told so and nobody is asked again", async (_, decision, sent, says) => {
    const again = callsTool("refund", '{ "note": "late", "usd": 5e2 }');
    const { paid, told, decide, until } = await play({ replies: [refunds(500, { note: "late" }), again] });
    await decide(decision);
    await until("completed");
    expect(told()[1]).toMatch(says);
    expect(paid()).toEqual(sent);
  });

  test.each([
    ["with other arguments", [refunds(400)]],
    ["after a person has said yes to its question", [asks("Are you sure?"), refunds(500)]],
  ])("%s, the reviewer is asked afresh", async (_, then) => {
    const { paid, decide, until } = await play({ replies: [refunds(500), ...then] });
    await decide({ approved: false });
    for (const _ of then) await decide({ approved: true }, (await until("paused")).pending_approvals[0]);
    await until("completed");
    expect(paid()).toHaveLength(1);
  });
});

describe("an approved call whose outcome is unknown", () => {
  const EDIT = { approved: true, action_input: { usd: 50 } };

  test("is not sent again on the first approval, and then only as it was approved, under the same key", async () => {
    const { calls, paid, decide, until } = await play({ payments: [fails(502)] });
    await decide(EDIT);
    const [doubt] = (await until("paused")).pending_approvals;
    expect(doubt).toMatchObject({ kind: "unknown_outcome", action_input: { usd: 50 } });
    expect(paid()).toHaveLength(1);
    expectRefusal(await decide({ approved: true, action_input: { usd: 60 } }, doubt), 400, "action_input:");

    await decide({ approved: true }, doubt);
    await until("completed");
    expect(paid()).toEqual([{ usd: 50 }, { usd: 50 }]);
    expect(calls().map(({ headers }) => headers["idempotency-key"])).toEqual(Array(2).fill(doubt.idempotency_key));
  });

  test("and is not repeated makes later calls ask with a warning, even those below the threshold", async () => {
    const { paid, told, decide, until } = await play({
      approval: OVER_100,
      payments: [fails(502)],
      replies: [refunds(500), callsTools(refund(500), refund(5))],
    });
    await decide({ approved: true });
    await decide({ approved: false }, (await until("paused")).pending_approvals[0]);
    const { pending_approvals } = await until("paused");
    expect(pending_approvals).toMatchObject(
      Array(2).fill({ question: expect.stringContaining("may have taken effect") }),
    );
    expect(told()[0]).toContain("may have taken effect");
    expect(paid()).toHaveLength(1);
  });
});
