import { describe, expect, test } from "vitest";
import { readDocuments } from "../../services/cli/remote/documents.ts";
import { toJson } from "../../shared/json.ts";
import { folderOf } from "../support/commands.ts";
import { runPawl } from "../support/processes.ts";
import { expectRefusal, reactDefinition, sharedApp, withKey } from "../support/scenes.ts";

const app = sharedApp();

async function organisation(org: string) {
  const api = await withKey(app, org);
  async function apply(files: Record<string, string>, ...flags: string[]) {
    const folder = await folderOf(files);
    const result = await runPawl(["apply", folder, ...flags], { PAWL_URL: app.url, PAWL_API_KEY: api.key });
    return { ...result, stderr: result.stderr.replaceAll(`${folder}/`, "") };
  }
  const stored = async () =>
    (await Promise.all(["/providers", "/actions", "/workflows"].map((path) => api.ok("GET", path)))).flatMap(
      ({ data }) => data,
    );
  return { ...api, apply, stored };
}

const WORKFLOW = `name: greet
definition:
  actions:
    - type: loop
      properties:
        mode: react
        model: played::any
        objective: Greet.
        tools:
          - type: action
            name: draft
`;
const ACTION = "action_name: draft\nkind: llm\nmodel: played::any\ntemplate: Say hello.\n";
const FILES = {
  "agents/greet.yaml": `${WORKFLOW}---\n${ACTION}`,
  "providers.json": '[{"name": "played", "api": "script", "replies": ["Hello."]}]',
  "README.md": "Not a definition.",
  ".github/ci.yml": "on: push",
};

test.concurrent("a folder is applied in the order of its references, and each run says what it changed", async () => {
  const { apply, stored, ok } = await organisation("tidy");
  expect((await apply(FILES, "--dry-run")).stdout).toMatch(/3 created.*dry run/);
  expect(await stored()).toEqual([]);

  expect((await apply(FILES)).stdout).toMatch(
    /^created +provider +played\n.*action +draft\n.*greet +published as version 1/,
  );
  expect(await ok("POST", "/workflows/greet/execute?wait=60", {})).toMatchObject({ final_answer: "Hello." });
  const [provider, action] = await stored();

  const edited = { ...FILES, "agents/greet.yaml": FILES["agents/greet.yaml"].replace("Greet.", "Greet warmly.") };
  expect(JSON.parse((await apply(edited, "--json")).stdout).results).toMatchObject([
    { result: "unchanged" },
    { result: "unchanged" },
    { result: "changed", published: 2, fields: ["definition.actions.0.properties.objective"] },
  ]);
  expect(await stored()).toMatchObject([provider, action, { version: 2, has_unpublished_changes: false }]);
});

test.concurrent("every mistake is reported with its file, line and field, and nothing is applied", async () => {
  const { apply, stored } = await organisation("sloppy");
  const { code, stdout, stderr } = await apply({
    "a.yaml": `${WORKFLOW}          - missing\n---\n${ACTION}aproval: true\n`,
    "b.json": `[\n${FILES["providers.json"].slice(1, -1)},\n{"name": "played", "base_url": "https://example.com",\n"prices": {\n"gpt-4.1": {"input": 1,\n"output": "2"}}}]`,
    "c.yml": "key: a-secret\nvalue: 1\n---\nname: x\n  definition: 1\n",
  });
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr.trimEnd().split("\n")).toEqual(
    [
      /^a.yaml:12: definition.actions.0.properties.tools.1.name: .*"missing"/,
      /^a.yaml:18: aproval: is not a known field/,
      /^b.json:3: name: .* provider at b.json:2$/,
      /^b.json:6: prices.gpt-4.1.output: .*number/,
      /^c.yml:1: must be an action/,
      /^c.yml:4: .*indentation/,
      /6 mistakes, so nothing was applied/,
    ].map((line) => expect.stringMatching(line)),
  );
  expect(await stored()).toEqual([]);
});

test.concurrent("sound files are not applied beside one that cannot be parsed", async () => {
  const { apply, stored } = await organisation("halfway");
  expect(await apply({ ...FILES, "z.json": '{\n"a": 1 "b": 2}' })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^z.json:2: /),
  });
  expect(await stored()).toEqual([]);
});

describe("POST /apply", () => {
  const provider = { name: "remote", base_url: "https://example.com/v1", api_key: "sk-first" };
  const workflow = { name: "job", definition: reactDefinition() };

  test("a changed key and a newly published draft count as changes", async () => {
    const { ok } = await organisation("keys");
    const apply = async (...documents: object[]) => (await ok("POST", "/apply", { documents })).results;
    await apply(provider, { ...workflow, draft: true });
    expect(await ok("GET", "/workflows/job")).toMatchObject({ version: null });
    expect(await apply(provider, workflow)).toMatchObject([
      { result: "unchanged" },
      { result: "changed", published: 1 },
    ]);
    expect(await apply({ ...provider, api_key: "sk-second" }, workflow)).toMatchObject([
      { result: "changed", fields: ["api_key"] },
      { result: "unchanged" },
    ]);
  });

  test("one faulty document, or a key that is not an admin's, saves nothing", async () => {
    const { send, stored } = await organisation("guarded");
    const faulty = { ...workflow, definition: reactDefinition({ tools: ["missing"] }) };
    expectRefusal(await send("POST", "/apply", { documents: [provider, faulty] }), 400, /^documents.1.definition/);
    const namedAsId = { ...workflow, name: `wf_${"0".repeat(24)}` };
    expectRefusal(await send("POST", "/apply", { documents: [provider, namedAsId] }), 400, /^documents.1.name/);
    const runner = await withKey(app, "guarded", ["run", "read", "approve"]);
    expectRefusal(await runner.send("POST", "/apply", { documents: [provider] }), 403, "admin");
    expect(await stored()).toEqual([]);
  });
});

describe("a file", () => {
  const read = async (name: string, content: string | Uint8Array) =>
    readDocuments([await folderOf({ [name]: content })]);

  test.for([
    ["a.yaml", "\ufeffid: 12345678901234567891\r\ntext: |\r\n  a\r\n", '[{"id":12345678901234567891,"text":"a\\n"}]'],
    ["a.json", '{\r"id": 1\r}', '[{"id":1}]'],
    ["a.json", '{\n\t"id": 12345678901234567891\n}', '[{"id":12345678901234567891}]'],
    ["a.yaml", "---\n- &a {x: no, y: .5}\n- {<<: *a, y: 2}\n---\n", '[{"x":"no","y":0.5},{"x":"no","y":2}]'],
  ])("%s with %j is read as written", async ([name = "", content = "", expected]) => {
    expect(toJson((await read(name, content)).documents.map(({ value }) => value))).toBe(expected);
  });

  test.for([
    ["a: 1\nzip: 01234", 2, "quotes"],
    ["a: 1\nb: .inf", 2, "plain number"],
    ["a: 1\nb: {{input.x}}", 2, "quotes"],
    ["a: 1\nb: @input.x", 2, "quotes"],
    ["a: 1\na: 2", 2, "---"],
    ["a: 1\nb: !env HOME", 2, "!env"],
    ["a: &a\n  b: *a", 2, "anchor"],
    [Buffer.from("\ufeffa: 1", "utf16le"), undefined, "UTF-8"],
  ] as const)("with %j is refused and not guessed at", async ([content, line, repair]) => {
    const { documents, mistakes } = await read("a.yaml", content);
    expect(documents).toEqual([]);
    expect(mistakes.map((mistake) => [mistake.line, mistake.message])).toEqual([
      [line, expect.stringContaining(repair)],
    ]);
  });
});
