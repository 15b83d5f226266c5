import { once } from "node:events";
import { get } from "node:http";
import { describe, expect, test } from "vitest";
import { Gatekeeper } from "../../services/ingress/auth.ts";
import { Rates } from "../../services/ingress/rates.ts";
import { apiClient } from "../support/api.ts";
import { startTestApp } from "../support/app.ts";
import { scratch, spawnPawl } from "../support/processes.ts";
import { asks } from "../support/replies.ts";
import { expectRefusal, sharedApp, withKey } from "../support/scenes.ts";

describe("with API keys", () => {
  const app = sharedApp({ keyless: false, worker: false });

  test("X-Org-Id may repeat the key's organisation, but not name another", async () => {
    const caller = await withKey(app, "acme");
    await caller.ok("GET", "/runs", undefined, { "x-org-id": "acme" });
    expectRefusal(await caller.send("GET", "/runs", undefined, { "x-org-id": "globex" }), 403, "X-Org-Id");
  });

  test("a revoked key stops within seconds, and the organisation's other keys go on", async () => {
    const [revoked, kept] = [await withKey(app, "acme"), await withKey(app, "acme")];
    await revoked.ok("GET", "/runs");
    await app.runtime.store.keys.revoke(revoked.key);
    await expect.poll(async () => (await revoked.send("GET", "/runs")).status, { timeout: 10_000 }).toBe(401);
    await kept.ok("GET", "/runs");
  });
});

describe("without a key, under pawl dev", () => {
  const app = sharedApp({ worker: false });

  /** `fetch` would not send a Host of the test's choosing. */
  async function statusWith(headers) {
    const [response] = await once(get(`${app.url}/runs`, { headers: { "x-org-id": "acme", ...headers } }), "response");
    return response.resume().statusCode;
  }

  test.each([
    [{}, 200],
    [{ host: "localhost:3009" }, 200],
    [{ host: "[::1]:3009" }, 200],
    [{ host: "localhost:3009", origin: "http://localhost:3009" }, 200],
    [{ host: "pawl.example" }, 401],
    [{ host: "localhost.pawl.example" }, 401],
    [{ host: "127.0.0.1.pawl.example:3009" }, 401],
    [{ origin: "https://pawl.example" }, 401],
    [{ origin: "null" }, 401],
    [{ host: "localhost:3009", origin: "http://localhost:8080" }, 401],
    [{ forwarded: "for=127.0.0.1" }, 401],
    [{ "x-forwarded-for": "127.0.0.1" }, 401],
    [{ "x-forwarded-host": "pawl.example" }, 401],
    [{ "x-real-ip": "127.0.0.1" }, 401],
    [{ via: "1.1 proxy" }, 401],
    [{ authorization: "Bearer pawl_unknown" }, 401],
    [{ authorization: "Basic YTpi" }, 401],
    [{ authorization: "" }, 401],
    [{ "x-org-id": "Acme" }, 400],
    [{ "x-org-id": "../acme" }, 400],
    [{ "x-org-id": "a".repeat(65) }, 400],
  ])("a request with %j gets %i", async (headers, status) => {
    expect(await statusWith(headers)).toBe(status);
  });

  test("a request must name its organisation", async () => {
    expectRefusal(await apiClient(app.url, {}).send("GET", "/runs"), 401, "X-Org-Id");
  });

  test("a public address turns it off", async () => {
    await using dev = spawnPawl(["dev"], { ...app.env, PAWL_DATA_DIR: scratch, PAWL_PUBLIC_URL: app.world.url });
    const [, url] = await dev.says(/listening on (\S+),/);
    expectRefusal(await apiClient(url, { "x-org-id": "acme" }).send("GET", "/runs"), 401, "pawl keys create");
  });

  test("a peer on another machine is turned away, whatever its headers say", async () => {
    const headers = { host: "localhost", "x-org-id": "acme" };
    const from = (remoteAddress) =>
      new Gatekeeper(app.runtime, new Rates(1)).admit({ headers, socket: { remoteAddress } }, "read");
    await expect(from("::ffff:127.0.0.1")).resolves.toMatchObject({ org: "acme" });
    await expect(from("192.0.2.7")).rejects.toMatchObject({ code: "unauthorized" });
  });
});

test("a decision is recorded under the id of the key that made it", async () => {
  await using app = await startTestApp({ replies: [asks("Go on?")] });
  const { pending_approvals } = await app.run();
  await app.stopWorkers();
  const approver = await withKey(app, "acme", ["approve"]);
  const [{ _id }] = await app.runtime.store.keys.list("acme");
  const decided = await approver.ok("POST", `/approvals/${pending_approvals[0].id}`, { approved: true });
  expect(decided).toMatchObject({ status: "approved", decided_by: _id, channel: "api" });
});
