import { readFile } from "node:fs/promises";
import type { Page } from "playwright-core";
import { Webhook } from "standardwebhooks";
import { describe, expect, onTestFinished, test } from "vitest";
import { startIngress } from "../../services/ingress/start.ts";
import { openRuntime } from "../../shared/runtime/runtime.ts";
import { hasBrowser, PHONE } from "../support/browser.ts";
import { expectAccessible, sharedConsole } from "../support/console.ts";
import { answers, asks, callsTool, says, toolCall } from "../support/replies.ts";
import { sharedApp, withKey } from "../support/scenes.ts";
import { fails, latch, type Responder } from "../support/world.ts";

const button = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true });
const iterationsOn = (page: Page) => page.getByRole("heading", { name: /^Iteration/ }).allInnerTexts();

function formOn(page: Page) {
  const field = (label: string) => page.getByLabel(label, { exact: true });
  async function fill(fields: Record<string, string>) {
    for (const [label, text] of Object.entries(fields)) await field(label).fill(text);
  }
  return { field, fill, save: () => button(page, "Save").click() };
}

describe.runIf(hasBrowser)("the console, in Chromium", () => {
  const open = sharedConsole();
  const scripts = new Map<string, (object | Responder)[]>();
  const app = sharedApp({
    keyless: false,
    replies(request, response) {
      const { model, messages } = request.body;
      const reply = scripts.get(model)?.[messages.filter(({ role }) => role === "assistant").length];
      return typeof reply === "function" ? reply(request, response) : reply;
    },
    tool(request, response) {
      return request.url === "/flaky"
        ? fails(502)(request, response)
        : { echoed: request.body, by: request.headers.authorization };
    },
  });

  /** An organisation of its own, with one workflow whose model plays these replies to every run. */
  async function scene(org: string, ...replies: (object | Responder)[]) {
    scripts.set(org, replies);
    const api = await withKey(app, org);
    const action = (name: string, more = {}) =>
      api.ok("PUT", `/actions/${name}`, { kind: "http", http_method: "POST", url: `${app.world.url}/${org}`, ...more });
    const parameters = { type: "object", properties: { usd: { type: "number" }, order: { type: "string" } } };
    await action("refund", { parameters, approval: true });
    await action("note", { body: { text: "{{text}}" } });
    await action("mail", { url: `${app.world.url}/flaky` });
    const tools = ["note", "mail", { type: "action", name: "refund", bind: { order: "A-17" } }];
    const workflow = await api.workflow({ model: org, tools, max_iterations: 200 });
    return {
      ...api,
      workflowId: workflow,
      start: () => api.submit(workflow),
      run: () => api.ok("POST", `/workflows/${workflow}/execute?wait=60`, {}),
      calls: () => app.world.toolCalls.filter(({ url }) => url === `/${org}`),
      open: (path: string, options = {}) => open(app, path, { apiKey: api.key, ...options }),
    };
  }

  test("/ leads to it, and its scripts come compressed and for keeps", async () => {
    const page = await fetch(app.url);
    expect([page.url, page.headers.get("cache-control")]).toEqual([`${app.url}/console/`, "no-cache"]);
    const { headers } = await fetch(app.url + /src="(.*?\.js)"/.exec(await page.text())?.[1]);
    expect(Object.fromEntries(headers)).toMatchObject({
      "content-encoding": "gzip",
      "content-type": expect.stringContaining("javascript"),
      "cache-control": expect.stringContaining("immutable"),
    });
    expect((await fetch(`${app.url}/console/assets/gone.js`)).status).toBe(404);
  });

  test("asks for a key, refuses a wrong one, and forgets the right one at sign-out", async () => {
    const { key } = await withKey(app, "door");
    const { page } = await open(app, "/", { expectedErrors: /status of 401/ });
    await page.getByLabel("API key").fill("pawl_wrong");
    await page.keyboard.press("Enter");
    await page.getByText("unknown or revoked").waitFor();
    await expectAccessible(page);

    await page.getByLabel("API key").fill(key);
    await page.keyboard.press("Enter");
    await page.getByRole("button", { name: "Organisation door" }).click();
    await expectAccessible(page);
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByLabel("API key").waitFor();
    expect(await page.evaluate("JSON.stringify([localStorage, sessionStorage])")).not.toContain(key);
  });

  test("a run's tab gives up its stream while it is out of sight, and catches up when it is back", async () => {
    const shop = await scene("tabs", asks("Go on?"), answers("Went on."));
    const { run_id } = await shop.run();
    const { page, requests } = await shop.open(`/runs/${run_id}`);
    await expect.poll(() => requests.join()).toContain("/events");
    const turn = (state: string) =>
      page.evaluate(`Object.defineProperty(document, "visibilityState", { value: "${state}", configurable: true });
        document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));`);

    await Promise.all([page.waitForEvent("requestfailed", (sent) => sent.url().endsWith("/events")), turn("hidden")]);
    await shop.ok("POST", `/agents/${run_id}/resume`, { approved: true });
    await shop.until(run_id, "completed");
    await turn("visible");
    await page.getByText("Went on.").first().waitFor();
  });

  test("the inbox approves an edit by keyboard, oldest first, and a run is deleted, retried and cancelled", async () => {
    const shop = await scene("inbox", callsTool("refund", { usd: 140 }), answers("Refunded."));
    const [first, second] = [await shop.run(), await shop.run()];
    await expect.poll(async () => (await shop.ok("GET", "/approvals")).data).toHaveLength(2);
    const { page } = await shop.open("/approvals", { expectedErrors: /status of 400/ });
    await button(page, "Approve").click({ trial: true });
    expect(page.url()).toContain(first.run_id);

    await page.keyboard.press("e");
    expect(await page.getByRole("textbox", { name: "order" }).count()).toBe(0);
    await page.getByLabel("usd").fill("seventy");
    await page.getByLabel("Comment").fill("Half.");
    await button(page, "Approve").click();
    await page.getByText("usd: must be number").first().waitFor();
    await expectAccessible(page);
    await page.getByLabel("usd").fill("70");
    await page.getByLabel("usd").blur();
    await page.keyboard.press("Shift+A");
    await shop.until(first.run_id, "completed");
    await page.waitForURL(new RegExp(second.run_id));
    expect(shop.calls().map(({ body }) => body)).toEqual([{ usd: 70, order: "A-17" }]);

    await button(page, "Reject").click({ trial: true });
    await page.keyboard.press("Shift+R");
    await page.getByRole("heading", { name: "Nothing is waiting" }).waitFor();
    await shop.until(second.run_id, "completed");
    expect(shop.calls()).toHaveLength(1);
    await page.getByRole("link", { name: "Runs" }).click();
    await page.getByRole("link", { name: "workflow-1" }).last().click();
    await page
      .getByText(/Approved by key_.*Changed usd from 140 to 70.*Half/s)
      .first()
      .waitFor();

    await button(page, "Delete the run").click();
    scripts.set("inbox", [fails(401)]);
    await shop.run();
    await button(page, "Delete").click();
    await page.waitForURL(/runs$/);
    expect((await shop.send("GET", `/runs/${first.run_id}/status`)).status).toBe(404);

    scripts.set("inbox", [says({ tool_calls: [1, 2].map((usd) => toolCall("refund", { usd })) }, "tool_calls")]);
    await page.getByRole("link", { name: "workflow-1" }).first().click();
    await button(page, "Retry").click();
    await button(page, "Approve").first().click();
    await expect.poll(() => button(page, "Approve").count()).toBe(1);
    // The second half of a double click, on the approval that has moved up.
    await button(page, "Approve").click({ trial: true });
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await button(page, "Cancel").click();
    await button(page, "Cancel the run").click();
    await page
      .getByText(/^Withdrawn/)
      .first()
      .waitFor();
    expect(shop.calls().map(({ body }) => body.usd)).toEqual([70, 1]);
  });

  test("on a phone, a question is answered and an unknown outcome explained", async () => {
    const shop = await scene(
      "phone",
      asks("Which?", { options: ["Post", "Courier"] }),
      callsTool("mail"),
      answers("Told."),
    );
    const { run_id } = await shop.run();
    const { page } = await shop.open(`/runs/${run_id}`, { ...PHONE, colorScheme: "dark" });
    await button(page, "Courier").tap();
    await button(page, "Send the answer").tap();
    await page.getByText("it may then happen twice").first().waitFor();
    await expectAccessible(page);
    expect(await page.evaluate("content.scrollWidth")).toBe(PHONE.viewport.width);
    await button(page, "Do not send it").tap();
    await page.getByRole("region", { name: "Answer" }).getByText("Told.").first().waitFor();
    await page.getByText("Answer: Courier").first().waitFor();
    expect(app.world.toolCalls.filter(({ url }) => url === "/flaky")).toHaveLength(1);
  });

  test("after a reload and a restart of the ingress in mid-run, the trace is whole and has no doubles", async () => {
    const gates = [latch(), latch(), latch()];
    const notes = [1, 2, 3].map((text) => callsTool("note", { text }));
    const held = [notes[1], notes[2], answers("Noted.")].map((reply, at) => () => gates[at].opened.then(() => reply));
    const shop = await scene("restart", notes[0], ...held);
    async function serve(PORT: number) {
      const runtime = await openRuntime({ ...app.runtime.config, PORT }, app.runtime.log);
      const { url, stop } = await startIngress(runtime);
      return { url, stop: () => stop().then(runtime.close) };
    }
    let ingress = await serve(0);
    onTestFinished(() => ingress.stop());
    const runId = await shop.start();
    const { page } = await open(ingress, `/runs/${runId}`, { apiKey: shop.key, expectedErrors: /net::ERR_/ });
    await page.getByText("The model is thinking.").first().waitFor();
    await page.reload();
    gates[0].open();
    await expect.poll(() => iterationsOn(page)).toHaveLength(2);

    await ingress.stop();
    gates[1].open();
    await expect.poll(shop.calls).toHaveLength(3);
    ingress = await serve(Number(new URL(ingress.url).port));
    gates[2].open();
    await page.getByRole("region", { name: "Answer" }).waitFor();
    await expect.poll(() => iterationsOn(page)).toEqual([1, 2, 3, 4].map((n) => `Iteration ${n}`));
    expect(await page.getByRole("img", { name: "Succeeded" }).count()).toBe(4);
    expect(await page.getByRole("alert").count()).toBe(0);
  });

  test("a long run draws only what is in view, reaches its end, and forks", async () => {
    const notes = Array.from({ length: 69 }, (_, text) => callsTool("note", { text }));
    const shop = await scene("long", ...notes, answers("Done."));
    const { run_id } = await shop.run();
    const { page } = await shop.open(`/runs/${run_id}`);
    await button(page, "Go to the end").click();
    const last = page.getByRole("article", { name: "Iteration 70" });
    await last.getByLabel("Model request").click();
    await page.getByRole("dialog").getByText('"long"').first().waitFor();
    await page.keyboard.press("Escape");
    expect((await iterationsOn(page)).length).toBeLessThan(30);

    await last.getByLabel("Fork from here").click();
    await page.getByLabel("Guidance").fill("Be brief.");
    await button(page, "Fork").click();
    await page.waitForURL((url) => !url.href.includes(run_id));
    await page.getByText("Completed", { exact: true }).first().waitFor();
    expect(app.world.modelRequests.at(-1)?.text).toContain("Be brief.");
    expect(shop.calls()).toHaveLength(69);
  });

  test("what a model or a tool says stays text, and loads nothing", async () => {
    const bait = `${app.world.url}/bait`;
    const text = `**Bold** <img src="${bait}" onerror="alert(1)"><script>alert(2)</script> ![pixel](${bait}) [go](javascript:alert(3))`;
    const thinks = says(
      { content: text, tool_calls: [toolCall("note", { text }), toolCall("__proto__", {})] },
      "tool_calls",
    );
    const shop = await scene("text", thinks, answers(text));
    const { page, requests } = await shop.open(`/runs/${(await shop.run()).run_id}`);
    const answer = page.getByRole("region", { name: "Answer" });
    await answer.locator("strong").waitFor();
    await button(page, /^Succeeded note/).click();
    await button(page, /^Failed __proto__/).waitFor();

    expect(await answer.innerText()).toContain("<script>alert(2)</script> [image: pixel] go");
    expect(await page.locator(".call-details").innerText()).toMatch(/Result.*<script>/s);
    expect(await page.locator("main :is(img, script, [href^=javascript])").count()).toBe(0);
    expect(requests.filter((request) => !request.includes(app.url))).toEqual([]);
    const policy = (await fetch(page.url())).headers.get("content-security-policy");
    expect(policy).toMatch(/^default-src 'none'/);
    expect(policy).not.toMatch(/unsafe|\*|data:|https?:/);
  });

  test("settings keep what was typed when a save fails, try things for real, and never get a secret back", async () => {
    const shop = await scene("settings", answers("Hello there."));
    const { page } = await shop.open("/settings/secrets", { expectedErrors: /status of 40[09]/ });
    const replies: Promise<string>[] = [];
    page.on("requestfinished", (request) => replies.push(request.response().then((reply) => reply.text())));
    const { fill, save } = formOn(page);

    await button(page, "New secret").click();
    await fill({ Key: "shop", Value: "hush-token-1" });
    await save();
    await button(page, "Edit shop").waitFor();
    await button(page, "New secret").click();
    await fill({ Key: "shop", Value: "hush-other" });
    await save();
    await page.getByText('The name "shop" is taken').first().waitFor();
    await page.keyboard.press("Escape");
    await page.getByRole("link", { name: "Providers" }).click();
    await button(page, "New provider").click();
    await fill({ Name: "own", "Base URL": "nowhere", "API key": "hush-key-2" });
    await save();
    await page.locator("[aria-invalid=true]").and(page.getByLabel("Base URL")).waitFor();
    await expectAccessible(page);
    await fill({ "Base URL": `${app.world.url}/v1` });
    await save();
    await button(page, "Edit own").click();
    await button(page, "More settings").click();
    await fill({ "Timeout (ms)": "9000" });
    await save();
    await button(page, "Test a model: own").click();
    await fill({ Model: "settings" });
    await button(page, "Run").click();
    await page.getByText("Hello there.").first().waitFor();
    expect(app.world.modelRequests.at(-1)?.headers.authorization).toBe("Bearer hush-key-2");
    await page.keyboard.press("Escape");

    await button(page, "Edit own").click();
    await page.getByLabel("Remove the stored key").check();
    await save();
    await page.getByRole("cell", { name: "None" }).waitFor();

    await page.getByRole("link", { name: "Actions" }).click();
    await button(page, "Edit note").click();
    await shop.ok("PUT", "/actions/note", { kind: "http", http_method: "POST", url: app.world.url, approval: true });
    await save();
    await page
      .getByText(/Someone else has changed this action .*approval/)
      .first()
      .waitFor();
    await page.keyboard.press("Escape");
    await button(page, "Edit refund").click();
    await button(page, "Add to Headers").click();
    await page.getByRole("group", { name: "Headers" }).getByLabel("Name").fill("Authorization");
    await fill({ Value: "Bearer orgconfig:shop" });
    await save();
    await button(page, "Try it: refund").click();
    await fill({ USD: "5" });
    await button(page, "Run").click();
    await button(page, "The exact request").click();
    expect(shop.calls()).toEqual([]);
    await button(page, "Approve").click();
    await page.getByText("echoed").first().waitFor();
    expect(shop.calls()).toMatchObject([{ body: { usd: 5 }, headers: { authorization: "Bearer hush-token-1" } }]);
    const received = (await Promise.all(replies)).join();
    expect(received).toContain("has_api_key");
    expect(received + (await page.content())).not.toContain("hush-");
  });

  test("a trigger, a schedule, a webhook and a skill that are made in their forms work, also after an edit", async () => {
    const shop = await scene("forms", answers("Done."));
    const { page } = await shop.open("/settings/webhooks", { expectedErrors: /status of 400/ });
    const { field, fill, save } = formOn(page);
    async function saveForSecret() {
      await save();
      const shown = page.getByRole("dialog", { name: "Copy the secret now" }).locator("pre");
      await shown.first().waitFor();
      return shown.allInnerTexts().finally(() => page.keyboard.press("Escape"));
    }

    await button(page, "New webhook").click();
    await fill({ Name: "ended", URL: `${app.world.url}/forms` });
    await field("run.failed").uncheck();
    const [signing] = await saveForSecret();
    await button(page, "Edit ended").click();
    await field("Workflow").selectOption("workflow-1");
    await save();

    await page.getByRole("link", { name: "Triggers" }).click();
    await button(page, "New trigger").click();
    await fill({ Name: "orders" });
    await field("Workflow").selectOption("workflow-1");
    await field("Signed as").selectOption("A plain token");
    const [token, url] = await saveForSecret();
    await button(page, "Edit orders").click();
    await fill({ Name: "sales" });
    await save();

    await button(page, "New trigger").click();
    await field("Type").selectOption("Schedule");
    await field("Workflow").selectOption("workflow-1");
    await fill({ Cron: "every day", Timezone: "Europe/Lisbon", Input: '{"day": 1}' });
    await save();
    await page.locator("[aria-invalid=true]").and(field("Cron")).waitFor();
    await fill({ Cron: "0 9 29 2 *" });
    await save();

    await page.getByRole("link", { name: "Skills" }).click();
    await button(page, "New skill").click();
    const skill = { name: "tone", description: "When writing.", instructions: "Be brief.\nKeep {{this}}." };
    await fill({ Name: skill.name, Description: skill.description, Instructions: skill.instructions });
    await save();
    await button(page, "Edit tone").waitFor();
    expect(await shop.ok("GET", "/skills/tone")).toMatchObject(skill);

    expect((await shop.ok("GET", "/triggers")).data).toMatchObject([
      { name: "sales" },
      { cron: "0 9 29 2 *", timezone: "Europe/Lisbon", input: { day: 1 } },
    ]);
    expect(await shop.ok("GET", "/webhooks/ended")).toMatchObject({
      events: ["run.completed"],
      workflow_id: shop.workflowId,
    });
    await fetch(url, {
      method: "POST",
      headers: { "x-pawl-token": token, "content-type": "application/json" },
      body: "{}",
    });
    await expect.poll(shop.calls).toHaveLength(1);
    const [{ text, headers }] = shop.calls();
    expect(new Webhook(signing).verify(text, headers)).toMatchObject({ type: "run.completed" });
  });

  test("a key that only reads is offered nothing else, and sees every page", async () => {
    const shop = await scene("reader", callsTool("refund", { usd: 1 }));
    const { batch_id, run_ids } = await shop.ok("POST", `/workflows/${shop.workflowId}/batch`, {
      inputs: [{ n: "=1" }],
    });
    await shop.until(run_ids[0], "paused");
    const { page } = await open(app, "/", { apiKey: (await withKey(app, "reader", ["read"])).key });
    const link = (name: string | RegExp) => page.getByRole("link", { name }).first();
    async function expectOnlyReading(sign: string) {
      await page.getByText(sign).first().waitFor();
      expect(
        await button(page, /^(Approve|Reject|Cancel|New|Edit|Delete|Try|Fork|Install|Retry)/).allInnerTexts(),
      ).toEqual([]);
      await expectAccessible(page);
    }

    await expectOnlyReading("Backlog");
    await link("Runs").click();
    await expectOnlyReading("Row 1");
    await link("workflow-1").click();
    await expectOnlyReading("Deciding takes a key");
    await link("Row 1").click();
    await expectOnlyReading("No row has failed");
    const [download] = await Promise.all([page.waitForEvent("download"), button(page, "CSV").click()]);
    expect(download.suggestedFilename()).toContain(batch_id);
    expect(await readFile(await download.path(), "utf8")).toMatch(/^.n,status,.*\r\n"'=1",paused,/);
    await link("Settings").click();
    await link("Actions").click();
    await expectOnlyReading("Asks first");
    await link("Templates").click();
    await expectOnlyReading("research");
  });
});
