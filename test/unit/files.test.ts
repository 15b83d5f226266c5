import { posix } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { excerpt, wiped } from "../../services/worker/tools/files/secrets.ts";
import { textEncodingOf } from "../../services/worker/tools/files/text.ts";
import { Page } from "../../services/worker/tools/files/walk.ts";
import { splitter } from "../../shared/secrets/redact.ts";
import { actionSchema } from "../../shared/workflow/action.ts";
import { isGated, isSafeToRepeat } from "../../shared/workflow/action-kinds.ts";
import { CHANGES, READS } from "../../shared/workflow/files/operations.ts";
import { plainPath } from "../../shared/workflow/files/paths.ts";

const SEEDED = { seed: 5, numRuns: 300 };
const filesWith = (fields = {}) =>
  actionSchema.parse({ action_name: "f", kind: "files", operations: [...READS, ...CHANGES], ...fields });

test("a path has one spelling, and none that climbs out", () => {
  const names = fc.array(fc.constantFrom("a", "b", "..", ".", "", "...", "..a"), { minLength: 1, maxLength: 8 });
  const law = fc.property(names, (parts) => {
    const written = `./${parts.join("/")}`;
    const normal = posix.normalize(`${written}/.`);
    expect(plainPath(written)).toBe(normal.split("/")[0] === ".." ? undefined : normal);
  });
  fc.assert(law, SEEDED);
});

const latin1 = (text: string) => Buffer.from(text, "latin1");
const PLAIN = "plain\n".repeat(40_000);

test.for([
  ["windows-1252", latin1("café")],
  ["windows-1252", latin1("Zoë;Ærø;Ðað\n")],
  ["windows-1252", latin1(`${PLAIN}\x80 5`)],
  ["utf-8", Buffer.concat([Buffer.from("é\n"), latin1("\xff end")])],
  ["utf-8", Buffer.from(`é${"😀".repeat(30_000)}`)],
  ["utf-8", Buffer.from(`${"a".repeat(65_535)}é`)],
  ["utf-8", Buffer.from(`${PLAIN}😀é`), PLAIN.length + 1],
  [undefined, latin1("PK\x03\x04\0")],
])("%s is told from a short, long, damaged or cut text (%#)", async ([encoding, bytes, from]) => {
  expect(await textEncodingOf(async (at, length) => bytes.subarray(at, at + length), from)).toBe(encoding);
});

test("only reads are safe to repeat", () => {
  expect([...READS, ...CHANGES].filter((operation) => isSafeToRepeat(filesWith(), { operation }))).toEqual(READS);
});

const CALLS = {
  read: { operation: "view_file", path: "a" },
  readHr: { operation: "view_file", path: "./x/..//hr/a" },
  write: { operation: "write_file", path: "a", content: "" },
  moveToHr: { operation: "move_file", path: "a", destination: "./hr/a" },
  copyFromHr: { operation: "copy_file", path: "hr/a", destination: "a" },
  remove: { operation: "delete_file", path: "a" },
};
const inHr = { matches: ["@args.path", "^hr/"] };

const doingInHr = (operation: string) => ({ and: [{ equal: ["@args.operation", operation] }, inHr] });

test.for([
  [{}, "write moveToHr copyFromHr remove"],
  [{ approval: false }, ""],
  [{ approval: true }, "read readHr write moveToHr copyFromHr remove"],
  [{ approval: { timeout_seconds: 5 } }, "read readHr write moveToHr copyFromHr remove"],
  [{ approval: { timeout_seconds: 5 }, ask_before: CHANGES }, "write moveToHr copyFromHr remove"],
  [{ approval: { when: inHr } }, "readHr write moveToHr copyFromHr remove"],
  [{ approval: { when: inHr }, ask_before: [] }, "readHr moveToHr copyFromHr"],
  [{ approval: { when: doingInHr("view_file") }, ask_before: [] }, "readHr copyFromHr"],
  [{ approval: { when: doingInHr("write_file") }, ask_before: [] }, "moveToHr"],
  [{ ask_before: ["delete_file"] }, "remove"],
])("%j gates: %s", ([fields, gated]) => {
  const found = Object.entries(CALLS).filter(([, args]) => isGated(filesWith(fields), {}, args));
  expect(found.map(([name]) => name).join(" ")).toBe(gated);
});

test("pages hold every item once and in order, however the items come", () => {
  const law = fc.property(
    fc.uniqueArray(fc.integer({ min: 1000, max: 9999 }), { maxLength: 60, size: "max" }),
    fc.integer({ min: 1, max: 9 }),
    (numbers, limit) => {
      const seen = [];
      for (let cursor = ""; cursor !== null; ) {
        const page = new Page({ request: { cursor, limit } });
        for (const number of numbers) page.add(`${number}`, number);
        const { items, next_cursor } = page.close();
        expect(items.length).toBe(Math.min(limit, numbers.length - seen.length));
        seen.push(...items);
        cursor = next_cursor;
      }
      expect(seen).toEqual(numbers.toSorted());
    },
  );
  fc.assert(law, SEEDED);
});

test("a stretch of text shows all but the secrets that it touches", () => {
  const secret = "QWERTYUIOP";
  const split = splitter([secret]);
  const text = fc.array(fc.constantFrom(secret, "a", "b ", "[", "]"), { maxLength: 12 }).map((parts) => parts.join(""));
  const law = fc.property(text, fc.nat(), fc.nat(), (whole, one, other) => {
    const [from, to] = [one, other].map((cut) => cut % (whole.length + 1)).sort((a, b) => a - b);
    const shown = excerpt(split(whole), from, to);
    expect(wiped(split(whole))).toBe(whole.replace(/[A-Z]/g, "\0"));
    expect(shown.replaceAll("[redacted]", "")).toBe(whole.slice(from, to).replace(/[A-Z]/g, ""));
  });
  fc.assert(law, SEEDED);
});
