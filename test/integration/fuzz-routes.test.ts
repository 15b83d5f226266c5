import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { errorView } from "../../shared/api/common.ts";
import type { Route } from "../../shared/api/route.ts";
import { allRoutes } from "../../shared/api/routes.ts";
import { HTTP_STATUS } from "../../shared/errors.ts";
import { toJson } from "../../shared/json.ts";
import { sign } from "../../shared/secrets/signature.ts";
import { quote } from "../../shared/text.ts";
import { fuzzedApp } from "../fuzz/app.ts";
import { actions, definitions, inputs } from "../fuzz/definitions.ts";
import { effort, expectVariety, PATIENCE } from "../fuzz/effort.ts";
import { aimedAt, requestsFor, STAND_IN } from "../fuzz/requests.ts";
import { mutated } from "../fuzz/values.ts";
import type { Api } from "../support/api.ts";
import { pagesOf } from "../support/scenes.ts";
import type { Wire } from "../support/valid-history.ts";
import { react, step, upTo } from "../support/workflows.ts";
import { parse } from "../support/world.ts";

const { app, links, organisation, faults } = fuzzedApp();

const SECRET = "the-senders-secret";
/** The one refusal without a body. */
const HEADERS_TOO_LONG = 431;
const HANGS_AFTER_MS = 30_000;
const ROUTES = allRoutes().map(({ route }) => route);
const nameOf = ({ method, path }: Route) => `${method.toUpperCase()} ${path}`;
/** What is replaced or deleted is of little use to the routes after it. */
const sparingFirst = (a: Route, b: Route) => ["put", "delete"].indexOf(a.method) - ["put", "delete"].indexOf(b.method);

/** An organisation with something of every kind, and their ids by the path that lists them. */
async function furnished() {
  const api = await organisation();
  const post = (path: string, body: object) => api.ok("POST", path, body);
  links.length = app.world.toolCalls.length = 0;
  for (const key of ["slack:bot_token", "slack:signing_secret"]) await post("/org-config", { key, value: SECRET });
  await post("/providers", { name: "scripted", api: "script", replies: ["Done."] });
  await post("/webhooks", { url: `${app.world.url}/told`, events: ["approval.requested"] });
  const notify = [
    { type: "email", to: "ann@example.com" },
    { type: "slack", channel: "#jobs", approvers: "anyone" },
  ];
  const asking = [react("Go.", { tools: ["pay"], approval: { notify } })];
  const failing = [react("Go."), step("echo", { value: "@result.nothing" })];
  await post("/workflows", { name: "asking", definition: { actions: asking } });
  await post("/workflows", { name: "failing", definition: { actions: failing } });
  await Promise.all(
    ["child", "failing", "failing", ...Array(5).fill("asking")].map((name) =>
      post(`/workflows/${name}/execute?wait=60`, {}),
    ),
  );
  await post("/workflows/asking/batch", { inputs: [{}] });
  const hook = await post("/triggers", { workflow_id: "child", type: "webhook", scheme: "token", secret: SECRET });
  const cards = () =>
    app.world.toolCalls.flatMap(({ text }) => /"value":"([^"]+)"/.exec(decodeURIComponent(text))?.[1] ?? []);
  await vi.waitUntil(() => links.length >= 5 && cards().length >= 5, { timeout: HANGS_AFTER_MS, interval: 10 });

  const ids: Record<string, string[]> = {
    ...{ orgs: [api.org], numbers: ["1", "2"], secrets: [SECRET], hooks: [hook.id], cards: cards() },
    links: links.map((link) => link.split("/").at(-1)),
  };
  for (const { path } of ROUTES.filter(({ method, path }) => method === "get" && /^\/[\w-]+$/.test(path))) {
    const { data = [] } = await api.ok("GET", path);
    ids[path.slice(1)] = data.map((row: Wire) => row.id ?? row.run_id ?? row.batch_id ?? row.name);
  }
  return { api, ids };
}

/** Sends it, and says whether it was accepted. Throws if the reply is not as documented. */
async function tryRequest(route: Route, request: Wire, { api, ids }: Awaited<ReturnType<typeof furnished>>) {
  const withIds = (text: string) => text.replace(STAND_IN, (_, kind, n) => ids[kind]?.[n % ids[kind].length] ?? kind);
  const written = route.form
    ? request.body
    : request.body !== undefined && aimedAt(app.world.url, request.body, route.path.startsWith("/org-config"));
  const body = written ? withIds(written).slice(0, request.isCut ? -1 : undefined) : undefined;
  const now = `${Math.floor(Date.now() / 1000)}`;
  const signature = {
    "x-slack-request-timestamp": now,
    "x-slack-signature": `v0=${sign(SECRET, `v0:${now}:${body}`)}`,
  };
  const response = await fetch(app.url + withIds(`${request.path}?${request.query}`), {
    method: route.method,
    headers: { "x-org-id": api.org, ...signature, ...request.headers },
    body,
    redirect: "manual",
    signal: AbortSignal.timeout(HANGS_AFTER_MS),
  });

  const type = response.headers.get("content-type")?.split(";")[0];
  // It stays open for as long as its run waits.
  const text = type === "text/event-stream" ? await response.body.cancel() : await response.text();
  const reply = `${response.status} ${text}`;
  expect(response.status, reply).toBeLessThan(500);
  if (response.ok) {
    // An empty or dotted parameter leads to another route.
    const isThisRoute = request.path.split("/").every((segment: string, n: number) => !n || /[^.]/.test(segment));
    if (isThisRoute && text && type === "application/json")
      expect((route.response as Wire).safeParse(parse(text)).error, reply).toBeUndefined();
  } else if (response.status !== HEADERS_TOO_LONG && (route.response !== "page" || type !== "text/html")) {
    const { error } = errorView.safeParse(parse(text)).data ?? expect.fail(reply);
    expect(HTTP_STATUS[error.code], reply).toBe(response.status);
  }
  return response.ok;
}

