// Stores a database of the present format, made through the API, for stored-databases.test.ts to open ever after:
//
//   npx vitest run --config test/stored/vitest.config.ts
//
// Run it once for each new format. The folder of a format that was released is never written again.
import { test } from "vitest";
import { FORMAT } from "../../shared/run/entries.ts";
import { ORG, startTestApp, type TestApp } from "../support/app.ts";
import { batchWhen } from "../support/batches.ts";
import { callsTo, execute, publish, review } from "../support/family.ts";
import { byEmail, mailbox } from "../support/mail.ts";
import { withKey } from "../support/scenes.ts";
import { SENDERS } from "../support/senders.ts";
import { BOT_TOKEN, SIGNING_SECRET, startSlack } from "../support/slack.ts";
import { soon } from "../support/waiting.ts";
import { fails } from "../support/world.ts";
import { dump } from "./archive.ts";
import { AGENTS, MODEL_KEY, PAWL_SECRET, PAY_KEY, pointAtWorld, replies, SKILL, shop } from "./shop.ts";

const REVIEWER = "finance@example.com";

async function define(api: Pick<TestApp, "ok">) {
  const secrets = { "pay:key": PAY_KEY, "slack:bot_token": BOT_TOKEN, "slack:signing_secret": SIGNING_SECRET };
  for (const [key, value] of Object.entries(secrets)) await api.ok("POST", "/org-config", { key, value });
  const prices = { small: { input: 1, output: 4 } };
  await api.ok("PUT", "/providers/lab", { base_url: "orgconfig:lab:url", api_key: MODEL_KEY, prices });
  await api.ok("PUT", "/skills/tact", { description: "How to answer a customer.", instructions: SKILL });

  const action = (name: string, path: string, more = {}) =>
    api.ok("PUT", `/actions/${name}`, { kind: "http", http_method: "GET", url: `orgconfig:shop:url/${path}`, ...more });
  await action("lookup", "orders/{{order}}");
  await action("ledger", "ledger");
  await action("refund", "refunds", {
    http_method: "POST",
    headers: { authorization: "Bearer orgconfig:pay:key" },
    body: { order: "{{order}}", usd: "{{usd}}" },
    approval: { when: { greaterThan: ["@args.usd", 100] }, notify: byEmail(REVIEWER) },
  });

  await publish(api, "support", AGENTS.support);
  await publish(api, "refunds", AGENTS.refunder);
  await publish(api, "pack", AGENTS.packer);
  await publish(api, "ship", AGENTS.manager);
  await publish(api, "stock", { type: "lookup", properties: { order: "the-first-version" } });
  const lookup = { type: "lookup", properties: { order: "@input.order" } };
  await publish(api, "stock", lookup);
  const checked = { ...review("Look it up?"), filter: { condition: { hasKey: "input.is_doubtful" } } };
  const inOrder = { key: "{{input.order}}" };
  await api.ok("PUT", "/workflows/audit", { definition: { actions: [checked, lookup] }, concurrency: inOrder });
}

test(`stores a database of format ${FORMAT}`, async () => {
  const mail = mailbox();
  await using slack = await startSlack();
  await using app = await startTestApp({
    keyless: false,
    env: { ...mail.env, ...slack.env, PAWL_SECRET, PAWL_PUBLIC_URL: "https://pawl.example" },
    replies,
    // The webhook's receiver is away, so that its event is still owed.
    tool: (request, response) =>
      (request.url === "/events" ? fails(503, "", { "retry-after": "3600" }) : shop)(request, response),
  });
  const api = await withKey(app, ORG);
  const revoked = await withKey(app, ORG);
  await app.runtime.store.keys.revoke(revoked.key);
  await define(api);
  const webhook = await pointAtWorld(api, app.world.url);

  const trigger = await api.ok("PUT", "/triggers/orders", {
    type: "webhook",
    scheme: "standard",
    workflow_id: "stock",
  });
  const hook = { path: new URL(trigger.url).pathname, secret: trigger.secret, id: "evt_1", body: '{"order":"B-2"}' };
  const triggered = await app.ok("POST", hook.path, hook.body, SENDERS.standard(hook.secret, hook.body, hook));
  const cron = `0 ${(new Date().getUTCHours() + 12) % 24} * * *`;
  await api.ok("PUT", "/triggers/daily", { type: "schedule", workflow_id: "stock", cron, input: { order: "daily" } });

  const finished = await execute(api, "support", { message: "Where is order A-17?" });
  const refund = await execute(api, "refunds", { order: "A-17" });
  const parent = await execute(api, "ship");
  const inputs = [{ order: "C-1" }, { order: "C-2", is_doubtful: true }, { order: "C-2" }];
  const batch = await api.ok("POST", "/workflows/audit/batch", { inputs });

  const { link } = await mail.email(REVIEWER);
  const card = await slack.card("CDEPOT");
  await batchWhen(api, batch.batch_id, { counts: { completed: 1, paused: 1, running: 1 } });
  await soon(async () => (await api.status(batch.run_ids[2])).waiting_on === "concurrency");
  await soon(() => callsTo(app, "events").length > 0);
  await app.stopWorkers();
  const queued = await api.ok("POST", "/workflows/audit/execute", { order: "D-4" }, { "idempotency-key": "D-4" });

  const paths = [
    ...["status", "timeline", "iterations/1", "iterations/3"].map((v) => `/runs/${finished.run_id}/${v}`),
    `/agents/${finished.run_id}/trace`,
    `/runs/${parent.run_id}/status`,
    `/batches/${batch.batch_id}`,
    "/approvals",
    "/workflows/stock/versions",
    ...["workflows/stock", "actions/refund", "skills/tact", "providers/lab", "triggers/orders"].map((d) => `/${d}`),
  ];
  const events = [];
  for await (const event of api.events(finished.run_id)) events.push(event);
  const [{ headers, text }] = callsTo(app, "events");

  await app.runtime.store.tallies.flush();
  await dump(app.env.MONGODB_URI, FORMAT, {
    date: new Date(),
    keys: { live: api.key, revoked: revoked.key },
    link,
    card,
    hook,
    webhook: { secret: webhook.secret, owed: { id: headers["webhook-id"], text } },
    runs: {
      finished: finished.run_id,
      refund: refund.run_id,
      parent: parent.run_id,
      triggered: triggered.run_id,
      queued: queued.run_id,
    },
    batch: { id: batch.batch_id, paused: batch.run_ids[1] },
    replies: Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await api.ok("GET", path)]))),
    events,
  });
});
