import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import iconv from "iconv-lite";
import { describe, expect, test } from "vitest";
import { CHANGES, READS } from "../../shared/workflow/files/operations.ts";
import { expectRefusal } from "../support/scenes.ts";
import type { Wire } from "../support/valid-history.ts";
import { step, upTo } from "../support/workflows.ts";
import { appWithWorkspaces, orders } from "../support/workspace.ts";

const { app, root, organisation } = appWithWorkspaces();
const ALL = { operations: [...READS, ...CHANGES] };
const UNGATED = { ...ALL, approval: false };

/** An organisation with these files, and an action `files`. */
async function desk(files = {}, fields = {}) {
  const own = organisation(files);
  await own.ok("POST", "/actions", { action_name: "files", kind: "files", ...fields });
  /** A run that makes these calls in one turn, until it pauses or ends. */
  const run = (...calls: object[]) =>
    own.ok("POST", "/agents/execute", { objective: orders(calls.map((args) => ["files", args])), tools: ["files"] });
  /** What each call gave: an object if it succeeded, and otherwise a message. */
  const gives = async (...calls: object[]) =>
    (await run(...calls)).reasoning_trace.slice(0, calls.length).map(({ observation }: Wire) => observation);
  async function pages(args: object, next: "cursor" | "offset" = "cursor") {
    const all = await gives(args);
    while (all.at(-1)[`next_${next}`]) all.push(...(await gives({ ...args, [next]: all.at(-1)[`next_${next}`] })));
    return all;
  }
  return { ...own, run, gives, pages };
}

const view = (path: string, more = {}) => ({ operation: "view_file", path, ...more });
const search = (query: string, more = {}) => ({ operation: "search_files", query, ...more });
const write = (path: string, content = "new") => ({ operation: "write_file", path, content });
const edit = (path: string, old_text: string, new_text: string, more = {}) => ({
  operation: "edit_file",
  path,
  old_text,
  new_text,
  ...more,
});
const pathsOf = (items: Wire[]) => items.map(({ path }) => path);
const saying = (pattern: RegExp) => expect.stringMatching(pattern);

