import { randomUUID } from "node:crypto";
import { connect, createServer, type Socket } from "node:net";
import { expect, inject } from "vitest";
import type { TestApp } from "./app.ts";
import { listen } from "./loopback.ts";
import { answers } from "./replies.ts";
import type { Wire } from "./valid-history.ts";
import { soon } from "./waiting.ts";
import { objectiveOf, type Responder, turnOf } from "./world.ts";

/** All tests share one mail server, so each has addresses of its own. */
export const newAddress = (name = "finance") => `${name}.${randomUUID().slice(0, 8)}@example.com`;

export const byEmail = (...to: string[]) => [{ type: "email", to }];

/** What a Mailpit has received, as a mail program would decode it. */
export function mailbox({ url, apiUrl } = inject("mailpit")) {
  const get = async (path: string): Promise<Wire> => (await fetch(`${apiUrl}/api/v1/${path}`)).json();
  const listed = async (to: string): Promise<Wire[]> => (await get(`search?query=to:${to}`)).messages.reverse();

  return {
    env: { SMTP_URL: url },
    count: async (to: string) => (await listed(to)).length,

    /** An address's first email, or a later one, once it is there. */
    async email(to: string, index = 0) {
      const { ID } = await soon(async () => (await listed(to))[index]);
      const [{ Subject, Text, HTML }, headers] = await Promise.all([
        get(`message/${ID}`),
        get(`message/${ID}/headers`),
      ]);
      const text: string = Text.replaceAll("\r\n", "\n");
      return { subject: Subject, text, html: HTML, headers, link: /^http\S+$/m.exec(text)?.[0] ?? "" };
    },

    /** Answers every recipient with this SMTP code, or with none takes mail again. Only for a Mailpit of the test's own. */
    async refuseWith(code?: number) {
      const body = JSON.stringify({ Recipient: { ErrorCode: code ?? 451, Probability: code ? 100 : 0 } });
      expect((await fetch(`${apiUrl}/api/v1/chaos`, { method: "PUT", body })).status).toBe(200);
    },
  };
}

/** A way to the shared mail server on which `meddle` holds back or replaces its greeting, or its receipt for a message. */
export async function startSmtpProxy(moment: "greeting" | "receipt", meddle: () => Promise<string | undefined>) {
  const { hostname, port } = new URL(inject("mailpit").url);
  const sockets: Socket[] = [];
  const server = createServer((client) => {
    const upstream = connect(Number(port), hostname);
    sockets.push(client);
    client.on("error", () => {}).on("close", () => upstream.destroy());
    client.pipe(upstream).on("error", () => {});
    upstream.on("data", async (reply) => {
      const isMoment = moment === "greeting" ? `${reply}`.startsWith("220") : reply.includes("queued");
      client.write((isMoment && (await meddle())) || reply);
    });
  });
  const { host } = await listen(server);
  return {
    env: { SMTP_URL: `smtp://${host}` },
    connections: () => sockets.length,
    async [Symbol.asyncDispose]() {
      for (const socket of sockets) socket.destroy();
      server.close();
    },
  };
}

/** Opens a link, or with `form` sends its form. */
export async function visit(link: string, form?: Record<string, string>) {
  const response = await fetch(link, form && { method: "POST", body: new URLSearchParams(form) });
  return { status: response.status, headers: response.headers, text: await response.text() };
}

const openings = new Map<string, object>();

/** The model for `pauseOn`. It opens each run with that run's own reply, and then answers. */
export const asScripted: Responder = (request) =>
  turnOf(request) > 0 ? answers("Done.") : openings.get(objectiveOf(request));

const REFUND = {
  type: "object",
  properties: { order: { type: "string" }, usd: { type: "number" } },
  required: ["usd"],
};

interface Scene {
  /** Laid over the step's `approval`, which emails `to`. */
  approval?: object;
  /** Laid over `refund`, a POST that is gated unless this says otherwise. */
  action?: object;
  bind?: object;
  to?: string;
}

const defining = new WeakMap<object, Promise<unknown>>();

/** Starts a run whose model opens with `reply`. Any number of them can share one app. */
export async function startScene(
  app: TestApp,
  reply: object,
  { approval, action, bind, to = newAddress() }: Scene = {},
) {
  const name = randomUUID();
  openings.set(name, reply);

  async function start() {
    const url = `${app.world.url}/refunds`;
    const refund = { kind: "http", http_method: "POST", url, parameters: REFUND, approval: true, ...action };
    await app.ok("PUT", "/actions/refund", refund);
    const tools = [{ type: "action", name: "refund", bind }];
    return app.submit(await app.workflow({ objective: name, tools, approval: { notify: byEmail(to), ...approval } }));
  }
  // A run pins the action as it is at that moment, so scenes take turns to define it.
  const started = Promise.resolve(defining.get(app)).then(start, start);
  defining.set(app, started);
  const runId = await started;

  return {
    runId,
    to,
    /** What the tool was sent by this run. */
    paid: () => app.world.toolCalls.filter(({ headers }) => headers["idempotency-key"]?.includes(runId)),
    deliveries: async (): Promise<Wire[]> => (await app.status(runId)).deliveries,
    /** The run's status, once it is this. */
    until: (status: string): Promise<Wire> => app.until(runId, status),
  };
}

/** Plays a scene up to its pause and its email. */
export async function pauseOn(app: TestApp, reply: object, options?: Scene) {
  const scene = await startScene(app, reply, options);
  const email = await mailbox().email(scene.to);
  const [{ approval_id: id }] = await scene.deliveries();
  return { ...scene, id, email, link: email.link, approval: () => app.ok("GET", `/approvals/${id}`) };
}
