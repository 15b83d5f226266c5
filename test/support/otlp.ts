import { createServer, type IncomingHttpHeaders } from "node:http";
import { buffer } from "node:stream/consumers";
import { listen } from "./loopback.ts";
import type { Wire } from "./valid-history.ts";

const plain = (value: Wire): Wire => value.arrayValue?.values.map(plain) ?? Object.values(value)[0];
const byKey = (list: Wire[]): Wire => Object.fromEntries(list.map(({ key, value }) => [key, plain(value)]));

/** An OpenTelemetry collector on loopback. It keeps every request, and reads those in JSON as spans. */
export async function startCollector() {
  const requests: { url?: string; headers: IncomingHttpHeaders; body: Buffer }[] = [];
  const spans: Wire[] = [];
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    requests.push({ url: request.url, headers: request.headers, body });
    if (request.headers["content-type"] !== "application/json") return void response.end();
    for (const { resource, scopeSpans } of JSON.parse(`${body}`).resourceSpans) {
      for (const span of scopeSpans.flatMap((scope: Wire) => scope.spans))
        spans.push({ ...span, attributes: byKey(span.attributes), resource: byKey(resource.attributes) });
    }
    response.end("{}");
  });
  const { url } = await listen(server);

  /** The run's trace as indented names, each span below its parent and in the order of their starts. */
  function outlineOf(runId: string): string[] {
    const { traceId } = spans.find(({ attributes }) => attributes["pawl.run.id"] === runId) ?? {};
    const trace = spans.filter((span) => span.traceId === traceId);
    trace.sort((a, b) => Number(BigInt(a.startTimeUnixNano) - BigInt(b.startTimeUnixNano)));
    const below = (parent: string | undefined, indent: string): string[] =>
      trace
        .filter(({ parentSpanId }) => parentSpanId === parent)
        .flatMap(({ name, spanId, attributes: { "error.type": error } }) => [
          `${indent}${name}${error ? ` (${error})` : ""}`,
          ...below(spanId, `${indent}  `),
        ]);
    const orphans = trace.filter(({ parentSpanId: id }) => id && !trace.some(({ spanId }) => spanId === id));
    return [...below(undefined, ""), ...orphans.map(({ name }) => `orphan: ${name}`)];
  }

  return {
    requests,
    spans,
    outlineOf,
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" },
    async [Symbol.asyncDispose]() {
      server.close().closeAllConnections();
    },
  };
}
