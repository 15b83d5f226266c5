import type { TestApp } from "./app.ts";
import type { Wire } from "./valid-history.ts";
import { soon } from "./waiting.ts";

/** Defines the provider `lab` on the world's model, and gives what makes a step use it. */
export async function labProvider(app: TestApp, fields = {}, model = "m1") {
  await app.ok("PUT", "/providers/lab", { name: "lab", base_url: `${app.world.url}/v1`, ...fields });
  return { model: `lab::${model}` };
}

/** The action `order`, which fetches `/orders/ID`. */
export const orderTool = (app: TestApp, fields = {}) =>
  app.action("order", { url: `${app.world.url}/orders/{{id}}`, ...fields });

/** Defines the `llm` action `digest`, which takes a `text`. */
export async function digestTool(app: TestApp, fields = {}) {
  await app.ok("POST", "/actions", { action_name: "digest", kind: "llm", template: "Digest: {{text}}", ...fields });
  return { type: "action", name: "digest" };
}

export const urlsCalled = (app: TestApp) => app.world.toolCalls.map(({ url }) => url);

/** The messages of the newest model request, after the system prompt and the objective. */
export function lastHistory(app: TestApp): Wire[] {
  const body = app.world.modelRequests.at(-1)?.body;
  return (body.messages ?? body.input).slice(2);
}

/** The run's status, once `holds` is true of it. */
export function statusWhen(app: TestApp, runId: string, holds: (run: Wire) => boolean): Promise<Wire> {
  return soon(() => app.status(runId).then((run) => holds(run) && run));
}

export const ended = (app: TestApp, runId: string) =>
  statusWhen(app, runId, ({ status }) => status !== "running" && status !== "paused");
export const backingOff = (app: TestApp, runId: string) =>
  statusWhen(app, runId, ({ waiting_on }) => waiting_on === "backoff");
const atRest = (app: TestApp, run: Wire) => statusWhen(app, run.run_id, ({ status }) => status !== "running");

/** Decides the run's one approval, and gives its status when it next pauses or ends. */
export async function resumed(app: TestApp, run: Wire, decision: object = { approved: true }) {
  await app.ok("POST", `/agents/${run.run_id}/resume`, decision);
  return atRest(app, run);
}

/** Retries a failed run, and gives its status when it next pauses or ends. */
export async function retried(app: TestApp, run: Wire) {
  await app.ok("POST", `/runs/${run.run_id}/retry`);
  return atRest(app, run);
}
