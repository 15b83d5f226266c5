import express, { type Express, type Request, type RequestHandler } from "express";
import { z } from "zod";
import type { Route } from "../../shared/api/route.ts";
import { allRoutes, type ROUTES } from "../../shared/api/routes.ts";
import { Refusal } from "../../shared/errors.ts";
import type { Html } from "../../shared/review/html.ts";
import { Stay } from "../../shared/room.ts";
import { quote } from "../../shared/text.ts";
import { check } from "../../shared/workflow/fields.ts";
import { jsonOf, NO_BODY, textOf } from "./bodies.ts";
import { serveConsole } from "./console-files.ts";
import type { Handlers, IngressContext } from "./handler.ts";
import { answerError, sendJson, sendLines, sendPage } from "./replies.ts";
import { applyHandlers } from "./routes/apply.ts";
import { approvalHandlers } from "./routes/approvals.ts";
import { batchHandlers } from "./routes/batches.ts";
import { actionHandlers, providerHandlers, secretHandlers } from "./routes/definitions.ts";
import { deliveryHandlers } from "./routes/deliveries.ts";
import { executeHandlers } from "./routes/execute.ts";
import { linkHandlers } from "./routes/links.ts";
import { overviewHandlers } from "./routes/overview.ts";
import { runHandlers } from "./routes/runs.ts";
import { serviceHandlers } from "./routes/service.ts";
import { skillHandlers } from "./routes/skills.ts";
import { takeInteraction } from "./routes/slack.ts";
import { templateHandlers } from "./routes/templates.ts";
import { toolHandlers } from "./routes/tools.ts";
import { triggerHandlers } from "./routes/triggers.ts";
import { webhookHandlers } from "./routes/webhooks.ts";
import { workflowHandlers } from "./routes/workflows.ts";

const HANDLERS: { [Group in keyof typeof ROUTES]: Handlers<(typeof ROUTES)[Group]> } = {
  execute: executeHandlers,
  triggers: triggerHandlers,
  runs: runHandlers,
  batches: batchHandlers,
  approvals: approvalHandlers,
  reviewers: { ...linkHandlers, slack: takeInteraction },
  deliveries: deliveryHandlers,
  webhooks: webhookHandlers,
  workflows: workflowHandlers,
  actions: actionHandlers,
  skills: skillHandlers,
  tools: toolHandlers,
  providers: providerHandlers,
  secrets: secretHandlers,
  definitions: applyHandlers,
  templates: templateHandlers,
  overview: overviewHandlers,
  service: serviceHandlers,
};

type AnyHandler = (checked: object) => Promise<unknown>;

export function createApp(context: IngressContext): Express {
  const app = express().disable("x-powered-by");
  for (const { group, name, route } of allRoutes()) {
    const handler = (HANDLERS[group] as Record<string, unknown>)[name] as AnyHandler;
    app[route.method](route.path, serve(context, route, handler), answerError(context, route));
  }
  serveConsole(app);
  return app.use(refuseUnknownRoute, answerError(context));
}

function refuseUnknownRoute({ method, path }: Request): never {
  const other = allRoutes().find(({ route }) => new RegExp(`^${route.path.replace(/:\w+/g, "[^/]+")}$`).test(path));
  const advice = other ? `That path takes ${other.route.method.toUpperCase()}.` : "GET /openapi.json lists them.";
  throw new Refusal("not_found", `There is no route ${method} ${quote(path, 200)}. ${advice}`);
}

const NO_QUERY = z.strictObject({});
/** Whose body it is until a signature says more, so that one stranger's uploads leave room for others' webhooks. */
const senderOf = ({ socket }: Request): string => `from ${socket.remoteAddress}`;

function serve(context: IngressContext, route: Route, handler: AnyHandler): RequestHandler {
  const hasBody = route.body ?? route.form ?? route.signed;
  return async (request, response) => {
    // A body is not read before its key is.
    const caller = route.scope === "public" ? undefined : await context.gatekeeper.admit(request, route.scope);
    const query = (caller || route.query) && check(route.query ?? NO_QUERY, request.query, "query");
    const stay = new Stay(context.heavyWork);
    try {
      const sent = hasBody ? await context.bodies.read(request, caller?.org ?? senderOf(request), stay) : NO_BODY;
      const written = route.body && jsonOf(sent, request);
      const body = route.body ? check(route.body, written, "body") : route.form ? textOf(sent, request) : sent.bytes;

      response.statusCode = route.statuses?.[0] ?? 200;
      const { params } = request;
      const result = await handler({ context, caller, params, query, body, written, sent, stay, request, response });
      if (route.response === "page") sendPage(response, result as Html);
      else if (route.lines) await sendLines(response, result as AsyncIterable<unknown>);
      else if (route.response !== "events") sendJson(response, result);
    } finally {
      stay.end();
    }
  };
}
