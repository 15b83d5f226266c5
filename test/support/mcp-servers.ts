// Real MCP servers on loopback: one built on the official server package, and the protocol's reference server.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { rm } from "node:fs/promises";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { listen } from "./loopback.ts";
import type { Wire } from "./valid-history.ts";

export const GENERATIONS = ["2025-11-25", "2026-07-28"] as const;

export interface Seen {
  method: string;
  headers: IncomingMessage["headers"];
  text: string;
  body: Wire;
}

type Handler = (incoming: IncomingMessage, response: ServerResponse, seen: Seen) => unknown;

/** What stands before a server: it notes each connection and request, and lets a test answer in the server's place. */
async function startFront(handle: Handler) {
  const server = createServer({ keepAliveTimeout: 120_000 }, async (incoming, response) => {
    const sent = await text(incoming);
    const body = sent ? JSON.parse(sent) : undefined;
    const seen = { method: body?.method ?? incoming.method, headers: incoming.headers, text: sent, body };
    front.requests.push(seen);
    if (!front.intercept?.(seen, response)) await handle(incoming, response, seen);
  });
  server.on("connection", () => front.connections++);
  const { port, host, url } = await listen(server);

  const front = {
    url: `${url}/mcp`,
    host,
    connections: 0,
    requests: [] as Seen[],
    /** Takes the request if it gives something true. */
    intercept: undefined as ((seen: Seen, response: ServerResponse) => unknown) | undefined,
    seen: (method: string) => front.requests.filter((each) => each.method === method),
    async stop() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
    start: () => once(server.listen(port, "127.0.0.1"), "listening"),
  };
  return front;
}

/** A server that speaks only this generation. That of 2025 keeps sessions, and forgets them when it stops. */
export async function startMcpServer(generation: (typeof GENERATIONS)[number], addTools: (server: McpServer) => void) {
  function build() {
    const server = new McpServer({ name: "shop", version: "1.0.0" });
    addTools(server);
    return server;
  }
  const sessions = new Map<unknown, NodeStreamableHTTPServerTransport>();
  async function newSession() {
    const transport = new NodeStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
    });
    await build().connect(transport);
    return transport;
  }
  const stateless = toNodeHandler(createMcpHandler(build, { legacy: "reject" }));

  const front = await startFront(async (incoming, response, { body, headers }) => {
    if (generation === "2026-07-28") return stateless(incoming, response, body);
    const id = headers["mcp-session-id"];
    const transport = id ? sessions.get(id) : await newSession();
    return transport ? transport.handleRequest(incoming, response, body) : response.writeHead(404).end();
  });
  const { stop } = front;
  return Object.assign(front, { stop: () => stop().then(() => sessions.clear()), [Symbol.asyncDispose]: stop });
}

export type TestMcpServer = Awaited<ReturnType<typeof startMcpServer>>;

/** The reference server's own program. Given a port it would listen on every interface, so it is given a socket file. */
export async function startEverything() {
  const program = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-everything/dist/index.js");
  let socketPath = "";
  async function launch() {
    socketPath = join(tmpdir(), `everything-${randomUUID().slice(0, 8)}.sock`);
    const child = spawn(process.execPath, [program, "streamableHttp"], {
      env: { PORT: socketPath },
      stdio: ["ignore", "ignore", "pipe"],
    });
    const ended = once(child, "exit");
    const [said] = await once(child.stderr, "data");
    if (!String(said).includes("listening")) throw new Error(`the reference server did not start: ${said}`);
    return async () => {
      child.kill("SIGKILL");
      await ended;
      await rm(socketPath, { force: true });
    };
  }
  let kill = await launch();

  const front = await startFront(({ method, url: path, headers }, response, seen) => {
    const onward = request({ socketPath, method, path, headers }, (reply) =>
      pipeline(reply, response.writeHead(reply.statusCode ?? 502, reply.headers), () => {}),
    );
    onward.on("error", () => response.destroy()).end(seen.text);
  });
  const { stop } = front;
  return Object.assign(front, {
    async restart() {
      await kill();
      kill = await launch();
    },
    stop: () => Promise.all([stop(), kill()]),
  });
}
