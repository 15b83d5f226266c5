import { once } from "node:events";
import { createServer, IncomingMessage, type Server, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Express } from "express";
import { listeningUrl } from "../../shared/config.ts";
import { Refusal } from "../../shared/errors.ts";
import { LIMITS } from "../../shared/limits.ts";
import { partOfHeap, Room } from "../../shared/room.ts";
import type { Runtime, Service } from "../../shared/runtime/runtime.ts";
import { messageOf } from "../../shared/text.ts";
import { createApp } from "./app.ts";
import { Gatekeeper } from "./auth.ts";
import { Bodies } from "./bodies.ts";
import { Listeners } from "./listeners.ts";
import { Rates } from "./rates.ts";
import { Watchers } from "./watchers.ts";

/** Longer than a load balancer keeps a connection idle, so that it never reuses one that is being closed. */
const KEEP_ALIVE_MS = 65_000;

export async function startIngress(runtime: Runtime): Promise<Service & { url: string }> {
  const { HOST, PORT, PAWL_REQUESTS_PER_SECOND } = runtime.config;
  const watchers = new Watchers(runtime);
  const listeners = new Listeners(runtime.signals);
  const rates = new Rates(PAWL_REQUESTS_PER_SECOND);
  const gatekeeper = new Gatekeeper(runtime, rates);
  const heavyWork = new Room(partOfHeap(1 / 8));
  const context = { ...runtime, gatekeeper, rates, bodies: new Bodies(), heavyWork, watchers, listeners };
  const server = serverFor(createApp(context));
  server.listen({ host: HOST, port: PORT, backlog: 4_096 });
  await once(server, "listening").catch((error) => {
    watchers.close();
    listeners.close();
    throw new Refusal(
      "unavailable",
      `Cannot listen on ${HOST}:${PORT} (${messageOf(error)}): set another PORT or HOST.`,
    );
  });

  const url = listeningUrl({ HOST, PORT: (server.address() as AddressInfo).port });
  runtime.config.listeningAt = url;
  runtime.log.info({ url }, "ingress listening");
  return {
    url,
    async stop() {
      const closed = once(server.close(), "close");
      watchers.close();
      listeners.close();
      // A connection that is busy now would be kept alive after its reply.
      const closingIdle = setInterval(() => server.closeIdleConnections(), 50);
      await closed;
      clearInterval(closingIdle);
    },
  };
}

/** Express swaps the prototype of each request and response, which slows all that touches them. These are born with it. */
function serverFor(app: Express): Server {
  class Request extends IncomingMessage {}
  class Response<Of extends IncomingMessage> extends ServerResponse<Of> {}
  app.request = Object.setPrototypeOf(Request.prototype, app.request);
  app.response = Object.setPrototypeOf(Response.prototype, app.response);
  const settings = { keepAliveTimeout: KEEP_ALIVE_MS, maxHeaderSize: LIMITS.headerBytes };
  return createServer({ ...settings, IncomingMessage: Request, ServerResponse: Response }, app);
}
