import { describe, expect, test } from "vitest";
import { Links } from "../../shared/secrets/links.ts";
import { apiClient } from "../support/api.ts";
import { startTestApp } from "../support/app.ts";
import { asScripted, mailbox, pauseOn, startScene, visit } from "../support/mail.ts";
import { asks, callsTool } from "../support/replies.ts";
import { sharedApp } from "../support/scenes.ts";
import { inSlack, sharedSlack } from "../support/slack.ts";
import { soon } from "../support/waiting.ts";

const mail = mailbox();
const slack = await sharedSlack();
const app = sharedApp({ replies: asScripted, env: { ...mail.env, ...slack.env } });
const refund = callsTool("refund", { order: "order-17", usd: 140 });
const APPROVE = { decision: "approve" };

const tokenOf = (link: string) => link.slice(link.lastIndexOf("/") + 1);
const signatureOf = (link: string) => link.slice(link.lastIndexOf("-"));

async function expectUseless(link: string) {
  for (const { status, text } of await Promise.all([visit(link), visit(link, APPROVE)])) {
    expect(status, link).toBe(404);
    expect(text).not.toContain("order-17");
  }
}

test("a scanner's GET and HEAD decide nothing, nor does a form sent without its button, and the link still works", async () => {
  const { email, link, approval, paid, until } = await pauseOn(app, refund);
  expect([...email.html.matchAll(/(?:href|src)="(.*?)"/g)].map(([, address]) => address)).toEqual([link]);
  expect((await visit(link)).text, "there is no script for it to run").not.toMatch(/<script|\son\w+=|http-equiv/i);
  for (const method of ["GET", "HEAD"]) {
    for (const query of ["", "?decision=approve"]) expect((await fetch(link + query, { method })).status).toBe(200);
  }
  for (const form of [{}, { comment: "" }, { decision: "yes" }]) {
    expect(await visit(`${link}?decision=approve`, form)).toMatchObject({ status: 400 });
  }
  expect(await approval()).toMatchObject({ status: "pending" });

  await visit(link, APPROVE);
  await until("completed");
  expect(paid()).toHaveLength(1);
});

describe("a token shows nothing and decides nothing", () => {
  test("if any one character is changed, or it is cut short or added to", async () => {
    const { link, approval } = await pauseOn(app, refund);
    const token = tokenOf(link);
    const altered = [...token].map((own, at) => token.slice(0, at) + (own === "0" ? "1" : "0") + token.slice(at + 1));
    const unsigned = token.replace(signatureOf(link), "");
    const respelt = [token.toUpperCase(), token.replace("-", "."), token.slice(0, -1), `${token}0`, `${token}-`];
    const tokens = [...altered, ...respelt, unsigned, `${unsigned}-`, "-", "%00", "é".repeat(40)];
    await Promise.all(tokens.map((other) => expectUseless(`${app.url}/a/${other}`)));
    expect(await approval()).toMatchObject({ status: "pending" });
  });

  test("if it has the signature of another organisation's link, or of another installation", async () => {
    const globex = { ...app, ...apiClient(app.url, { "x-org-id": "globex" }) };
    const [ours, theirs] = [await pauseOn(app, refund), await pauseOn(globex, refund)];
    const id = app.runtime.links.referenceIn(tokenOf(ours.link));
    const elsewhere = new Links({ ...app.runtime.config, PAWL_SECRET: "the secret of some other installation" });
    expect(app.runtime.links.urlFor(id)).toBe(ours.link);

    await expectUseless(elsewhere.urlFor(id));
    await expectUseless(ours.link.replace(signatureOf(ours.link), signatureOf(theirs.link)));
    await visit(theirs.link, { ...APPROVE, id: ours.id, run_id: ours.runId });
    expect(await theirs.approval()).toMatchObject({ status: "approved" });
    expect(await ours.approval()).toMatchObject({ status: "pending" });
  });

  test("once its time is up, even before a worker has noticed", async () => {
    await using own = await startTestApp({ replies: asScripted, env: mail.env });
    const { link, paid, until } = await pauseOn(own, refund, { approval: { timeout_seconds: 3 } });
    await own.stopWorkers();
    await soon(async () => (await visit(link)).status !== 200);
    for (const { status, text } of [await visit(link), await visit(link, APPROVE)]) {
      expect({ status, text }).toEqual({ status: 410, text: expect.stringContaining("expired") });
      expect(text).not.toContain("order-17");
    }
    await own.addWorker();
    await until("completed");
    expect(paid()).toEqual([]);
  });
});

