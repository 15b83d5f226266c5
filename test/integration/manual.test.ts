// Runs the examples of the README and the docs, as they stand in the pages.
import { execFile } from "node:child_process";
import { readFile, symlink } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import which from "which";
import { parseAllDocuments } from "yaml";
import { resultView } from "../../shared/batch/schemas.ts";
import { withCallFromText } from "../../shared/protocols/in-text.ts";
import { folderOf, projectOf, typeErrorsIn } from "../support/commands.ts";
import { blocksIn, PAGES, type Page, pageAt, ROOT } from "../support/manual.ts";
import { asks, callsTool, completes } from "../support/replies.ts";
import { reactDefinition, sharedApp, withKey } from "../support/scenes.ts";

const CALLS = {
  get_repository: { owner: "nodejs", name: "undici" },
  refund_charge: { reason: "fraudulent" },
  web_search: { query: "pawl" },
};

const app = sharedApp({
  showLink() {},
  // It calls a tool if it knows one, asks if it was told that it may, and is done.
  replies({ body: { messages, tools } }) {
    const tool = Object.keys(CALLS).find((name) => tools.some((offered) => offered.function.name === name));
    const script = [tool && callsTool(tool, CALLS[tool]), /Ask me/.test(messages[1].content) && asks("Which years?")];
    return script.filter(Boolean)[messages.filter(({ role }) => role === "assistant").length] ?? completes("Done.");
  },
  tool: () => ({ id: "ch_1", amount: 14_000, web: { results: [] } }),
});

/** Every outside address becomes a path of the scripted world. */
const atHome = (text: string) => text.replace(/https?:\/\/(?!127\.0\.0\.1|localhost)/g, `${app.world.url}/`);

/** These pages start from nothing. The others may name what they do not define, as long as it is in `standIns`. */
const SELF_CONTAINED = ["README.md", "docs/examples.md"];

function standIns() {
  const properties = { charge: {}, order: {}, customer: {} };
  const action = { kind: "http", http_method: "GET", url: app.world.url, parameters: { type: "object", properties } };
  return [
    ...["refund", "list_orders"].map((action_name) => ({ action_name, ...action })),
    ...["vet", "refund", "refunds", "researcher", "triage"].map((name) => ({ name, definition: reactDefinition() })),
    { action_name: "web_search", kind: "web_search", engine: "searxng", url: app.world.url },
    { name: "without_a_model", definition: { actions: [{ type: "list_orders" }] } },
  ];
}

async function readerOf({ path }: Page, purpose: string) {
  const org = `${purpose}-${path.toLowerCase().replace(/\W/g, "-")}`;
  const api = await withKey(app, org);
  if (!SELF_CONTAINED.includes(path)) await api.ok("POST", "/apply", { documents: standIns() });
  return { ...api, org };
}

const pagesWith = (examplesOf: (page: Page) => string[]) =>
  PAGES.filter((page) => examplesOf(page).length > 0).map((page) => [page.path, page] as const);

