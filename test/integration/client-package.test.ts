import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { projectOf, typeErrorsIn } from "../support/commands.ts";

const ROOT = join(import.meta.dirname, "../..");

const USER_CODE = `
import { createClient, type StatusView } from "pawl/client";
import { defineTool } from "pawl";
import { z } from "zod";
export const tool = defineTool({
  name: "a",
  parameters: z.object({ cents: z.int().default(1) }),
  run(args, { signal }) {
    // @ts-expect-error
    args.euros;
    return signal.aborted || args.cents.toFixed();
  },
});
const pawl = createClient({ url: "" });
const { run_id } = await pawl.execute.workflow({ id: "a", body: { n: 1n }, query: { wait: 5, draft: true } });
export const run: StatusView = await pawl.runs.status({ id: run_id });
await pawl.runs.list();
await pawl.runs.list({ query: { since: "2027-01-31", status: "paused" } });
await pawl.actions.create({ body: { action_name: "a", kind: "llm", template: "Defaults may be left out." } });
for await (const { event, data } of pawl.runs.events({ id: run_id })) {
  if (event === "agent_delta") data.content.trim();
  // @ts-expect-error
  if (event === "done") data.content;
}
// @ts-expect-error
pawl.runs.iteration({ id: run_id });
// @ts-expect-error
pawl.runs.list({ query: { limit: "5" } });
// @ts-expect-error
pawl.approvals.decide({ id: "a", body: { aproved: true } });
// @ts-expect-error
pawl.actions.create();
// @ts-expect-error
(await pawl.runs.cancel({ id: run_id })).final_answer;
// @ts-expect-error
pawl.reviewers.show;
`;

/** Prints the modules that are loaded. */
const LISTING = `export function load(url, context, next) { process._rawDebug(url); return next(url, context); }`;

async function modulesLoadedBy(...specifiers: string[]) {
  const imports = specifiers.map((specifier) => `await import(${JSON.stringify(specifier)});`).join("");
  const args = ["--no-warnings", "--loader", "./listing.mjs", "--input-type=module", "--eval", imports];
  const cwd = await projectOf({ "listing.mjs": LISTING });
  const { stderr } = await promisify(execFile)(process.execPath, args, { cwd });
  return stderr.split("\n");
}

test.concurrent("the package's declarations type each call, with no need of Node's", async () => {
  expect(await typeErrorsIn(await projectOf({ "use.ts": USER_CODE }))).toBe("");
});

test.concurrent("the client imports nothing that a browser lacks", async () => {
  const loaded = await modulesLoadedBy("pawl/client");
  expect(loaded).toContainEqual(expect.stringContaining("shared/api/routes.js"));
  expect(loaded.filter((url) => url.startsWith("node:"))).toEqual([]);
});

test.concurrent("defining a tool loads no dependency", async () => {
  const files = (await modulesLoadedBy("pawl")).filter(Boolean).map((url) => url.split("/").at(-1));
  expect(files).toEqual(["index.js", "define-tool.js"]);
});

test.concurrent("the commands that call an ingress load no server code", async () => {
  const commands = ["apply", "run", "runs", "approvals"].map((name) => `${ROOT}/dist/services/cli/remote/${name}.js`);
  const loaded = await modulesLoadedBy(...commands);
  expect(loaded).toContainEqual(expect.stringContaining("shared/client/client.js"));
  const server = /\/(ingress|worker|store|queue|runtime|mongoose|bullmq|express|openai|undici)\//;
  expect(loaded.filter((url) => server.test(url.replace(ROOT, "")))).toEqual([]);
});