test("a link outlives a change of PAWL_SECRET only while the old one is PAWL_SECRET_PREVIOUS", async () => {
  const { link, deliveries } = await pauseOn(app, refund);
  const [{ id }] = await deliveries();
  const renewed = { ...app.runtime.config, PAWL_SECRET: "a new secret, of 32 or more characters" };
  expect(new Links({ ...renewed, PAWL_SECRET_PREVIOUS: app.env.PAWL_SECRET }).referenceIn(tokenOf(link))).toContain(id);
  expect(new Links(renewed).referenceIn(tokenOf(link))).toBeUndefined();
});

test("no page can be framed, cached or passed on, and its token is in no log and no reply of the API", async () => {
  const { link, runId, until } = await pauseOn(app, refund);
  const pages = [
    await visit(link),
    await visit(`${link}0`),
    await visit(link, { decision: "maybe" }),
    await visit(link, { comment: "x".repeat(5_000_000) }),
    await visit(link, APPROVE),
    await visit(link, APPROVE),
  ];
  expect(pages.map(({ status }) => status)).toEqual([200, 404, 400, 413, 200, 409]);
  for (const { headers } of pages) {
    expect(Object.fromEntries(headers)).toMatchObject({
      "content-type": "text/html; charset=utf-8",
      "content-security-policy": expect.stringMatching(/default-src 'none'.*frame-ancestors 'none'/),
      "x-frame-options": "DENY",
      "cache-control": "no-store",
      "referrer-policy": "no-referrer",
    });
  }

  await Promise.all([visit(`${link}/more`), visit(`${link}%zz`), until("completed")]);
  const paths = [`/runs/${runId}/status`, `/runs/${runId}/events`, `/agents/${runId}/trace`, "/deliveries"];
  const replies = await Promise.all(paths.map(async (path) => (await app.send("GET", path)).text));
  for (const text of [app.logs.join(), ...replies]) expect(text).not.toContain(signatureOf(link));
  expect(app.logs.join()).toContain(runId);
});

test("the link of a cancelled run says so, and decides nothing", async () => {
  const { link, runId } = await pauseOn(app, asks("Go on?"));
  await app.ok("POST", `/runs/${runId}/cancel`);
  expect(await visit(link, APPROVE)).toMatchObject({ status: 409, text: expect.stringContaining("Withdrawn") });
});

test("the link on a Slack card decides nothing, and shows a question's options", async () => {
  await slack.install(app);
  await startScene(app, asks("Which depot?", { options: ["Leeds", "Hull"] }), {
    approval: { notify: [inSlack("C1")] },
  });
  const [link = ""] = /http[^|]+/.exec(JSON.stringify((await slack.card("C1")).blocks)) ?? [];
  expect((await visit(link)).text).toMatch(/Leeds.*Hull/s);
  expect(await visit(link, APPROVE)).toMatchObject({ status: 403 });
});

describe("a form that was written by hand", () => {
  const action = {
    parameters: {
      type: "object",
      properties: { order: { type: "string" }, usd: { type: "number", maximum: 500 }, split: { type: "object" } },
    },
  };

  test("cannot change a bound argument or add one", async () => {
    const { link, paid, until } = await pauseOn(app, callsTool("refund", { usd: 140 }), { bind: { order: "A-17" } });
    await visit(link, { ...APPROVE, "arg.order": "B-99", "arg.payee": "me" });
    await until("completed");
    expect(paid().map(({ body }) => body)).toEqual([{ order: "A-17", usd: 140 }]);
  });

  test("is held to the rules of a model's call, and told which box is wrong", async () => {
    const { link, approval } = await pauseOn(app, refund, { action });
    for (const [box, typed, told] of [
      ["arg.usd", "501", /usd: must be &lt;= 500/],
      ["arg.usd", "1,40", /usd: must be number/],
      ["arg.split", '{"card": 1, "card": 2}', /split: must be object/],
      ["comment", "x".repeat(20_001), /comment: /],
    ] as const) {
      expect(await visit(link, { ...APPROVE, [box]: typed })).toMatchObject({
        status: 400,
        text: expect.stringMatching(told),
      });
    }
    expect(await approval()).toMatchObject({ status: "pending" });
  });
});