describe.concurrent("shell", () => {
  /** A block that installs or starts something, or works on a store, is only parsed. */
  const isRun = (block: string) =>
    /\b(api|curl|pawl) /.test(block) &&
    !/\b(npm|npx|git|docker|mongo\w+|pawl (dev|ingress|worker|keys|tools|secrets)) /.test(`${block} `);
  /** All that an example may start. */
  const PROGRAMS = ["bash", "curl", "cut", "date", "jq", "openssl", "tee"];
  const FILES = { "order.json": '{"order": "17"}', "tickets.csv": "message\nIt broke.\nIt is late.\n" };
  const [README_API] = blocksIn(pageAt("README.md"), "sh")
    .join("\n")
    .match(/^api\(\).*/m);

  async function follow(page: Page, skip: (note: string) => never) {
    const reader = await readerOf(page, "shell");
    const blocks = blocksIn(page, "sh").map((block) => (isRun(block) ? block : `if false; then\n${block}\nfi`));
    const script = atHome([README_API, ...blocks].join("\n")).replaceAll("X-Org-Id: local", `X-Org-Id: ${reader.org}`);
    const cwd = await folderOf(FILES);
    for (const folder of ["dist", "examples"]) await symlink(join(ROOT, folder), join(cwd, folder));
    await symlink(process.execPath, join(cwd, "node"));
    for (const name of PROGRAMS)
      await symlink((await which(name, { nothrow: true })) ?? skip(`${name} is not on PATH`), join(cwd, name));

    const env = { PATH: cwd, PAWL_URL: app.url, PAWL_API_KEY: reader.key, KEY: reader.key, CHARGE: "ch_1" };
    // What a page leaves to its reader: the address of a service, or a credential.
    for (const [, name] of script.matchAll(/\$([A-Z_]+_(?:URL|KEY|TOKEN|SECRET))\b/g))
      env[name] ??= name.endsWith("URL") ? `${app.world.url}/${name}` : `whsec_${name}`;
    const prelude = await readFile(join(ROOT, "test/support/reader.sh"), "utf8");
    const { stdout, stderr } = await promisify(execFile)("bash", ["--norc", "-c", `${prelude}\n${script}`], {
      cwd,
      env,
    });
    expect(await readFile(join(cwd, "failures"), "utf8"), stdout + stderr).toBe("");

    const { data } = await reader.ok("GET", "/runs");
    return Promise.all(data.map(({ run_id }) => reader.until(run_id, "completed")));
  }

  test("README.md: its agent calls its tool, asks, and completes with the answer", async ({ skip }) => {
    expect(await follow(pageAt("README.md"), skip)).toMatchObject([{ final_answer: "Done.", iterations_used: 3 }]);
    expect(app.world.toolCalls.map(({ url }) => url)).toContain("/api.github.com/repos/nodejs/undici");
    const last = app.world.modelRequests.findLast(({ headers }) => headers.authorization === "Bearer YOUR_OPENAI_KEY");
    expect(last.body.messages.at(-1).content).toContain("Only the last year matters.");
  });

  test.for(pagesWith((page) => blocksIn(page, "sh").filter(isRun)).filter(([path]) => path !== "README.md"))(
    "%s: every command succeeds, and every run completes",
    async ([, page], { skip }) => void (await follow(page, skip)),
  );
});

describe.concurrent("JSON and YAML", () => {
  /** Gives an example to whatever takes its kind, which its fields tell. */
  async function use({ ok }: Awaited<ReturnType<typeof readerOf>>, example) {
    const apply = (document: object) => ok("POST", "/apply", { documents: [document] });
    if (example.action_name || example.name) return apply(example);
    if (example.workflow_id) return ok("POST", example.events ? "/webhooks" : "/triggers", example);
    if (example.type || Array.isArray(example))
      return apply({ name: "steps", definition: { actions: [example].flat() } });
    if (example.inputs) return ok("POST", "/workflows/without_a_model/batch", example);
    if (example.run_id) return resultView.strict().parse(example);
    if (example.action_input) {
      const reply = { text: JSON.stringify(example), calls: [] };
      return expect(withCallFromText(reply, []).calls).toMatchObject([{ name: example.action }]);
    }
    throw new Error(`Add a line to \`use\` for this kind of example: ${JSON.stringify(example)}`);
  }

  test.for(pagesWith((page) => blocksIn(page, "json", "yaml")))("%s: every example is accepted", async ([, page]) => {
    const reader = await readerOf(page, "data");
    for (const { language, text } of page.blocks) {
      if (language === "json") await use(reader, JSON.parse(atHome(text)));
      for (const document of language === "yaml" ? parseAllDocuments(atHome(text)) : []) {
        expect([...document.errors, ...document.warnings]).toEqual([]);
        await use(reader, document.toJS());
      }
    }
  });
});

test.concurrent("the TypeScript examples fit the package's types, and the JavaScript ones parse", async () => {
  const examples = PAGES.flatMap(({ path, blocks }) =>
    blocks.map(({ language, text }, index) => [`${path.replace("/", "-")}-${index}.${language}`, text]),
  );
  const project = await projectOf({
    ...Object.fromEntries(examples.filter(([name]) => /\.[jt]s$/.test(name))),
    "shop.ts": `
      export declare const orders: { find(org: string, id: string): Promise<{ charge: string } | undefined> };
      export declare const payments: {
        refund(charge: string, cents: number, options: { idempotencyKey: string; signal: AbortSignal }): Promise<object>;
      };`,
  });
  expect(await typeErrorsIn(project)).toBe("");
});