describe.concurrent("reads", () => {
  test("list with sizes, describe, view and search", async () => {
    const { gives } = await desk({ "b.txt": "one\nTwo words\n", "a/deep/big.csv": "x".repeat(50), "a/two.md": "" });
    expect(
      await gives(
        { operation: "list_directory" },
        { operation: "file_tree", path: "/", depth: 2 },
        { operation: "file_tree", sort: "size", limit: 1 },
        { operation: "file_tree", pattern: "*.CSV" },
        { operation: "file_info", path: "./a//deep/big.csv" },
        view("b.txt", { line: 2, offset: 0, query: "" }),
        search("two"),
        search("^t.o\\b", { regex: true, path: "b.txt" }),
      ),
    ).toMatchObject([
      {
        total: 2,
        next_cursor: null,
        entries: [
          { path: "a", type: "directory" },
          { path: "b.txt", size: 14 },
        ],
      },
      { entries: [{ path: "a" }, { path: "b.txt" }, { path: "a/deep" }, { path: "a/two.md", size: 0 }] },
      { total: 3, entries: [{ path: "a/deep/big.csv", size: 50 }], next_cursor: expect.any(String) },
      { entries: [{ name: "big.csv" }] },
      { path: "a/deep/big.csv", type: "file", size: 50 },
      { content: "Two words\n", offset: 4, next_offset: null },
      { matches: [{ path: "b.txt", line: 2, text: "Two words" }, { path: "a/two.md" }] },
      { matches: [{ line: 2 }] },
    ]);
  });

  test("of a workspace that has no folder yet find it empty", async () => {
    const { gives } = await desk({}, { folder: "drafts" });
    expect(await gives({ operation: "file_tree" }, search("x"))).toMatchObject([{ entries: [] }, { matches: [] }]);
  });

  test("come in pages that hold every entry and match once", async () => {
    const files = Object.fromEntries(
      upTo(130).map((n) => [`${n % 2 ? "sub/" : ""}f${n}`, `hit\n${".".repeat(n % 7)}\nhit`]),
    );
    const { pages } = await desk(files);
    const tree = await pages({ operation: "file_tree" });
    expect(tree.map(({ entries }) => entries.length)).toEqual([100, 31]);
    expect(pathsOf(tree.flatMap(({ entries }) => entries)).sort()).toEqual([...Object.keys(files), "sub"].sort());

    const bySize = (await pages({ operation: "file_tree", sort: "size", limit: 50 })).flatMap(({ entries }) => entries);
    expect(bySize.map(({ size }) => size)).toEqual(
      Object.values(files)
        .map(({ length }) => length)
        .sort((a, b) => b - a),
    );

    const matches = (await pages(search("hit", { limit: 99 }))).flatMap((page) => page.matches);
    expect(matches.map(({ path, line }) => `${path}:${line}`).sort()).toEqual(
      Object.keys(files)
        .flatMap((path) => [`${path}:1`, `${path}:3`])
        .sort(),
    );
  });

  test("of a large or binary file come in pages that add up to it", async () => {
    const [text, bytes] = ["é😀ab".repeat(6_000), Buffer.from(upTo(12_000).map((n) => (n * 7) % 256))];
    const { pages } = await desk({ text, bytes });
    const ofText = await pages(view("text", { limit: 20_003 }), "offset");
    expect(ofText).toHaveLength(3);
    expect(ofText.map(({ content }) => content).join("")).toBe(text);
    const ofBytes = await pages(view("bytes"), "offset");
    expect(ofBytes).toMatchObject(Array(3).fill({ binary: true, size: 12_000 }));
    expect(Buffer.concat(ofBytes.map(({ content }) => Buffer.from(content, "base64"))).equals(bytes)).toBe(true);
  });

  test("find a match wherever a block or a long line is cut, on its right line", async () => {
    const { gives } = await desk({
      "a-long-line": `first\n${"x".repeat(2 * 65_536 - 9)}needle${"y".repeat(70_000)}needle\nneedle`,
      "many-lines": `${"some words\r\n".repeat(20_000)}a needle\r\n`,
      binary: "\0needle",
    });
    const matches = [
      { path: "a-long-line", line: 2, text: saying(/^x{80}needley+$/) },
      { path: "a-long-line", line: 3, text: "needle" },
      { path: "many-lines", line: 20_001, text: "a needle" },
    ];
    expect(
      await gives(search("needle"), search("ne+dle", { regex: true }), view("many-lines", { line: 20_001 })),
    ).toMatchObject([{ matches }, { matches }, { content: "a needle\r\n" }]);
  });

  test.for(["utf8", "utf16le", "utf16be", "windows-1252"])(
    "and edits keep to a file's encoding: %s",
    async (encoding) => {
      const saved = (city: string) =>
        iconv.encode(`Name;Stadt\r\nJürgen Müller;${city}\r\nRené wohnt in der Straße;Köln\r\n`, encoding, {
          addBOM: true,
        });
      const { gives, at } = await desk({ "a.csv": saved("Zürich") }, UNGATED);
      expect(await gives(view("a.csv"), view("a.csv", { line: 3 }), search("MÜLLER"))).toMatchObject([
        { content: saying(/^Name;Stadt\r\nJürgen/) },
        { content: "René wohnt in der Straße;Köln\r\n" },
        { matches: [{ line: 2, text: "Jürgen Müller;Zürich" }] },
      ]);
      await gives(edit("a.csv", "Zürich\nRené", "München\nRené"));
      expect(readFileSync(at("a.csv"))).toEqual(saved("München"));
    },
  );

  test("know Windows-1252 that starts far into a file, and edits keep to it", async () => {
    const saved = (price: string) => iconv.encode(`${"plain\n".repeat(40_000)}café ${price}`, "windows-1252");
    const { gives, at } = await desk({ late: saved("5") }, UNGATED);
    expect(await gives(view("late", { line: 40_001 }), search("café"), edit("late", "5", "5 ₹"))).toMatchObject([
      { encoding: "windows-1252", content: "café 5" },
      { matches: [{ line: 40_001 }] },
      saying(/lacks a character/),
    ]);
    await gives(edit("late", "5", "5 €"));
    expect(readFileSync(at("late")).equals(saved("5 €"))).toBe(true);
  });

  test("show no part of a secret, wherever a page starts or ends", async () => {
    const secret = "sk_live_QWERTYUIOP\nASDFGHJKL";
    const files = { env: `key=${secret}\nport=1`, bin: `\0${secret}` };
    const { gives, ok, read } = await desk(files, UNGATED);
    await ok("POST", "/org-config", { key: "stripe", value: secret });
    const [binary, ...rest] = await gives(
      view("bin", { offset: 3 }),
      view("env"),
      view("env", { limit: 16 }),
      view("env", { offset: 14, limit: 6 }),
      view("env", { line: 2 }),
      search("key"),
      search("QWERTY"),
      search("port"),
      write("env", "key=[redacted]\nport=2"),
    );
    expect(atob(binary.content)).toBe("[redacted]");
    expect(rest).toMatchObject([
      { content: "key=[redacted]\nport=1" },
      { content: "key=[redacted]" },
      { content: "[redacted]" },
      { content: "[redacted]\nport=1" },
      { matches: [{ text: "key=[redacted]" }] },
      { matches: [] },
      { matches: [{ line: 3, text: "port=1" }] },
      saying(/holds a secret/),
    ]);
    expect(read("env")).toBe(files.env);
  });

  test("that outlast timeout_ms end with advice", async () => {
    const { gives } = await desk({ big: "aaaaaaaaab\n".repeat(1_000_000) }, { timeout_ms: 400 });
    expect(await gives(search("(a+)+$", { regex: true }))).toEqual([saying(/within (its )?timeout_ms/)]);
  });

  test("in a plain step give the whole, or fail", async () => {
    const { ok } = await desk({ small: "x".repeat(100_000), large: "x".repeat(600_000) });
    await ok("POST", "/workflows", { name: "read", definition: { actions: [step("files", view("@input.path"))] } });
    const play = (path: string) => ok("POST", "/workflows/read/execute?wait=30", { path });
    expect((await play("small")).final_answer.content).toHaveLength(100_000);
    expect(await play("large")).toMatchObject({ status: "failed", error: { message: saying(/set limit/) } });
  });
});

