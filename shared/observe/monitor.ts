import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { listeningUrl } from "../config.ts";
import { Refusal } from "../errors.ts";
import { connect, firstTry, IMPATIENT } from "../queue/redis.ts";
import type { Runtime, Service } from "../runtime/runtime.ts";
import { messageOf } from "../text.ts";
import { mongoAnswers, readGauges } from "./gauges.ts";
import type { Metrics } from "./metrics.ts";

type Reply = { status: number; type: string; body: string };

const json = (status: number, value: object): Reply => ({
  status,
  type: "application/json; charset=utf-8",
  body: JSON.stringify(value),
});

const NOT_FOUND = json(404, {
  error: { code: "not_found", message: "This port serves /metrics, /health and /health/ready." },
});

interface Duty {
  /** An ingress is ready without Redis, and a worker is not. */
  needsRedis: boolean;
  isDraining(): boolean;
}

/** Serves metrics and health on PAWL_METRICS_PORT. */
export async function startMonitor(
  runtime: Runtime,
  { registry }: Metrics,
  { needsRedis, isDraining }: Duty,
): Promise<Service & { url: string }> {
  const { HOST, PAWL_METRICS_PORT: port } = runtime.config;
  const redis = connect(runtime.redis, IMPATIENT);
  await firstTry(redis);

  async function answer(path: string | undefined): Promise<Reply> {
    if (path === "/metrics") {
      const parts = await Promise.all([readGauges(runtime, redis), registry.metrics()]);
      return { status: 200, type: registry.contentType, body: parts.join("\n") };
    }
    if (path === "/health") return json(200, { status: "ok" });
    if (path !== "/health/ready") return NOT_FOUND;
    if (isDraining()) return json(503, { status: "draining" });
    const [isMongoUp, isRedisUp] = await Promise.all([mongoAnswers(runtime), runtime.queue.isReachable()]);
    const stores = { mongodb: isMongoUp ? "up" : "down", redis: isRedisUp ? "up" : "down" };
    if (!isMongoUp || (needsRedis && !isRedisUp)) return json(503, { status: "unavailable", ...stores });
    return json(200, { status: isRedisUp ? "ok" : "degraded", ...stores });
  }

  const server = createServer(({ url }, response) => {
    answer(url?.split("?")[0]).then(
      ({ status, type, body }) => response.writeHead(status, { "content-type": type }).end(body),
      (err) => {
        runtime.log.error({ err }, "a request for metrics failed");
        response.writeHead(500).end();
      },
    );
  });
  await once(server.listen({ host: HOST, port }), "listening").catch((error) => {
    redis.disconnect();
    const message = `Cannot listen on ${HOST}:${port} (${messageOf(error)}): give each process its own PAWL_METRICS_PORT.`;
    throw new Refusal("unavailable", message);
  });

  const url = listeningUrl({ HOST, PORT: (server.address() as AddressInfo).port });
  runtime.log.info({ metrics: `${url}/metrics` }, "metrics listening");
  return {
    url,
    async stop() {
      server.close().closeAllConnections();
      redis.disconnect();
    },
  };
}
