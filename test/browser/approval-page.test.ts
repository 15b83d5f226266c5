import { describe, expect, test } from "vitest";
import { hasBrowser, PHONE, sharedBrowser } from "../support/browser.ts";
import { asScripted, mailbox, pauseOn } from "../support/mail.ts";
import { asks, callsTool, says, toolCall } from "../support/replies.ts";
import { sharedApp, toldToModel } from "../support/scenes.ts";
import { startWorld } from "../support/world.ts";

const refund = callsTool("refund", { order: "A-17", usd: 140 });
const anyArguments = { parameters: { type: "object", additionalProperties: true } };

describe.runIf(hasBrowser)("an approval's page, in Chromium", () => {
  const app = sharedApp({ replies: asScripted, env: mailbox().env });
  const open = sharedBrowser();

  test("is reached from the email's button, and approves an edit with scripts turned off", async () => {
    const { email, link, to, paid, until, approval } = await pauseOn(app, callsTool("refund", { usd: 140 }), {
      bind: { order: "A-17" },
    });
    const { page, press, requests } = await open("about:blank", { ...PHONE, javaScriptEnabled: false });
    await page.setContent(email.html);
    await page.getByRole("link", { name: "Review and decide" }).click();
    await page.getByText("Change the arguments").click();
    expect(await page.getByLabel("order").count()).toBe(0);
    await page.getByLabel("usd").fill("70");
    await page.getByLabel("Comment").fill("Half.\nThe lid is fine.");

    expect(await press("Approve")).toMatch(new RegExp(`Approved by ${to}.*Half.*usd from 140 to 70`, "s"));
    expect(await page.getByRole("button").count()).toBe(0);
    expect(requests).toEqual([`GET ${link}`, `POST ${link}`]);
    await until("completed");
    expect(paid().map(({ body }) => body)).toEqual([{ order: "A-17", usd: 70 }]);
    expect(await approval()).toMatchObject({ comment: "Half.\nThe lid is fine." });
  });

  test("keeps what was typed when an edit is turned down, and can still refuse", async () => {
    const { link, paid, until } = await pauseOn(app, refund);
    const { page, press } = await open(link);
    const typed = { usd: "seventy </textarea>", order: "\nB-2", Comment: "Too much." };
    await page.getByText("Change the arguments").click();
    for (const [label, text] of Object.entries(typed)) await page.getByLabel(label).fill(text);

    await press("Approve");
    expect(await page.getByRole("alert").innerText()).toContain("usd: must be number");
    for (const [label, text] of Object.entries(typed)) expect(await page.getByLabel(label).inputValue()).toBe(text);
    expect(await page.getByLabel("usd").isVisible()).toBe(true);

    expect(await press("Reject")).toContain("Rejected by");
    await until("completed");
    expect(paid()).toEqual([]);
    expect(toldToModel(app)).toEqual([expect.stringContaining("Too much.")]);
  });

  test("sends each argument that was left alone exactly as the model wrote it", async () => {
    const untouched = [
      '"id":12345678901234567890',
      '"rate":0.10000000000000000001',
      '"note":"\\n one\\r\\ntwo\\rthree\\n"',
      '"odd":"\\u0000\u202e\\ud800&amp;"',
      '"digits":"007"',
      '"empty":""',
      '"none":null',
      '"a.b c=d":{"__proto__":[9007199254740993]}',
    ].join(",");
    const { link, paid, until, approval } = await pauseOn(app, callsTool("refund", `{${untouched},"usd":140}`), {
      action: anyArguments,
    });
    const { page, press } = await open(link);
    await page.getByText("Change the arguments").click();
    await page.getByLabel("usd").fill("9007199254740995");
    await press("Approve");

    await until("completed");
    expect(paid().map(({ text }) => text)).toEqual([`{${untouched},"usd":9007199254740995}`]);
    expect(Object.keys((await approval()).changes)).toEqual(["usd"]);
  });

  test("decides a call that is too long for a form to carry", async () => {
    const order = "€".repeat(470_000);
    const { link, paid, until } = await pauseOn(app, callsTool("refund", { order, usd: 140 }));
    // Laying the text out is all that would take time here.
    const { page, press } = await open("about:blank");
    await page.route(link, async (route) => {
      const response = await route.fetch();
      const body = (await response.text()).replace(/<(dl|pre)>.*?<\/\1>/gs, "");
      await route.fulfill({ response, body });
    });
    await page.goto(link);
    expect(await press("Approve")).toContain("Approved by");
    await until("completed");
    expect(paid()[0].body.order === order).toBe(true);
  });

  test("takes a question's option as it was written, and is decided neither by Enter nor by a script", async () => {
    const options = ["Leeds", ' "Hull",\r\nby <sea> \u202e'];
    const { link, approval } = await pauseOn(app, asks("Which depot?", { options }));
    const { page, press, requests } = await open(link);
    await page.getByLabel("Hull").check();
    for (const label of ["Hull", "own words", "Comment"]) await page.getByLabel(label).press("Enter");

    // A scanner that submits whatever form it finds.
    await Promise.all([page.waitForEvent("load"), page.evaluate("document.forms[0].submit()")]);
    expect(requests).toEqual([`GET ${link}`, `POST ${link}`]);
    expect(await approval()).toMatchObject({ status: "pending" });

    await press("Approve");
    const decided = await approval();
    expect(decided).toMatchObject({ status: "approved", answer: options[1] });
    expect(decided).not.toHaveProperty("comment");
  });

  test("takes an answer in the reviewer's own words over an option, which cannot be unpicked", async () => {
    const { link, until } = await pauseOn(app, asks("Which depot?", { options: ["Leeds", "Hull"] }));
    const { page, press } = await open(link);
    await page.getByLabel("Leeds").check();
    await page.getByLabel("own words").fill("York");
    expect(await press("Approve")).toContain("Answer: York");
    await until("completed");
    expect(toldToModel(app).map((told) => JSON.parse(told))).toEqual([{ approved: true, answer: "York" }]);
  });

  const markup = `"'></textarea></title></pre><img src=x><script>document.write(1)</script><a href=x>${"W".repeat(200)}</a>`;
  test.for([
    { what: "a call", call: toolCall("refund", { [markup]: markup }) },
    { what: "a question", call: toolCall("__pause_for_human__", { question: markup, options: [markup] }) },
  ])("shows a model's markup in $what as text that fits a phone, as its email does", async ({ call }) => {
    const { link, email } = await pauseOn(app, says({ content: markup, tool_calls: [call] }), { action: anyArguments });
    const { page, press } = await open(link);
    async function expectOnlyText(links: number) {
      expect(await page.innerText("body")).toContain(markup);
      expect([await page.locator("img, script").count(), await page.locator("a").count()]).toEqual([0, links]);
      expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(PHONE.viewport.width);
    }

    await expectOnlyText(0);
    await page.getByLabel("Comment").fill(markup);
    expect(await press("Approve")).toContain(`Comment: ${markup}`);
    await expectOnlyText(0);
    await page.goto("about:blank");
    await page.setContent(email.html);
    await expectOnlyText(1);
  });

  test("is styled under its own content policy, and does not show in a frame", async () => {
    const { link } = await pauseOn(app, refund);
    await using site = await startWorld({
      tool: (_, response) => void response.setHeader("content-type", "text/html").end(`<iframe src="${link}">`),
    });
    const { page } = await open(link);
    expect((await page.getByRole("button", { name: "Approve" }).boundingBox())?.height).toBeGreaterThanOrEqual(44);

    await page.goto(site.url);
    expect(await page.frames()[1].content()).not.toContain("A-17");
  });
});
