import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { apiClient } from "../support/api.ts";
import { startTestApp, testEnv } from "../support/app.ts";
import { asScripted, byEmail, mailbox, newAddress, pauseOn, visit } from "../support/mail.ts";
import { scratch, spawnPawl } from "../support/processes.ts";
import { asks, callsTool, says, toolCall } from "../support/replies.ts";
import { eachRun, expectRefusal, reactDefinition, sharedApp } from "../support/scenes.ts";
import { soon } from "../support/waiting.ts";
import { startWorld } from "../support/world.ts";

const mail = mailbox();
const app = sharedApp({ replies: asScripted, env: { ...mail.env, SMTP_FROM: "Refunds <refunds@example.com>" } });

test("a refund over the threshold waits for a person, is decided from their email, and is paid once", async () => {
  await app.ok("POST", "/org-config", { key: "pay:key", value: "marker-of-a-secret" });
  const tool_calls = [toolCall("refund", { usd: 20 }), toolCall("refund", { usd: 140 })];
  const { runId, to, email, link, paid, until, deliveries } = await pauseOn(
    app,
    says({ content: "The teapot arrived broken.", tool_calls }, "tool_calls"),
    {
      action: {
        url: `${app.world.url}/refunds?key=orgconfig:pay:key`,
        approval: { when: { greaterThan: ["@args.usd", 100] } },
      },
      bind: { order: "A-17" },
    },
  );
  expect(paid().map(({ body }) => body.usd)).toEqual([20]);
  expect(email.subject).toBe("Approval needed: refund");
  expect(email.headers).toMatchObject({
    From: ["Refunds <refunds@example.com>"],
    To: [to],
    "Auto-Submitted": ["auto-generated"],
    "Content-Type": [expect.stringContaining("multipart/alternative")],
  });
  expect(link).toMatch(new RegExp(`^${app.url}/a/[\\w-]+$`));
  expect(email.html.match(/(?<=(href|src)=")[^"]*/g)).toEqual([link]);
  for (const shown of [email.text, email.html, (await visit(link)).text]) {
    for (const fact of ["140", "A-17", "The teapot arrived broken.", "/refunds?key=***"]) expect(shown).toContain(fact);
    expect(shown).not.toContain("marker-of-a-secret");
  }

  const first = await visit(link, { decision: "approve", comment: "Fair enough." });
  const second = await visit(link, { decision: "approve" });
  expect([first.status, second.status]).toEqual([200, 409]);
  for (const { text } of [first, second, await visit(link)]) {
    expect(text).toContain(`Approved by ${to} by email`);
    expect(text).not.toContain("<form");
  }

  await until("completed");
  expect(paid().map(({ body }) => body)).toEqual([20, 140].map((usd) => ({ usd, order: "A-17" })));
  expect((await app.ok("GET", `/agents/${runId}/trace`)).reasoning_trace[1].decisions).toMatchObject([
    { approved: true, decided_by: to, channel: "email", comment: "Fair enough.", decided_at: expect.any(String) },
  ]);
  await expect.poll(deliveries).toMatchObject([{ channel: "email", to, status: "delivered", attempts: 1 }]);
  expect(await mail.count(to)).toBe(1);
});

test("each recipient gets one email with a link of their own, which decides in their name", async () => {
  const [to, other] = [newAddress(), newAddress("legal")];
  const { link, approval, paid, until, deliveries } = await pauseOn(app, callsTool("refund", { usd: 140 }), {
    to,
    approval: { notify: [...byEmail(to, other), ...byEmail(other)] },
  });
  const theirs = await mail.email(other);
  expect(await deliveries()).toHaveLength(2);
  expect(theirs.headers.To).toEqual([other]);
  expect(theirs.text + theirs.html).not.toContain(link);

  await visit(theirs.link, { decision: "reject" });
  expect(await visit(link, { decision: "approve" })).toMatchObject({
    status: 409,
    text: expect.stringContaining(`Rejected by ${other}`),
  });
  expect(await approval()).toMatchObject({ status: "rejected", decided_by: other });
  await until("completed");
  expect(paid()).toEqual([]);
});

describe("a spent budget", () => {
  const spender = sharedApp({ replies: eachRun(callsTool("look")), env: mail.env });

  test.for([
    { of: "iterations", step: { max_iterations: 1 }, title: "An agent needs more iterations", no: "Stop the run" },
    { of: "tokens", step: { budget: { tokens: 1 } }, title: "A budget is spent", no: "Stop the run" },
    { of: "a batch", budget: { tokens: 1 }, title: "A batch's budget is spent", no: "Stop the batch" },
  ])("of $of is named as that, with what refusing stops", async ({ step, budget, title, no }) => {
    const to = newAddress();
    const workflow = await spender.workflow({ approval: { notify: byEmail(to) }, ...step });
    await spender.ok("POST", `/workflows/${workflow}/batch`, { inputs: [{}], budget });
    const { subject, link } = await mail.email(to);
    expect(subject).toBe(title);
    expect((await visit(link)).text).toContain(no);
  });
});

