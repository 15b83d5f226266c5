import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, inject, test } from "vitest";
import { ORG } from "../support/app.ts";
import { hasBrowser } from "../support/browser.ts";
import { expectAccessible, sharedConsole } from "../support/console.ts";
import { editorOn } from "../support/editor.ts";
import { delta, sse } from "../support/model-wire.ts";
import { answers, callsTool, says, toolCall } from "../support/replies.ts";
import { eachRun, sharedApp, withKey } from "../support/scenes.ts";
import { latch, type Responder } from "../support/world.ts";

describe.skipIf(!hasBrowser)("the editor", () => {
  const workspace = mkdtempSync(join(inject("scratch"), "workspace-"));
  let model: Responder;
  const open = sharedConsole();
  const app = sharedApp({
    env: { PAWL_WORKSPACE_DIR: workspace },
    replies: (request, response) => model(request, response),
    tool: () => ({ results: [{ title: "Rates", url: "https://rates.example", content: "5.43" }] }),
  });

  const CHAT = {
    nodes: [
      { id: "start", type: "start" },
      { id: "agent", type: "agent", data: { system_prompt: "First" } },
    ],
    edges: [{ source: "start", target: "agent" }],
  };
  const create = (name: string, definition: object = CHAT) =>
    app.ok("POST", "/workflows", { name, definition, draft: true });
  const stored = async (name: string) => (await app.ok("GET", `/workflows/${name}`)).definition;
  const promptOf = async (name: string) => (await stored(name)).nodes[1].data.system_prompt;

  async function edit(name: string, visit = {}) {
    const { page } = await open(app, `/workflows/${name}`, visit);
    const editor = editorOn(page);
    async function write(prompt: string) {
      await editor.card("agent").click();
      await editor.field("System prompt").fill(prompt);
      await page.keyboard.press("Control+s");
    }
    return { page, write, ...editor };
  }

  test("HINOW's tutorial: four cards, three connections, a test, and the command that runs what was published", async () => {
    const { page } = await open(app, "/workflows");
    const { card, button, field, drop, connect, say } = editorOn(page);
    await button("New workflow").click();
    await field("Name").fill("Research assistant");
    await button("Create").click();
    await card("start").click();
    await page.keyboard.press("Delete");

    await drop("Agent", "start", -110, 140);
    await field("Name").fill("Researcher");
    await field("Model").fill("hinow/himax");
    await field("System prompt").fill("Search for current facts, and cite your sources.");
    await drop("Web search", "agent-1", 290, 0);
    await field("Engine").selectOption("Searxng");
    await field("URL").fill(app.world.url);
    await button("Use this engine").click();
    await drop("End", "agent-1", 110, 140);
    await card("end-1").getByRole("img", { name: "1 problem" }).waitFor();

    await connect("web_search-1 attach", "end-1 input");
    await page.getByText("A solid line goes").first().waitFor();
    await button("Dismiss").click();
    await connect("start next", "agent-1 input");
    await connect("web_search-1 attach", "agent-1 tools");
    await connect("agent-1 next", "end-1 input");
    expect(await page.locator(".react-flow__edge-path.dashed").count()).toBe(1);
    await card("agent-1").click();
    await expectAccessible(page);

    const rest = latch();
    const searches = says({
      content: "That changes daily, so I will search.",
      tool_calls: [toolCall("web_search", { query: "price of a dollar" })],
    });
    model = async ({ body }, response) => {
      if (body.messages.at(-1).role !== "tool") return searches;
      response
        .writeHead(200, { "content-type": "text/event-stream" })
        .write(sse(delta({ content: "The dollar is at" })));
      await rest.opened;
      response.end(sse(delta({ content: " 5.43 (rates.example)." }, "stop"), "[DONE]"));
    };
    await say("How much is a dollar worth now?");
    await page.getByText("The dollar is at", { exact: true }).first().waitFor();
    expect(await page.locator("[data-active]").allInnerTexts()).toEqual([expect.stringContaining("Researcher")]);
    await page.getByRole("article", { name: "Iteration 1" }).getByText("https://rates.example").first().waitFor();
    rest.open();
    await page.getByRole("region", { name: "Answer" }).getByText("The dollar is at 5.43").first().waitFor();
    expect(await page.getByRole("article", { name: "Iteration 1" }).innerText()).toMatch(
      /will search.*web_search.*price of a dollar/s,
    );

    await button("Publish").click();
    await button("Copy the command").click();
    const command = await page.evaluate<string>("navigator.clipboard.readText()");
    const { stdout } = await promisify(execFile)("sh", ["-c", command], { env: { PATH: process.env.PATH } });
    expect(stdout).toMatch(
      /workflow_node_start.*tool_use.*tool_result.*agent_message.*done\ndata: {"status":"completed"/s,
    );
    expect(app.world.modelRequests.at(-1)?.body.model).toBe("hinow/himax");
    expect((await stored("Research assistant")).edges).toEqual([
      { source: "start", target: "agent-1" },
      { source: "web_search-1", target: "agent-1", targetHandle: "slot-1" },
      { source: "agent-1", target: "end-1" },
    ]);
  });

  test("ChengOS's tutorial: the template, a model, file operations, a budget, a chat, and an approval in place", async () => {
    mkdirSync(join(workspace, ORG), { recursive: true });
    writeFileSync(join(workspace, ORG, "report.csv"), "x".repeat(900));
    await app.ok("POST", "/providers", { name: "house", base_url: `${app.world.url}/v1` });
    const { page } = await open(app, "/workflows");
    const { card, button, field, say } = editorOn(page);
    await button("Install tools-user").waitFor();
    await expectAccessible(page);
    await button("Install tools-user").click();
    await card("model").click();
    await field("Provider").selectOption("house");
    await field("Model").fill("large");
    await card("files").click();
    await field("write_file").check();
    await card("agent").click();
    await field("Max iterations").fill("6");

    const files = (given: object) => callsTool("tool_hub", { action: "execute", tool: "files", arguments: given });
    model = eachRun(
      files({ operation: "list_directory", path: "." }),
      files({ operation: "write_file", path: "largest.txt", content: "report.csv" }),
      answers("The largest is report.csv."),
    );
    await say("Which file takes up the most room?");
    await button("Approve").waitFor();
    await expectAccessible(page);
    await button("Approve").click();
    await page.getByRole("region", { name: "Answer" }).getByText("report.csv").first().waitFor();

    expect(await page.getByRole("article", { name: "Iteration 1" }).innerText()).toMatch(
      /list_directory.*report\.csv.*900/s,
    );
    expect(await page.getByRole("region", { name: "Outputs" }).innerText()).toMatch(
      /Completed\s+3 iterations\s+360 tokens\s+Trace/,
    );
    expect(readFileSync(join(workspace, ORG, "largest.txt"), "utf8")).toBe("report.csv");
    expect(app.world.modelRequests.at(-1)?.body.model).toBe("large");
    expect((await stored("tools-user")).nodes[1].data.config).toEqual({ max_tool_loops: 6 });
  });

  test("work outlasts a failed save and a reload, and a save whose reply was lost is no conflict", async () => {
    const { id } = await create("shaky");
    const { page, write, button, saved } = await edit("shaky", { expectedErrors: /Failed to load resource/ });
    page.on("dialog", (dialog) => dialog.accept());
    const failing = (stores: boolean) =>
      page.route(`**/workflows/${id}?revision=*`, async (route) => {
        if (stores) await route.fetch();
        await route.abort();
      });

    await failing(false);
    await write("Second");
    await page.getByRole("alert").getByText("not saved").first().waitFor();
    await page.reload();
    await button("Try again").waitFor();
    expect(await promptOf("shaky")).toBe("First");

    await failing(true);
    await button("Try again").click();
    await expect.poll(() => promptOf("shaky")).toBe("Second");
    await page.unrouteAll({ behavior: "wait" });
    await write("Third");
    await saved();
    expect(await promptOf("shaky")).toBe("Third");
  });

  test("of two people editing, the second is asked, and neither's work is out of reach", async () => {
    await create("shared");
    const visit = { expectedErrors: /409/ };
    const [first, second] = [await edit("shared", visit), await edit("shared", visit)];
    await second.card("agent").waitFor();
    await first.write("Ours");
    await first.saved();
    await second.write("Theirs");
    await second.page.getByText("Someone else saved").first().waitFor();
    expect(await promptOf("shared")).toBe("Ours");
    await second.button("Replace with mine").click();
    await second.saved();
    expect(await promptOf("shared")).toBe("Theirs");

    await first.button("Publish").click();
    await first.button("Load theirs").click();
    expect(await app.ok("GET", "/workflows/shared")).toMatchObject({ version: null });
    await first.card("agent").getByText("Theirs").first().waitFor();
    await first.button("Undo").click();
    await first.card("agent").getByText("Ours").first().waitFor();
  });

  test("steps are imported, edited by keyboard, saved as steps, restored from a version and exported", async () => {
    await app.action("refund", { url: `${app.world.url}/refund/{{order}}` });
    const refund = { type: "refund", properties: { order: "@item.id" } };
    const loop = {
      type: "loop",
      properties: { mode: "foreach", items_path: "@input.orders", actions_to_execute: [refund] },
    };
    const asking = {
      type: "PbotApproval",
      properties: { comment: "Refund them?" },
      filter: { condition: { greaterThan: ["@input.orders.length", 10] } },
    };
    const body = {
      name: "settle",
      concurrency: { key: "{{input.customer}}" },
      definition: { condition: { hasKey: "input.orders" }, actions: [asking, loop] },
    };
    const { page } = await open(app, "/workflows", { expectedErrors: /400/ });
    const { card, button, field, saved } = editorOn(page);
    await button("Import").click();
    await field("File").setInputFiles({
      name: "a.json",
      mimeType: "application/json",
      buffer: Buffer.from(JSON.stringify(body)),
    });
    await button("Import as a draft").click();
    await card("step-1-filter").click();
    await button("Publish").click();
    await button("Close").click();

    await card("step-2-1").press("Enter");
    await page.locator(".editor-settings:focus").waitFor();
    await button("Approval").press("Enter");
    await field("Question").pressSequentially("Next?");
    await saved();
    const longer = {
      ...loop,
      properties: {
        ...loop.properties,
        actions_to_execute: [refund, { type: "PbotApproval", properties: { comment: "Next?" } }],
      },
    };
    expect(await stored("settle")).toEqual({ ...body.definition, actions: [asking, longer] });

    await button("Disconnect Action").press("Enter");
    await page.getByText("cannot be saved as it stands").first().waitFor();
    await field("Comes after").focus();
    await field("Comes after").selectOption("Action (step-2-1)");
    await saved();

    await button("Versions").click();
    await button("Restore version 1").click();
    await card("approval-1").waitFor({ state: "detached" });
    const [download] = await Promise.all([page.waitForEvent("download"), button("Export").click()]);
    expect(JSON.parse(readFileSync(await download.path(), "utf8"))).toEqual(body);
  });

  test("cards are dropped onto an edge, moved, deleted and tidied, and Undo takes a change back", async () => {
    await create("drawn");
    const { page, card, button, drop, drag, centreOf, saved } = await edit("drawn");
    const ways = async () => {
      await page.keyboard.press("Control+s");
      await saved();
      return (await stored("drawn")).edges.map(({ source, target }) => `${source} ${target}`);
    };
    const [x, y] = await centreOf(card("start"));
    await drag(card("agent"), [x, y + 300]);
    await drop("Approval", "start", 0, 150);
    expect(await ways()).toEqual(["start approval-1", "approval-1 agent"]);
    await page.getByRole("alert").getByText("Is required").first().waitFor();
    await page.keyboard.press("Delete");
    expect(await ways()).toEqual(["start agent"]);

    await button("Tidy up").click();
    await page.keyboard.press("Control+z");
    expect(await ways()).toEqual(["start agent"]);
    const [start, agent] = (await stored("drawn")).nodes;
    expect(agent.position.y - start.position.y).toBeGreaterThan(200);

    const [[, top], [middle, bottom]] = [await centreOf(card("start")), await centreOf(card("agent"))];
    await page.mouse.click(middle, (top + bottom) / 2);
    await button("Remove the connection").click();
    expect(await ways()).toEqual([]);
  });

  test("switching the organisation leaves the workflow for the other's overview", async () => {
    await create("left");
    const { page, button, field } = await edit("left");
    await button(`Organisation ${ORG}`).click();
    await field("Organisation").fill("other");
    await button("Switch").click();
    await page.getByText("Nothing has run in this period").waitFor();
    await button("Organisation other").waitFor();
  });

  test("a key that only reads can look, and is offered nothing else", async () => {
    await create("guarded");
    const { page, card, button, field } = await edit("guarded", { apiKey: (await withKey(app, ORG, ["read"])).key });
    await card("agent").click();
    await page.keyboard.press("Delete");
    expect(await field("System prompt").isDisabled()).toBe(true);
    const offers = [button("Publish"), button("Agent"), button("Undo"), page.getByRole("tab", { name: "Test chat" })];
    expect(await Promise.all(offers.map((offer) => offer.count()))).toEqual([0, 0, 0, 0]);
  });
});