/** A run may wait for a person or a time, but not for a worker. */
async function atRest(api: Api, runId: string) {
  const check = async () => {
    const run = await api.status(runId);
    expect(["queue", "model", "tool", "child"], toJson(run)).not.toContain(run.waiting_on);
    return run;
  };
  return vi.waitFor(check, { timeout: HANGS_AFTER_MS, interval: 10 });
}

test("every route answers as documented, whatever it is sent", PATIENCE, async () => {
  const PER_ROUND = 8;
  const { seed, numRuns: rounds } = effort(1);
  const requests = new Map(ROUTES.map((route) => [route, requestsFor(route)]));
  const orders = fc.sample(fc.shuffledSubarray(ROUTES, { minLength: ROUTES.length }), { seed, numRuns: rounds });
  const accepting = new Set<Route>();
  const outcomes = [];
  const findings = [];

  for (const [round, order] of orders.entries()) {
    const scene = await furnished();
    for (const [n, route] of order.toSorted(sparingFirst).entries()) {
      const tries = (route.body || route.form ? 2 : 0.5) * PER_ROUND;
      const cases = fc.sample(requests.get(route), {
        seed: seed * 1e6 + round * 1e3 + n,
        numRuns: tries,
        unbiased: true,
      });
      const attempt = async (request: Wire) => {
        try {
          const isAccepted = await tryRequest(route, request, scene);
          if (isAccepted) accepting.add(route);
          outcomes.push(isAccepted ? "accepted" : "refused");
        } catch (error) {
          findings.push(`${nameOf(route)}: ${quote(error.message, 400)} for ${quote(toJson(request))}`);
        }
      };
      await Promise.all(cases.map(attempt));
    }
    for (const { run_id } of (await pagesOf(scene.api, "/runs?status=running")).flat()) await atRest(scene.api, run_id);
    findings.push(...faults());
  }

  expect(findings).toEqual([]);
  expectVariety(outcomes, "accepted", "refused");
  expect(accepting.size / ROUTES.length).toBeGreaterThan(0.8);
});

/** Approves whatever the run asks, a few times over, and reads it in every way. Gives how far it came. */
async function seeThrough(api: Api, runId: string): Promise<string> {
  let run = await atRest(api, runId);
  for (let left = 4; left > 0 && run.status === "paused"; left--) {
    const [{ id }] = run.pending_approvals;
    await api.ok("GET", `/approvals/${id}/review`);
    // It may have expired by now.
    expect([200, 409]).toContain((await api.send("POST", `/approvals/${id}`, { approved: true })).status);
    run = await atRest(api, runId);
  }
  await api.ok("GET", `/runs/${runId}/timeline`);
  if (run.iterations_used > 0)
    expect([200, 404]).toContain((await api.send("GET", `/runs/${runId}/iterations/1`)).status);
  expect(run.error?.code).not.toBe("internal_error");
  if (run.status === "running") await api.send("POST", `/runs/${runId}/cancel`);
  return run.status;
}

const nearly = (sound: fc.Arbitrary<Wire>) => fc.oneof(sound, mutated(sound));

/** The input's values under the names of an action's parameters. */
async function argumentsFor(api: Api, path: string, { text, value }: Wire) {
  const { required, properties } = await api.ok("GET", `${path}/parameters`);
  const names = new Set([...required, ...(properties.value ? ["value"] : [])]);
  const valueFor = ({ type, enum: choices }: Wire) => choices?.[0] ?? (type ? text : value);
  return Object.fromEntries([...names].map((name) => [name, valueFor(properties[name] ?? {})]));
}

test.for([
  ["workflows", fc.record({ definition: nearly(definitions) }), 50],
  ["actions", nearly(actions.map(({ action_name, ...action }) => action)), 30],
] as const)("%s that are accepted can be run, and none faults or hangs", PATIENCE, async ([kind, bodies, cases]) => {
  const api = await organisation();
  const outcomes = [];
  const findings = [];
  const waiting = [...fc.sample(fc.tuple(bodies, inputs), { ...effort(cases), unbiased: true }).entries()];

  async function play(path: string, body: Wire, input: Wire) {
    const saved = await api.send("PUT", path, aimedAt(app.world.url, body));
    const given = saved.status < 300 && (kind === "actions" ? await argumentsFor(api, path, input) : input);
    const started = given ? await api.send("POST", `${path}/execute`, toJson(given)) : saved;
    expect([202, 400], started.text).toContain(started.status);
    return started.status === 202 ? seeThrough(api, started.body.run_id) : "refused";
  }
  const player = async () => {
    for (let next = waiting.pop(); next; next = waiting.pop()) {
      const [n, [body, input]] = next;
      const note = (error: Error) =>
        void findings.push(`${quote(error.message, 400)} for ${quote(toJson([body, input]))}`);
      outcomes.push(await play(`/${kind}/case-${n}`, body, input).catch(note));
    }
  };
  await Promise.all(upTo(8).map(player));

  expect([...findings, ...faults()]).toEqual([]);
  expectVariety(outcomes, "refused", "completed");
});