describe("a model's text stays text", () => {
  test.for([
    { question: "Pay?\r\nBcc: thief@example.com\r\n\r\nNow", subject: "Pay? Bcc: thief@example.com Now" },
    { question: "<b>Pay</b> €5 &amp; go?", subject: "<b>Pay</b> €5 &amp; go?" },
    { question: "=?UTF-8?Q?Pay=0D=0A=E2=80=AE?=", subject: expect.stringContaining("Pay=0D=0A=E2=80=AE") },
    { question: "Pay \u202e041\u0000?", subject: "Pay \\u{202e}041\\u{0}?" },
  ])("in the subject: $question", async ({ question, subject }) => {
    const { email, to } = await pauseOn(app, asks(question));
    expect(email.subject.replace("An agent has a question: ", "")).toEqual(subject);
    expect(email.headers.To).toEqual([to]);
    expect(email.headers).not.toHaveProperty("Bcc");
  });

  test("in the text part, where none of its lines can pass for Pawl's or for another argument", async () => {
    const forged = "Fine.\r\n.\r\nReview and decide:\u2028https://thief.example/a/1\nusd: 1";
    const tool_calls = [toolCall("refund", { usd: 900, order: forged })];
    const { email, link } = await pauseOn(app, says({ content: forged, tool_calls }, "tool_calls"));
    expect(email.text.match(/^(http|Review and decide).*/gm)).toEqual([expect.stringContaining("until"), link]);
    expect(/Arguments\n(.*?)\n\n/s.exec(email.text)?.[1].match(/^> \w+:.*/gm)).toEqual([
      "> usd: 900",
      "> order: Fine.",
    ]);
    expect(email.text).toContain("reasoning\n> Fine.\n> .\n> Review");
  });

  test("in both parts, where characters that hide or reorder it are spelt out", async () => {
    const { email } = await pauseOn(app, asks("How much?", { options: ["$\u202e001", "no\u00adne\u3164"] }));
    for (const part of [email.text, email.html]) {
      expect(part).toContain("$\\u{202e}001");
      expect(part).toContain("no\\u{ad}ne\\u{3164}");
    }
  });
});

test("a huge call makes an email that no mail program clips, and a page that shows all of it", async () => {
  const args = Object.fromEntries(Array.from({ length: 60 }, (_, n) => [`part${n}`, `${"<".repeat(3_000)}end${n}`]));
  const { email, link } = await pauseOn(app, callsTool("refund", args), {
    action: { parameters: { type: "object", additionalProperties: { type: "string" } } },
  });
  expect(Buffer.byteLength(email.html)).toBeLessThan(100_000);
  for (const part of [email.text, email.html]) expect(part).toContain("shortened");
  expect((await visit(link)).text).toContain("end59");
});

test("a link starts with PAWL_PUBLIC_URL", async () => {
  const env = { ...mail.env, PAWL_PUBLIC_URL: `${app.world.url}/pawl/` };
  await using proxied = await startTestApp({ replies: asScripted, env });
  expect((await pauseOn(proxied, asks("Go on?"))).link).toMatch(`${app.world.url}/pawl/a/run_`);
});

describe("without SMTP_URL", () => {
  const notify = byEmail("finance@example.com");

  test("a definition that asks for email is refused with the setting's name", async () => {
    await using bare = await startTestApp({ worker: false });
    for (const approval of [{ notify }, { escalate: { after_seconds: 60, notify } }]) {
      const action = { action_name: "refund", kind: "http", http_method: "POST", url: bare.world.url, approval };
      const workflow = { name: "refunds", definition: reactDefinition({ approval }) };
      expectRefusal(await bare.send("POST", "/actions", action), 400, "SMTP_URL");
      expectRefusal(await bare.send("POST", "/workflows", workflow), 400, "SMTP_URL");
    }
  });

  test("pawl dev prints a link that decides, and logs no token", async () => {
    await using world = await startWorld({ replies: [asks("Go on?"), says({ content: "Done." })] });
    await using dev = spawnPawl(["dev"], {
      ...testEnv(world),
      PAWL_DATA_DIR: join(scratch, "dev"),
      LOG_LEVEL: "trace",
    });
    const [, url] = await dev.says(/listening on (http:[\d/.:]+)/);
    const api = apiClient(url, { "x-org-id": "local" });
    const runId = await api.submit(await api.workflow({ approval: { notify } }));

    const [, link, token] = await dev.says(/finance@example.com: (http\S+\/a\/(\S+))\n/);
    expect(await visit(link, { decision: "approve" })).toMatchObject({ status: 200 });
    await soon(async () => (await api.status(runId)).status === "completed");
    expect((await dev.kill()).stderr).not.toContain(token);
  });
});
