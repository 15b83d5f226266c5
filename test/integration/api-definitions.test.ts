import { describe, expect, test } from "vitest";
import { startTestApp } from "../support/app.ts";
import { answers, asks, callsTool, completes } from "../support/replies.ts";
import { eachRun, expectRefusal, pagesOf, reactDefinition, sharedApp, withKey } from "../support/scenes.ts";

const app = sharedApp({ replies: eachRun(answers("Done.")) });

describe.each([
  { path: "/providers", nameField: "name", fields: (text) => ({ api: "script", replies: [text] }) },
  { path: "/actions", nameField: "action_name", fields: (text) => ({ kind: "llm", template: text }) },
  { path: "/workflows", nameField: "name", fields: (text) => ({ definition: reactDefinition({ objective: text }) }) },
])("$path", ({ path, nameField, fields }) => {
  const named = (name: string, text = "first") => ({ [nameField]: name, ...fields(text) });

  test("a definition is created, then read, replaced and deleted by id or by name", async () => {
    for (const by of ["id", nameField]) {
      const { status, body: created } = await app.send("POST", path, named("one"));
      expect([status, created]).toMatchObject([201, named("one")]);
      const address = `${path}/${created[by]}`;
      expect(await app.ok("GET", address)).toEqual(created);

      expect(await app.send("PUT", address, fields("second"))).toMatchObject({ status: 200 });
      expect(await app.ok("GET", address)).toMatchObject({ id: created.id, ...named("one", "second") });

      await app.ok("DELETE", address);
      expectRefusal(await app.send("GET", address), 404, created[by]);
      expectRefusal(await app.send("DELETE", address), 404, created[by]);
      expectRefusal(await app.send("PUT", `${path}/${created.id}`, named("one")), 404, created.id);
    }
  });

  test("of many PUTs to a new name at once, one creates and the rest replace", async () => {
    const put = (_, n) => app.send("PUT", `${path}/in-git`, fields(`text ${n}`));
    const replies = await Promise.all(Array.from({ length: 5 }, put));
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 200, 200, 200, 201]);
    expect(new Set(replies.map(({ body }) => body.id)).size).toBe(1);
  });

  test("a name is held by one definition, until that is renamed", async () => {
    await app.ok("POST", path, named("taken"));
    const { id } = await app.ok("POST", path, named("other"));
    expectRefusal(await app.send("POST", path, named("taken", "second")), 409, '"taken"');
    expectRefusal(await app.send("PUT", `${path}/${id}`, named("taken")), 409, '"taken"');
    expectRefusal(await app.send("PUT", `${path}/absent`, named("different")), 400, '"absent"');
    expect(await app.ok("GET", `${path}/taken`)).toMatchObject(named("taken"));

    expect(await app.ok("PUT", `${path}/other`, named("renamed"))).toMatchObject({ id, ...named("renamed") });
    await app.ok("POST", path, named("other"));
  });

  test("a list comes in pages, with each definition once", async () => {
    const caller = await withKey(app, "lister");
    for (const name of ["d", "b", "a", "c"]) await caller.ok("POST", path, named(name));
    const pages = await pagesOf(caller, `${path}?limit=2`);
    expect(pages.map((page) => page.map((row) => row[nameField]).join())).toEqual(["a,b", "c,d"]);
  });
});

describe("drafts", () => {
  const saying = (objective: string, more = {}) => ({ definition: reactDefinition({ objective, ...more }) });

  async function whatRuns(name: string, query = "") {
    const { workflow_version } = await app.ok("POST", `/workflows/${name}/execute?wait=60${query}`, {});
    return [workflow_version, app.world.modelRequests.at(-1).body.messages[1].content];
  }

  test("an edit reaches runs only once it is published", async () => {
    expect(await app.ok("POST", "/workflows", { name: "edited", ...saying("First.") })).toMatchObject({ version: 1 });
    expect(await app.ok("PUT", "/workflows/edited", saying("Second."))).toMatchObject({
      version: 1,
      has_unpublished_changes: true,
    });
    expect(await whatRuns("edited")).toEqual([1, "First."]);
    expect(await whatRuns("edited", "&draft=true")).toEqual([null, "Second."]);

    const published = { version: 2, has_unpublished_changes: false };
    expect(await app.ok("POST", "/workflows/edited/publish")).toMatchObject(published);
    expect(await app.ok("POST", "/workflows/edited/publish")).toMatchObject(published);
    expect(await whatRuns("edited")).toEqual([2, "Second."]);

    await app.ok("PUT", "/workflows/edited", { ...saying("Third."), draft: false });
    expect(await whatRuns("edited")).toEqual([3, "Third."]);
  });

  test("a draft may name an action that is missing, but is neither run nor published until it exists", async () => {
    const draft = { name: "early", draft: true, ...saying("Early.", { tools: ["later"] }) };
    expect(await app.ok("POST", "/workflows", draft)).toMatchObject({ version: null });
    expectRefusal(await app.send("POST", "/workflows/early/execute", {}), 409, "/publish");
    expectRefusal(await app.send("POST", "/workflows/early/execute?draft=true", {}), 400, '"later"');
    expectRefusal(await app.send("POST", "/workflows/early/publish"), 400, '"later"');

    await app.action("later");
    await app.ok("POST", "/workflows/early/publish");
    expect(await whatRuns("early")).toEqual([1, "Early."]);
  });
});

