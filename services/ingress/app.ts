import express, {
  type ErrorRequestHandler,
  type Express,
  type Request,
  type RequestHandler,
  type Response,
} from "express";
import { z } from "zod";
import type { Route } from "../../shared/api/route.ts";
import { allRoutes, type ROUTES } from "../../shared/api/routes.ts";
import { HTTP_STATUS, invalid, Refusal } from "../../shared/errors.ts";
import { type Json, parseJson, toJson } from "../../shared/json.ts";
import { LIMITS } from "../../shared/limits.ts";
import { isStoreError } from "../../shared/store/mongo.ts";
import { messageOf, quote } from "../../shared/text.ts";
import { check } from "../../shared/workflow/fields.ts";
import { Gatekeeper } from "./auth.ts";
import type { Handlers, IngressContext } from "./handler.ts";
import { approvalHandlers } from "./routes/approvals.ts";
import { actionHandlers, providerHandlers, secretHandlers } from "./routes/definitions.ts";
import { executeHandlers } from "./routes/execute.ts";
import { runHandlers } from "./routes/runs.ts";
import { serviceHandlers } from "./routes/service.ts";
import { workflowHandlers } from "./routes/workflows.ts";

const HANDLERS: { [Group in keyof typeof ROUTES]: Handlers<(typeof ROUTES)[Group]> } = {
  execute: executeHandlers,
  runs: runHandlers,
  approvals: approvalHandlers,
  workflows: workflowHandlers,
  actions: actionHandlers,
  providers: providerHandlers,
  secrets: secretHandlers,
  service: serviceHandlers,
};

type AnyHandler = (checked: object) => Promise<unknown>;

export function createApp(context: IngressContext): Express {
  const app = express().disable("x-powered-by");
  const gatekeeper = new Gatekeeper(context);
  for (const { group, name, route } of allRoutes()) {
    const handler = (HANDLERS[group] as Record<string, unknown>)[name] as AnyHandler;
    app[route.method](route.path, serve(context, gatekeeper, route, handler));
  }
  app.use(({ method, path }) => {
    throw new Refusal("not_found", `There is no route ${method} ${quote(path, 200)}. GET /openapi.json lists them.`);
  });
  return app.use(answerError(context));
}

const NO_QUERY = z.strictObject({});

function serve(context: IngressContext, gatekeeper: Gatekeeper, route: Route, handler: AnyHandler): RequestHandler {
  return async (request, response) => {
    // A stranger's body is never read.
    const caller = route.scope === "public" ? undefined : await gatekeeper.admit(request, route.scope);
    const query = caller && check(route.query ?? NO_QUERY, request.query, "query");
    const written = route.body && (await readJson(request, response));
    const body = route.body && check(route.body, written, "body");

    response.statusCode = route.statuses?.[0] ?? 200;
    const result = await handler({ context, caller, params: request.params, query, body, written, request, response });
    if (route.response !== "events") sendJson(response, response.statusCode, result);
  };
}

/** Any content type is read as JSON, since `curl -d` and many webhook senders label it otherwise. */
const readText = express.text({ type: () => true, limit: LIMITS.requestBytes });

async function readJson(request: Request, response: Response): Promise<Json> {
  await new Promise<void>((resolve, reject) =>
    readText(request, response, (error) => (error ? reject(error) : resolve())),
  );
  try {
    return parseJson(request.body || "{}");
  } catch (error) {
    throw invalid({ field: "body", message: `is not valid JSON: ${quote(messageOf(error), 200)}` });
  }
}

function sendJson(response: Response, status: number, value: unknown): void {
  const text = toJson(value);
  response.writeHead(status, {
    "content-type": "application/json; charset=utf-8",
    "content-length": Buffer.byteLength(text),
    "x-content-type-options": "nosniff",
  });
  response.end(text);
}

function answerError({ log }: IngressContext): ErrorRequestHandler {
  return (error, { method, path }, response, _next) => {
    const refusal = asRefusal(error);
    if (!refusal) log.error({ err: error, method, path }, "a request failed");
    if (isStoreError(error)) log.warn({ method, path }, `MongoDB failed a request: ${messageOf(error)}`);
    if (response.headersSent) return void response.destroy();

    const { code, message, details } = refusal ?? {
      code: "internal_error",
      message: "Pawl hit a fault of its own. Its log has the details.",
    };
    if (code === "unavailable") response.setHeader("retry-after", "2");
    if (code === "unauthorized") response.setHeader("www-authenticate", "Bearer");
    sendJson(response, refusal ? HTTP_STATUS[refusal.code] : 500, { error: { code, message, details } });
  };
}

function asRefusal(error: Error & { status?: number }): Refusal | undefined {
  if (error instanceof Refusal) return error;
  if (isStoreError(error)) {
    return new Refusal(
      "unavailable",
      "MongoDB is unavailable. Send the request again shortly, with the same Idempotency-Key if it had one.",
    );
  }
  // What is left with a status comes from Express: a body or a path that it could not read.
  if (error.status === 413)
    return new Refusal("too_large", `body: is over the limit of ${LIMITS.requestBytes} bytes: send less, or a link`);
  return error.status && error.status < 500
    ? invalid({ field: "request", message: quote(error.message, 200) })
    : undefined;
}
