import { exec } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { apiClient } from "../support/api.ts";
import { ORG, testEnv } from "../support/app.ts";
import { byTurn, startInspectedApp } from "../support/durability.ts";
import { runPawl, scratch, spawnIngress, spawnPawl, spawnWorker } from "../support/processes.ts";
import { asks, callsTool, completes } from "../support/replies.ts";
import { eventually } from "../support/waiting.ts";
import { fails, startWorld } from "../support/world.ts";

const withKey = (url: string, key: string) => apiClient(url, { authorization: `Bearer ${key.trim()}` });

function expectRefusal(result: { code: number; stdout: string; stderr: string }, ...named: string[]) {
  expect(result).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/^.+\n$/) });
  for (const name of named) expect(result.stderr).toContain(name);
}

test.concurrent("pawl dev --demo prints a command that approves its run, also after a restart", async () => {
  await using world = await startWorld();
  const env = { PORT: "0", PAWL_DATA_DIR: join(scratch, "demo"), OPENAI_BASE_URL: `${world.url}/v1` };
  await using first = spawnPawl(["dev", "--demo"], env);
  const [approve, firstUrl, runId] = await first.says(/curl (http:\S+)\/approvals\/(\w+).*\n/);
  await apiClient(firstUrl, { "x-org-id": "local" }).ok("POST", "/org-config", { key: "kept", value: "a kept value" });
  const key = (await runPawl(["keys", "create", "--org", "local"], env)).stdout;
  const { code, stdout } = await first.drain();
  expect(code).toBe(0);
  expect(stdout).toMatch(/scripted.*crushed in transit.*OPENAI_API_KEY/s);

  await using second = spawnPawl(["dev"], { ...env, PAWL_ALLOW_HOSTS: world.host });
  const [, url] = await second.says(/listening on (http:[\d/.:]+)/);
  const api = withKey(url, key);
  expect(await api.status(runId)).toMatchObject({ status: "paused" });
  await promisify(exec)(approve.replace(firstUrl, url), { env: { PATH: process.env.PATH } });
  await eventually(async () => expect(await api.status(runId)).toMatchObject({ status: "completed" }));

  // What the first start encrypted still opens.
  const echo = { kind: "http", http_method: "GET", url: `${world.url}/echo`, headers: { "x-kept": "orgconfig:kept" } };
  await api.ok("PUT", "/actions/echo", echo);
  const replies = [{ tool_calls: [{ name: "echo", arguments: {} }] }, { content: "Echoed." }];
  await api.ok("PUT", "/providers/played", { api: "script", replies });
  await api.ok("POST", "/agents/execute", { objective: "Echo.", tools: ["echo"], config: { model: "played::any" } });
  expect(world.toolCalls).toMatchObject([{ headers: { "x-kept": "a kept value" } }]);
  expect(world.modelRequests).toEqual([]);
  await second.drain();
});

describe.concurrent("pawl keys", () => {
  test("prints a working key and nothing else, lists keys without them, and revokes one", async () => {
    await using app = await startInspectedApp({ worker: false });
    const keys = (...args: string[]) => runPawl(["keys", ...args], { MONGODB_URI: app.env.MONGODB_URI });
    const full = await keys("create", "--org", ORG);
    const reader = await keys("create", "--org", "globex", "--scope", "read");
    expect(full).toEqual({ code: 0, stdout: expect.stringMatching(/^\S{32,}\n$/), stderr: "" });

    const [asFull, asReader] = [withKey(app.url, full.stdout), withKey(app.url, reader.stdout)];
    const runId = await asFull.submit(await asFull.workflow());
    expect(await app.listed("running")).toEqual([runId]);
    expect((await asReader.ok("GET", "/runs")).data).toEqual([]);
    expect(await asReader.send("POST", "/org-config", { key: "a", value: "b" })).toMatchObject({ status: 403 });

    const [id] = (await keys("list", "--org", "globex")).stdout.split("\t");
    expect(await keys("revoke", id)).toMatchObject({ code: 0 });
    await eventually(async () => expect(await asReader.send("GET", "/runs")).toMatchObject({ status: 401 }));
    await asFull.ok("GET", "/runs");

    const { stdout: list } = await keys("list");
    expect(list).toMatch(/^\S+\tacme\trun,read,approve,admin\t\S+\tactive\n\S+\tglobex\tread\t\S+\trevoked\n$/);
    expect(list + JSON.stringify(await app.db.collection("keys").find().toArray())).not.toContain(full.stdout.trim());
  });
});