describe("write-only values", () => {
  test("a secret is upserted, listed and deleted, and no reply holds its value", async () => {
    const replies = [
      await app.ok("POST", "/org-config", { key: "shop:token", value: "hidden-1" }),
      await app.ok("POST", "/org-config", { key: "shop:token", value: "hidden-2" }),
      await app.ok("PUT", "/org-config/shop:token", { value: "hidden-3" }),
      await app.ok("GET", "/org-config/shop:token"),
      ...(await app.ok("GET", "/org-config")).data,
    ];
    expect(replies).toMatchObject(Array(5).fill({ id: replies[0].id, key: "shop:token" }));
    const refused = await app.send("POST", "/org-config", { key: "no spaces", value: "hidden-4" });
    expect(JSON.stringify([replies, refused.text])).not.toContain("hidden");

    await app.ok("DELETE", "/org-config/shop:token");
    expect((await app.ok("GET", "/org-config")).data).toEqual([]);
  });

  test("a provider's key is used but never shown, and does not follow the provider to a new address", async () => {
    const keySent = async () => {
      await app.ok("POST", "/agents/execute", { objective: "Go.", config: { model: "own::small" } });
      return app.world.modelRequests.at(-1).headers.authorization;
    };
    const created = await app.ok("PUT", "/providers/own", { base_url: `${app.world.url}/v1`, api_key: "hidden-key" });
    expect(created).toMatchObject({ has_api_key: true });
    const shown = [created, ...(await Promise.all(["/providers/own", "/providers"].map((at) => app.ok("GET", at))))];
    expect(JSON.stringify(shown)).not.toContain("hidden");
    expect(await keySent()).toBe("Bearer hidden-key");

    await app.ok("PUT", "/providers/own", { base_url: `${app.world.url}/v1/moved` });
    await expect.poll(keySent).toBeUndefined();
  });
});

test("a waiting run keeps the workflow and actions that it started with, and gets the newest secret", async () => {
  await using app = await startTestApp({ replies: eachRun(asks("Go on?"), callsTool("ship"), completes("Shipped.")) });
  await app.ok("POST", "/org-config", { key: "token", value: "old-token" });
  const ship = await app.action("ship", { headers: { authorization: "orgconfig:token" } });
  const workflow = await app.workflow({ objective: "Ship it.", tools: [ship], result_key: "shipped" });
  const [edited, deleted] = [await app.submit(workflow), await app.submit(workflow)];
  for (const runId of [edited, deleted]) await app.until(runId, "paused");

  async function expectAsItStarted(runId: string) {
    await app.ok("POST", `/agents/${runId}/resume`, { approved: true });
    const stopWorker = await app.addWorker();
    const ended = await app.until(runId, "completed", "failed");
    expect(ended).toMatchObject({ workflow_version: 1, context: { shipped: { answer: "Shipped." } } });
    expect(app.world.toolCalls.splice(0)).toMatchObject([{ url: "/ship", headers: { authorization: "new-token" } }]);
    expect(app.world.modelRequests.at(-1).body.messages[1].content).toBe("Ship it.");
    await stopWorker();
  }

  await app.stopWorkers();
  await app.ok("POST", "/org-config", { key: "token", value: "new-token" });
  await app.ok("PUT", "/actions/ship", { kind: "http", http_method: "POST", url: `${app.world.url}/elsewhere` });
  await app.ok("PUT", `/workflows/${workflow}`, { definition: reactDefinition({ tools: [ship] }), draft: false });
  await expectAsItStarted(edited);

  await app.ok("DELETE", "/actions/ship");
  expectRefusal(await app.send("POST", `/workflows/${workflow}/execute`, {}), 400, 'no action "ship"');
  await app.ok("DELETE", `/workflows/${workflow}`);
  await expectAsItStarted(deleted);
  expect((await app.ok("GET", `/runs?workflow_id=${workflow}`)).data).toHaveLength(2);
});
