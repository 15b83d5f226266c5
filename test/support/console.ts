// For tests of the console, in Chromium against the real stack.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import axe from "axe-core";
import type { BrowserContextOptions, Page } from "playwright-core";
import { beforeAll, expect, inject, onTestFinished, vi } from "vitest";
import { CONSOLE_FILES } from "../../services/ingress/console-files.ts";
import { ORG } from "./app.ts";
import { sharedBrowser } from "./browser.ts";

const DESKTOP = { viewport: { width: 1360, height: 850 }, permissions: ["clipboard-read", "clipboard-write"] };

interface Visit extends BrowserContextOptions {
  /** Signs in with it. Otherwise the console opens keyless, on `org`. */
  apiKey?: string;
  org?: string;
  /** Lines in the browser's console that the test brings about, such as a refused request's. Any other error fails it. */
  expectedErrors?: RegExp;
}

/** Call it before `sharedApp`, since an ingress lists the built files as it starts. Gives the function that opens a page. */
export function sharedConsole() {
  beforeAll(buildOnce);
  const openTab = sharedBrowser();

  return async (app: { url: string }, path: string, { apiKey, org = ORG, expectedErrors, ...options }: Visit = {}) => {
    const { page, requests } = await openTab("about:blank", { ...DESKTOP, ...options });
    const signingIn = await page.addInitScript(startingWith(apiKey ? { apiKey } : { org }));
    onTestFinished(() => signingIn.dispose());
    const errors: string[] = [];
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("pageerror", (error) => errors.push(String(error.stack)));
    onTestFinished(() => expect(errors.filter((line) => !expectedErrors?.test(line))).toEqual([]));
    await page.goto(`${app.url}/console${path}`);
    return { page, requests };
  };
}

/** A script that leaves only these credentials in the tab's storage, at the first load and not at a reload. */
function startingWith(credentials: object): string {
  const visit = randomUUID();
  return `if (location.host && sessionStorage.visit !== "${visit}") {
    localStorage.clear();
    sessionStorage.clear();
    sessionStorage.visit = "${visit}";
    localStorage.setItem("pawl.credentials", ${JSON.stringify(JSON.stringify(credentials))});
  }`;
}

/** Fails on any serious or critical finding of axe-core. */
export async function expectAccessible(page: Page) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate<axe.AxeResults>(
    "axe.run({ resultTypes: ['violations'], preload: false })",
  );
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))).toEqual([]);
}

/** `npm test` has just built it. A run of single files may find it stale, and then the first to come builds it. */
async function buildOnce() {
  const claim = join(inject("scratch"), "console-build");
  const done = join(claim, "done");
  const isFirst = mkdirSync(claim, { recursive: true }) !== undefined;
  if (!isFirst) return vi.waitUntil(() => existsSync(done), { timeout: 110_000 });
  try {
    if (isStale()) await promisify(execFile)("npx", ["vite", "build", "services/console"], { env: BUILD_ENV });
  } finally {
    writeFileSync(done, "");
  }
}

const BUILD_ENV = { ...process.env, NODE_ENV: "production" };

function isStale(): boolean {
  const builtAt = statSync(join(CONSOLE_FILES, "index.html"), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return ["services/console", "shared"].some((folder) =>
    readdirSync(folder, { recursive: true }).some((name) => statSync(join(folder, String(name))).mtimeMs > builtAt),
  );
}