test.concurrent("pawl secrets rotate moves every secret to the new PAWL_SECRET, once it is given the old", async () => {
  await using app = await startInspectedApp({ worker: false, replies: [callsTool("look"), completes("Seen.")] });
  await app.ok("POST", "/org-config", { key: "shop:token", value: "the shop's token" });
  await app.ok("POST", "/providers", { name: "own", base_url: `${app.world.url}/v1`, api_key: "sk-the-org's-own" });
  const look = await app.action("look", { headers: { "x-token": "orgconfig:shop:token" } });
  const runId = await app.start({ model: "own::any", tools: [look] });
  const renewed = { ...app.env, PAWL_SECRET: "another secret for tests, just as long as the first" };
  const rotate = (previous?: string) => runPawl(["secrets", "rotate"], { ...renewed, PAWL_SECRET_PREVIOUS: previous });

  expect(await rotate()).toMatchObject({ code: 1, stderr: expect.stringMatching(/PAWL_SECRET_PREVIOUS.*shop:token/) });
  expect(await rotate(app.env.PAWL_SECRET)).toMatchObject({ code: 0, stdout: expect.stringContaining("2 secrets") });

  await using _worker = await spawnWorker(renewed);
  await app.until(runId, "completed");
  expect(app.world.modelRequests[0].headers.authorization).toBe("Bearer sk-the-org's-own");
  expect(app.world.toolCalls[0].headers["x-token"]).toBe("the shop's token");
});

test.concurrent.for([
  ["ingress", { PAWL_SECRET: undefined }, ["PAWL_SECRET", "openssl rand"]],
  ["worker", { PAWL_SECRET: undefined, REDIS_URL: undefined }, ["PAWL_SECRET", "REDIS_URL"]],
  ["worker", { PAWL_SECRET: "too short", PAWL_CONCURRENCY: "many" }, ["PAWL_SECRET", "32", "PAWL_CONCURRENCY"]],
  ["ingress", { PORT: "70000", PAWL_ALLOW_HOSTS: "not a host" }, ["PORT", "PAWL_ALLOW_HOSTS"]],
  ["keys create --org Acme!", {}, ["--org"]],
  ["keys create --org acme --scope root", {}, ["--scope", "root"]],
  ["keys revoke key_unknown", {}, ["pawl keys list"]],
  ["keys list", { MONGODB_URI: undefined }, ["MONGODB_URI", "pawl dev"]],
] as const)("pawl %s with %o refuses in one line that names the cause", async ([command, settings, named]) => {
  await using world = await startWorld();
  const result = await runPawl(command.split(" "), { ...testEnv(world), ...settings });
  expectRefusal(result, ...named);
  expect(result.stderr).not.toContain("too short");
});

test.concurrent("an ingress whose port is taken refuses to start", async () => {
  await using world = await startWorld();
  expectRefusal(await runPawl(["ingress"], { ...testEnv(world), PORT: new URL(world.url).port }), "PORT");
});

test.concurrent("both roles log JSON lines, and each line about a run carries its id", async () => {
  const later = byTurn(asks("Go on?"), completes("Done."));
  await using app = await startInspectedApp({ worker: false, replies: [fails(503, "busy"), later, later] });
  await using ingress = await spawnIngress(app.env);
  await using worker = await spawnWorker(app.env);
  const api = withKey(ingress.url, await app.runtime.store.keys.create(ORG, ["run", "approve"]));
  const runId = await api.submit(await app.workflow());
  await worker.says(/run paused/);
  await api.ok("POST", `/agents/${runId}/resume`, { approved: true });
  await app.until(runId, "completed");

  for (const [role, story] of [
    [ingress, /accepted.*decided/],
    [worker, /busy.*paused.*completed/],
  ] as const) {
    const { stdout, stderr } = await role.drain();
    const lines = stderr
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(stdout).toBe("");
    expect(lines.flatMap(({ run_id, msg }) => (run_id === runId ? msg : [])).join()).toMatch(story);
  }
});
