import { beforeAll, describe, expect, test, vi } from "vitest";
import { Progress } from "../../services/cli/remote/progress.ts";
import { ORG } from "../support/app.ts";
import { folderOf, pawlWithStdin } from "../support/commands.ts";
import { runPawl } from "../support/processes.ts";
import { reactDefinition, sharedApp, withKey } from "../support/scenes.ts";

const NASTY = "\u001b[2J\u001b]0;title\u0007\u009b1m\r\u202e";
const CONTROL_CODE = /[^\P{Cc}\n]|\u202e/u;

const app = sharedApp({ tool: () => ({ note: NASTY }) });
const env = { PAWL_URL: "", PAWL_API_KEY: "" };
const pawl = (...args: string[]) => runPawl(args, env);
const refundsOf = (order: string) => app.world.toolCalls.flatMap(({ body }) => (body?.order === order ? body : []));
const calls = (name: string, args: object) => ({ tool_calls: [{ name, arguments: args }] });

beforeAll(async () => {
  Object.assign(env, { PAWL_URL: app.url, PAWL_API_KEY: (await withKey(app, ORG)).key });
  const properties = { usd: { type: "number" }, why: { type: "string" }, order: { type: "string" } };
  const refund = await app.action("refund", { http_method: "POST", approval: true, parameters: { properties } });
  const tools = [await app.action("look"), { ...refund, bind: { order: "@input.order" } }];
  for (const [name, replies] of Object.entries({
    plain: [calls("look", {}), `Done.${NASTY}`],
    refund: [calls("refund", { usd: 140, why: NASTY }), "Settled."],
    ask: [calls("__pause_for_human__", { question: `Which?${NASTY}`, options: ["Red", "Blue"] }), "Painted."],
    broken: [calls("look", {})],
  })) {
    await app.ok("PUT", `/providers/${name}`, { api: "script", replies });
    const definition = reactDefinition({ model: `${name}::any`, tools: name === "refund" ? tools : ["look"] });
    await app.ok("PUT", `/workflows/${name}`, { definition, draft: name === "broken" });
  }
});

describe.concurrent("without a terminal", () => {
  test("progress goes to standard error and the answer to standard output, with no control code", async () => {
    const { code, stdout, stderr } = await pawl("run", "plain", "--tag", "listed");
    expect(code).toBe(0);
    expect(stdout).toMatch(/^Done\.\\u\{1b\}/);
    expect(stderr).toMatch(/1\. look \{\}\n.*✓ look .*completed: 2 iterations/s);
    expect(stdout + stderr).not.toMatch(CONTROL_CODE);

    await vi.waitFor(async () =>
      expect((await app.ok("GET", "/runs?tag=listed&status=completed")).data).toHaveLength(1),
    );
    expect((await pawl("runs", "--tag", "listed")).stdout).toMatch(/^RUN .*\nrun_\w+ +completed +plain .* listed\n$/);
  });

  test("input is taken from standard input and from fields, and --json gives exact values", async () => {
    const args = ["run", "plain", "--json", "--input", "-", "order=007", "a=b=c", "n:=[1]"];
    using child = pawlWithStdin(args, env, { terminal: false });
    child.stdin.end('{"id": 12345678901234567891, "order": "replaced"}');
    const { code, screen } = await child.ended;
    expect(code).toBe(0);
    expect(screen).toContain('"id": 12345678901234567891');
    expect(screen).not.toMatch(CONTROL_CODE);
    expect(JSON.parse(screen)).toMatchObject({
      input: { order: "007", a: "b=c", n: [1] },
      final_answer: `Done.${NASTY}`,
    });
  });

  test("a pause exits with 3 and names the commands that decide it and go on", async () => {
    const paused = await pawl("run", "refund", "--input", `@${await folderOf({ in: '{"order": "piped"}' })}/in`);
    expect(paused).toMatchObject({ code: 3, stdout: "" });
    const [, id = "", runId = ""] = /pawl approvals approve (\S+).*pawl runs follow (\S+)/s.exec(paused.stderr) ?? [];
    const listed = await pawl("approvals", "--run", runId, "--action", "refund");
    expect(listed.stdout).toMatch(new RegExp(`^APPROVAL.*\n${id} +tool .*refund \\{"usd":140.*\n$`));
    expect(paused.stderr + listed.stdout).not.toMatch(CONTROL_CODE);
    expect(refundsOf("piped")).toEqual([]);

    const decided = await pawl("approvals", "approve", id, "--input", '{"usd": 70}', "--json");
    expect(JSON.parse(decided.stdout)).toMatchObject({ status: "approved" });
    expect(await pawl("runs", "follow", runId)).toMatchObject({ code: 0, stdout: "Settled.\n" });
    expect(refundsOf("piped")).toEqual([{ usd: 70, order: "piped" }]);
  });

  test.for([
    ["run broken --draft", {}, /Run failed/],
    ["run plain stray", {}, /stray: must be key=text/],
    ["run plain --input [1]", {}, /--input: must be a JSON object/],
    ["runs", { PAWL_URL: "example" }, /PAWL_URL: must be an http/],
  ] as const)("pawl %s exits with 1 and the cause", async ([command, settings, cause]) => {
    const result = await runPawl(command.split(" "), { ...env, ...settings });
    expect(result).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(cause) });
  });
});

