import { applyRoutes } from "./apply-routes.ts";
import { approvalRoutes, deliveryRoutes, reviewerRoutes } from "./approval-routes.ts";
import { batchRoutes } from "./batch-routes.ts";
import { actionRoutes, providerRoutes, secretRoutes } from "./definition-routes.ts";
import { executeRoutes } from "./execute-routes.ts";
import { overviewRoutes } from "./overview-routes.ts";
import type { Route } from "./route.ts";
import { runRoutes } from "./run-routes.ts";
import { serviceRoutes } from "./service-routes.ts";
import { skillRoutes } from "./skill-routes.ts";
import { templateRoutes } from "./template-routes.ts";
import { toolRoutes } from "./tool-routes.ts";
import { triggerRoutes } from "./trigger-routes.ts";
import { webhookRoutes } from "./webhook-routes.ts";
import { workflowRoutes } from "./workflow-routes.ts";

/** The whole API, in the order in which paths are tried. */
export const ROUTES = {
  execute: executeRoutes,
  triggers: triggerRoutes,
  runs: runRoutes,
  batches: batchRoutes,
  approvals: approvalRoutes,
  reviewers: reviewerRoutes,
  deliveries: deliveryRoutes,
  webhooks: webhookRoutes,
  workflows: workflowRoutes,
  actions: actionRoutes,
  skills: skillRoutes,
  tools: toolRoutes,
  providers: providerRoutes,
  secrets: secretRoutes,
  definitions: applyRoutes,
  templates: templateRoutes,
  overview: overviewRoutes,
  service: serviceRoutes,
} as const;

export function allRoutes(): { group: keyof typeof ROUTES; name: string; route: Route }[] {
  return Object.entries(ROUTES).flatMap(([group, routes]) =>
    Object.entries<Route>(routes).map(([name, route]) => ({ group: group as keyof typeof ROUTES, name, route })),
  );
}
