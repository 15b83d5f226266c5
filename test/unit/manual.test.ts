// All that the manual names exists. test/integration/manual.test.ts runs its examples.
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { READS } from "../../services/cli/help.ts";
import { allRoutes } from "../../shared/api/routes.ts";
import { callsIn, everyCommand, nameOf, parseCall, unknownWords } from "../support/command-lines.ts";
import { blocksIn, PAGES, type Page, pageAt, ROOT } from "../support/manual.ts";

const SETTINGS = Object.values(READS).flatMap(Object.keys);
const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const COMPOSE_SETTINGS = read("docker-compose.yml").match(/(?<=\$\{)\w+/g);
const SCRIPTS = Object.keys(JSON.parse(read("package.json")).scripts);
/** Those of the metrics port are in no table. */
const ROUTES = [...allRoutes().map(({ route }) => route), { method: "get", path: "/metrics", query: undefined }];

const matchesIn = ({ inlineCode, blocks }: Page, pattern: RegExp) =>
  [...inlineCode, ...blocks.map(({ text }) => text)].flatMap((text) => text.match(pattern) ?? []);

function leadsSomewhere(link: string, from: Page) {
  const [file, anchor] = link.split("#");
  const path = file ? join(dirname(from.path), file) : from.path;
  return anchor === undefined ? existsSync(join(ROOT, path)) : pageAt(path)?.anchors.includes(anchor);
}

/** `request` is such as `GET /runs?status=paused`. */
function isRoute(request: string) {
  const [method, target] = request.split(" ");
  const { pathname, searchParams } = new URL(target, "http://pawl.test");
  return ROUTES.some(
    (route) =>
      route.method === method.toLowerCase() &&
      new RegExp(`^${route.path.replace(/:\w+/g, "[^/]+")}$`).test(pathname) &&
      [...searchParams.keys()].every((name) => name in (route.query?.shape ?? {})),
  );
}

describe.each(PAGES.map((page) => [page.path, page] as const))("%s", (_, page) => {
  test("its links and anchors lead somewhere", () => {
    expect(page.links.filter((link) => !URL.canParse(link) && !leadsSomewhere(link, page))).toEqual([]);
  });

  test("its routes exist, with their queries", () => {
    const requests = matchesIn(page, /\b(GET|POST|PUT|DELETE) \/[\w/:.?=&-]+/g);
    expect(requests.filter((request) => !isRoute(request))).toEqual([]);
  });

  test("its command lines are ones that pawl takes", () => {
    for (const args of blocksIn(page, "sh", "").flatMap(callsIn))
      expect(() => parseCall(args), `${args}`).not.toThrow();
    expect(page.inlineCode.filter((code) => code.startsWith("pawl ")).flatMap(unknownWords)).toEqual([]);
  });

  test("its settings, scripts and files exist", () => {
    const settings = matchesIn(page, /(?<![\w.])(PAWL|OPENAI|SMTP)_[A-Z_]+[A-Z]\b/g);
    const scripts = matchesIn(page, /(?<=\bnpm run )[\w:-]+/g);
    const files = page.inlineCode.filter((code) => /^(services|shared|infra|test|examples|\.ci)\/[\w./-]*$/.test(code));
    expect([
      ...settings.filter((name) => ![...SETTINGS, ...COMPOSE_SETTINGS].includes(name)),
      ...scripts.filter((name) => !SCRIPTS.includes(name)),
      ...files.filter((path) => !existsSync(join(ROOT, path))),
    ]).toEqual([]);
  });

  test("each of its examples is in a language that is checked, or is output", () => {
    const checked = ["sh", "json", "yaml", "ts", "js", ""];
    expect(page.blocks.filter(({ language }) => !checked.includes(language))).toEqual([]);
  });
});

test("the page on operating lists every setting and every command", () => {
  const { inlineCode } = pageAt("docs/operating.md");
  expect(inlineCode).toEqual(expect.arrayContaining(SETTINGS));
  const words = inlineCode.flatMap((code) => code.split(" "));
  expect(
    everyCommand()
      .filter((command) => !words.includes(command.name()))
      .map(nameOf),
  ).toEqual([]);
});

test("a link or a route that is not there is noticed", () => {
  const from = pageAt("docs/operating.md");
  expect(
    ["#keys", "../README.md", "#nowhere", "api.md#nowhere", "nothing.md"].filter((link) => leadsSomewhere(link, from)),
  ).toEqual(["#keys", "../README.md"]);
  expect(["GET /runs?tag=a", "PUT /runs", "GET /runs?label=a", "GET /runs/:id/state"].filter(isRoute)).toEqual([
    "GET /runs?tag=a",
  ]);
});