describe.concurrent("in a terminal", () => {
  const CLEAR_LINE = "\u0015";

  test("a gated call is edited until it is valid, and keys pressed before the question do not approve it", async () => {
    using person = pawlWithStdin(["run", "refund", "order=edited"], env);
    person.stdin.write("y\ry");
    await person.on("Approve?", "e\r");
    await person.on('{"usd":140', `${CLEAR_LINE}{"usd": "all"}\r`);
    await person.on("action_input.usd");
    person.stdin.write("e\r");
    await person.on('{"usd": "all"}', `${CLEAR_LINE}{"usd": 90}\r`);
    expect(await person.ended).toMatchObject({
      code: 0,
      screen: expect.stringMatching(/approved by .*changes to usd/),
    });
    expect(refundsOf("edited")).toEqual([{ usd: 90, order: "edited" }]);
  });

  test("a refusal is recorded with its reason", async () => {
    using person = pawlWithStdin(["run", "refund", "order=refused"], env);
    await person.on("Approve?", "n\r");
    await person.on("Why not?", "Too much\r");
    expect((await person.ended).screen).toMatch(/rejected by \S+: Too much/);
    expect(refundsOf("refused")).toEqual([]);
  });

  test("a number picks a question's option", async () => {
    using person = pawlWithStdin(["run", "ask"], env);
    await person.on("Your answer", "2\r");
    expect(await person.ended).toMatchObject({ code: 0, screen: expect.stringMatching(/approved by \S+: Blue/) });
  });

  test("the question goes away when someone else decides, and Ctrl-C leaves the run waiting", async () => {
    const runId = await app.submit("refund", { order: "shared" });
    using leaver = pawlWithStdin(["runs", "follow", runId], env);
    using stayer = pawlWithStdin(["runs", "follow", runId], env);
    await Promise.all([leaver.on("Approve?", "\u0003"), stayer.on("Approve?")]);
    expect(await leaver.ended).toMatchObject({
      code: 130,
      screen: expect.stringContaining(`pawl runs follow ${runId}`),
    });
    await app.ok("POST", `/agents/${runId}/resume`, { approved: true });
    expect(await stayer.ended).toMatchObject({ code: 0, screen: expect.stringContaining("approved by local") });
  });
});

test("live tokens are shown as text, and an answer that was streamed is not shown again", () => {
  using write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  const progress = new Progress();
  for (const content of ["Hi\u001b", "[2J\nthere"])
    progress.show({ event: "agent_delta", data: { content }, run_id: "" });
  progress.show({ event: "agent_message", data: { content: "Hi\u001b[2J\nthere" }, run_id: "" });
  expect(write.mock.calls.join("")).toBe("  │ Hi\\u{1b}[2J\n  │ there\n");
});
