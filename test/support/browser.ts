import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import { afterAll, beforeAll, inject, onTestFinished } from "vitest";
import { launchChromium } from "./chromium.ts";

export const hasBrowser = Boolean(inject("chromium"));

export const PHONE = { viewport: { width: 375, height: 700 }, isMobile: true, hasTouch: true };

/**
 * One Chromium for a `describe` block, which can reach only loopback. Gives the function that opens a tab for a test.
 * A new tab costs as much as a short test, so one that a test has passed in serves the next with the same options.
 */
export function sharedBrowser() {
  let browser: Browser;
  const idle = new Map<string, Page>();
  beforeAll(async () => {
    browser = await launchChromium(inject("chromium"));
  });
  afterAll(() => browser?.close());

  return async (url: string, options: BrowserContextOptions = PHONE) => {
    const kind = JSON.stringify(options);
    const page = idle.get(kind) ?? (await browser.newPage({ reducedMotion: "reduce", ...options }));
    idle.delete(kind);
    page.setDefaultTimeout(15_000);
    onTestFinished(async ({ task }) => {
      if (task.result?.state === "fail" || idle.has(kind)) return page.close();
      for (const event of ["request", "requestfinished", "console", "pageerror", "dialog"])
        page.removeAllListeners(event);
      await page.unrouteAll({ behavior: "ignoreErrors" });
      await page.goto("about:blank");
      idle.set(kind, page);
    });
    const requests: string[] = [];
    page.on("request", (request) => requests.push(`${request.method()} ${request.url()}`));
    await page.goto(url);

    /** Presses a button, and gives the text of the page that comes back. */
    async function press(name: string) {
      await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name, exact: true }).click()]);
      return page.innerText("body");
    }
    return { page, requests, press };
  };
}
