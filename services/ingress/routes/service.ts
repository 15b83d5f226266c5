import { openApiDocument } from "../../../shared/api/openapi.ts";
import { SCOPES } from "../../../shared/api/route.ts";
import type { serviceRoutes } from "../../../shared/api/service-routes.ts";
import type { JsonObject } from "../../../shared/json.ts";
import { VERSION } from "../../../shared/version.ts";
import type { Handlers } from "../handler.ts";

let document: JsonObject | undefined;

export const serviceHandlers: Handlers<typeof serviceRoutes> = {
  health: async () => ({ status: "ok" }),

  async ready({ context }) {
    const [, isRedisUp] = await Promise.all([context.store.ping(), context.queue.isReachable()]);
    return { status: isRedisUp ? "ok" : "degraded", mongodb: "up", redis: isRedisUp ? "up" : "down" };
  },

  async session({ context, request }) {
    const caller = await context.gatekeeper.recognise(request);
    if (!caller) return { caller: null };
    const scopes = SCOPES.filter((scope) => caller.scopes.includes(scope));
    return { caller: { org: caller.org, scopes, key_id: request.headers.authorization ? caller.actor.by : null } };
  },

  async openapi() {
    document ??= openApiDocument(VERSION);
    return document;
  },
};
