import { expect, test } from "vitest";
import { apiClient } from "../support/api.ts";
import { startTestApp } from "../support/app.ts";
import { answers } from "../support/replies.ts";

test("organisations take turns, so one's backlog does not hold up another's runs", async () => {
  await using app = await startTestApp({
    worker: false,
    env: { PAWL_CONCURRENCY: "1" },
    replies: () => answers("Done."),
  });
  const other = apiClient(app.url, { "x-org-id": "other" });
  const [busy, quiet] = [await app.workflow({ objective: "busy" }), await other.workflow({ objective: "quiet" })];
  for (let n = 0; n < 30; n++) await app.submit(busy);
  for (let n = 0; n < 3; n++) await other.submit(quiet);

  await app.addWorker();
  await app.world.until(() => app.world.modelRequests.length === 33);

  const served = app.world.modelRequests.slice(0, 8).map(({ body }) => body.messages[1].content);
  expect(served.join(" ")).toBe("busy busy quiet busy quiet busy quiet busy");
});