describe.concurrent("changes", () => {
  test("write, edit, copy, move and delete, and leave nothing else behind", async () => {
    const { gives, at, read } = await desk({ "run.sh": "a a", old: "1", source: "2", taken: "3", gone: "" }, UNGATED);
    chmodSync(at("run.sh"), 0o750);
    const inode = statSync(at("run.sh")).ino;
    expect(
      await gives(
        write("new/deep/a.txt", "é"),
        edit("run.sh", "a", "$&b", { replace_all: true }),
        { operation: "move_file", path: "old", destination: "new/moved" },
        { operation: "copy_file", path: "source", destination: "taken", overwrite: true },
        { operation: "delete_file", path: "gone" },
      ),
    ).toMatchObject([{ size: 2, created: true }, { replaced: 2 }, { size: 1 }, { size: 1 }, { deleted: true }]);
    expect(["new/deep/a.txt", "run.sh", "new/moved", "taken"].map(read)).toEqual(["é", "$&b $&b", "1", "2"]);
    expect(readdirSync(at("."), { recursive: true }).sort()).toEqual([
      "new",
      "new/deep",
      "new/deep/a.txt",
      "new/moved",
      "run.sh",
      "source",
      "taken",
    ]);
    // It was replaced whole, and not written in place.
    expect(statSync(at("run.sh")).ino).not.toBe(inode);
    expect(statSync(at("run.sh")).mode & 0o777).toBe(0o750);
  });

  test("cannot cut into a secret, which would bare the rest of it", async () => {
    const { gives, ok, read } = await desk({ env: "live=sk_live_QWERTYUIOP\nport=1" }, UNGATED);
    await ok("POST", "/org-config", { key: "stripe", value: "sk_live_QWERTYUIOP" });
    expect(
      await gives(
        edit("env", "QWE", " "),
        edit("env", "=sk", "="),
        edit("env", "=[redacted]", "="),
        edit("env", "live", "test", { replace_all: true }),
        edit("env", "port=1", "port=2"),
      ),
    ).toMatchObject([...Array(2).fill(saying(/not in env/)), saying(/a secret/), { replaced: 1 }, { replaced: 1 }]);
    expect(read("env")).toBe("test=sk_live_QWERTYUIOP\nport=2");
  });

  test("cannot bare a secret by changing how the bytes around it read", async () => {
    const files = {
      wide: Buffer.from("\ufeffkey=QWERTYUIOP", "utf16le"),
      narrow: Buffer.from("clé=QWERTYUIOP", "latin1"),
      escaped: "key=\\u0051WERTYUIOP",
    };
    const { gives, ok } = await desk(files, UNGATED);
    await ok("POST", "/org-config", { key: "stripe", value: "QWERTYUIOP" });
    expect(
      await gives(edit("wide", "\ufeffkey", "key"), edit("narrow", "clé", "ÿþc"), edit("escaped", "=", "=\\\\\\")),
    ).toEqual(Array(3).fill(saying(/a secret/)));
  });

  test("of one file at once lose none", async () => {
    const { gives, read } = await desk(
      {
        list: upTo(8)
          .map((n) => `todo ${n}\n`)
          .join(""),
      },
      UNGATED,
    );
    await gives(...upTo(8).map((n) => edit("list", `todo ${n}`, `done ${n}`)));
    expect(read("list")).toBe(
      upTo(8)
        .map((n) => `done ${n}\n`)
        .join(""),
    );
  });

  test("that cannot be made say why, name no path of the host, and lose nothing", async () => {
    const files = { a: "x x", b: "b", "dir/c": "c", bin: "\0x" };
    const { gives, at, read } = await desk(files, UNGATED);
    execFileSync("mkfifo", [at("pipe")]);
    const cases: [object, RegExp][] = [
      [edit("a", "x", "y"), /2 times/],
      [edit("a", "z", "y"), /not in a/],
      [edit("bin", "x", "y"), /binary/],
      [{ operation: "write_file", path: "a" }, /needs content/],
      [{ ...write("a"), destination: "b" }, /takes no destination/],
      [write("dir"), /is a folder/],
      [write("new/"), /path must end in the file's name/],
      [{ operation: "move_file", path: "a", destination: "archive/" }, /destination must end in the file's name/],
      [write("a/below"), /a file stands where a folder is needed/],
      [write("n".repeat(300)), /name too long/],
      [{ operation: "move_file", path: "a", destination: "b" }, /b exists/],
      [{ operation: "copy_file", path: "a", destination: "./a", overwrite: true }, /same as path/],
      [{ operation: "delete_file", path: "dir" }, /not empty/],
      [{ operation: "delete_file", path: "dir/.." }, /workspace itself/],
      [view("none"), /There is no none/],
      [view("pipe"), /no ordinary file/],
      [view("a", { offset: 9 }), /only 3 bytes/],
      [search("(", { regex: true }), /not a usable regular expression/],
      [{ operation: "list_directory", cursor: "2" }, /next_cursor/],
    ];
    const said = await gives(...cases.map(([args]) => args));
    expect(said).toEqual(cases.map(([, pattern]) => saying(pattern)));
    expect(said.join()).not.toContain(root);
    expect(Object.keys(files).map(read)).toEqual(Object.values(files));
  });
});

test("a right guess at a part of a secret gives just what a wrong one does", async () => {
  const guesses = [
    edit("notes", "QWE", "-"),
    search("QWE|redacted", { regex: true }),
    search("QWE|end", { regex: true }),
    search("QWE"),
    { operation: "list_directory", pattern: "*QWE*" },
  ];
  async function guessAt(secret: string) {
    const files = { notes: `qwe QWE ${secret}`, env: `${secret} ${".".repeat(200)} end`, [`${secret}.txt`]: "" };
    const { gives, ok } = await desk(files, UNGATED);
    await ok("POST", "/org-config", { key: "stripe", value: secret });
    return [...(await gives(guesses[0])), ...(await gives(...guesses.slice(1)))];
  }
  const [right, wrong] = await Promise.all(["sk_QWERTYUIOP", "sk_ASDFGHJKLZ"].map(guessAt));
  expect(right).toEqual(wrong);
  expect(right).toMatchObject([{ replaced: 1 }, {}, { matches: [{ path: "env" }, {}] }, {}, { total: 0 }]);
});

test("nothing outside the workspace, or outside an action's folder, is reachable", async () => {
  const other = organisation({ "private.txt": "theirs" });
  const { gives, at } = await desk({ "inner/a": "mine", "beside.txt": "theirs" }, { ...UNGATED, folder: "inner" });
  symlinkSync(other.at("private.txt"), at("inner/to-file"));
  symlinkSync(other.at("."), at("inner/to-folder"));
  symlinkSync(other.at("new.txt"), at("inner/to-nothing"));
  const paths = [
    "../beside.txt",
    `x/../../../${other.org}/private.txt`,
    other.at("private.txt"),
    "..\\beside.txt",
    "a\0",
    "to-file",
    "to-folder",
    "to-folder/private.txt",
    "to-folder/new/a",
    "to-nothing",
  ];
  const said = await gives(
    ...paths.flatMap((path) => [
      view(path),
      write(path),
      search("theirs", { path }),
      { operation: "file_info", path },
      { operation: "list_directory", path },
      { operation: "delete_file", path },
      { operation: "copy_file", path, destination: "copy" },
      { operation: "move_file", path: "a", destination: path, overwrite: true },
    ]),
  );
  expect(said).toEqual(Array(80).fill(saying(/must stay inside the workspace|Links are not followed/)));
  expect(await gives({ operation: "file_tree" }, search("theirs"))).toMatchObject([
    { entries: [{ path: "a" }, ...Array(3).fill({ type: "link" })] },
    { matches: [] },
  ]);
  expect(readdirSync(other.at("."))).toEqual(["private.txt"]);
  expect(other.read("private.txt")).toBe("theirs");
});

test("a workspace that cannot be opened fails the run, and names the setting", async () => {
  const { run, at } = await desk();
  writeFileSync(at("."), "");
  const { status, error } = await run({ operation: "list_directory" });
  expect({ status, ...error }).toMatchObject({ status: "failed", message: saying(/PAWL_WORKSPACE_DIR/) });
  expect(error.message).not.toContain(root);
});

describe("gates", () => {
  test("by default an action only reads, and offers the model nothing else", async () => {
    const { gives, at } = await desk({ a: "" });
    expect(await gives(write("b"))).toEqual([saying(/operation: must be equal to one of/)]);
    expect(existsSync(at("b"))).toBe(false);
    expect(JSON.stringify(app.world.modelRequests.at(-1).body.tools)).not.toMatch(/write_file|old_text/);
  });

  test("by default a change waits for a person, who sees what it will do, and a read does not", async () => {
    const { run, ok, until, read } = await desk({ a: "old\ntext", b: "" }, ALL);
    const { run_id, pending_approvals, reasoning_trace } = await run(
      view("a"),
      edit("x/../a", "old\ntext", "new"),
      { operation: "delete_file", path: "b" },
      write("../out"),
    );
    expect(reasoning_trace[0].observation.content).toBe("old\ntext");
    expect(pending_approvals).toMatchObject([
      { kind: "tool", request: 'In "a", replace once:\n- old\n- text\n+ new' },
      { kind: "tool", request: 'Delete "b" for good' },
    ]);
    expect(read("a")).toBe("old\ntext");
    await ok("POST", `/approvals/${pending_approvals[0].id}`, { approved: true });
    await ok("POST", `/approvals/${pending_approvals[1].id}`, { approved: false });
    await until(run_id, "completed");
    expect(["a", "b"].map(read)).toEqual(["new", ""]);
  });

  test("a gate on reading a folder holds against a search or a listing from above it", async () => {
    const when = { and: [{ equal: ["@args.operation", "view_file"] }, { matches: ["@args.path", "^hr/"] }] };
    const { gives, run } = await desk({ "hr/pay": "salary 1", open: "salary 2" }, { approval: { when } });
    expect(await gives(search("salary"))).toMatchObject([{ skipped: 1, matches: [{ path: "open" }] }]);
    expect(await gives(search("salary", { path: "hr/pay" }))).toMatchObject([{ skipped: 1, matches: [] }]);
    expect((await run(view("./x/../hr//pay"))).status).toBe("paused");
  });

  const isView = { equal: ["@args.operation", "view_file"] };

  test.for([
    [{ ask_before: ["view_file"] }, []],
    [{ approval: { when: isView } }, []],
    [{ approval: { when: { and: [isView, { not: { matches: ["@args.path", "md$"] } }] } } }, ["hr/open.md"]],
  ])("under %j a search shows only what could be viewed unasked", async ([fields, shown]) => {
    const { gives } = await desk({ "hr/pay": "salary 1", "hr/open.md": "salary 2" }, fields);
    const [{ matches, skipped }] = await gives(search("salary"));
    expect([pathsOf(matches), skipped]).toEqual([shown, 2 - shown.length]);
  });

  test.for([
    [{ operations: ["format_disk"] }, /operations\.0/],
    [{ folder: "../other" }, /folder: must stay inside/],
    [{ approval: false, ask_before: ["delete_file"] }, /ask_before: contradicts/],
    [{ approval: { when: { hasKey: "args.file" } } }, /"file" is not one of/],
  ])("%j is refused", async ([fields, naming]) => {
    expectRefusal(await app.send("POST", "/actions", { action_name: "f", kind: "files", ...fields }), 400, naming);
  });
});
