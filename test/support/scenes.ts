// For tests in which several runs, callers or rows of a table share one app.
import { afterAll, beforeAll, expect } from "vitest";
import { SCOPES } from "../../shared/api/route.ts";
import { apiClient } from "./api.ts";
import { startTestApp, type TestApp } from "./app.ts";
import type { Wire } from "./valid-history.ts";
import { type Responder, resultsIn, turnOf } from "./world.ts";

/** One app for all the tests of a file or `describe` block. It is filled in before the first of them. */
export function sharedApp(options?: Parameters<typeof startTestApp>[0]): TestApp {
  const app = {} as TestApp;
  beforeAll(async () => void Object.assign(app, await startTestApp(options)));
  afterAll(() => app[Symbol.asyncDispose]());
  return app;
}

/** A model that plays these replies to every run, each from the start. */
export function eachRun(...replies: object[]): Responder {
  return (request) => replies[turnOf(request)];
}

/** A caller with a new API key. */
export async function withKey(app: TestApp, org: string, scopes: readonly string[] = SCOPES) {
  const key = await app.runtime.store.keys.create(org, scopes);
  return { ...apiClient(app.url, { authorization: `Bearer ${key}` }), key };
}

export const reactDefinition = (properties = {}) => ({
  actions: [{ type: "loop", properties: { mode: "react", objective: "Do the job.", ...properties } }],
});

/** Every page of a list, as its rows. */
export async function pagesOf({ ok }: Pick<TestApp, "ok">, pathWithQuery: string): Promise<Wire[][]> {
  const pages = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await ok("GET", `${pathWithQuery}${cursor && `&cursor=${cursor}`}`);
    pages.push(page.data);
    cursor = page.next_cursor;
  }
  return pages;
}

export function expectRefusal({ status, body }: Wire, expectedStatus: number, naming: string | RegExp) {
  expect({ status, ...body.error }).toMatchObject({ status: expectedStatus, code: expect.any(String) });
  expect(body.error.message).toMatch(naming);
}

/** The tool results in the model's latest request. */
export const toldToModel = ({ world }: TestApp): string[] => resultsIn(world.modelRequests.at(-1)?.body);
