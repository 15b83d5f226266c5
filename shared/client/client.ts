// `pawl/client`. It also runs in browsers, so nothing that it imports may need Node, the route table included.
import { allRoutes } from "../api/routes.ts";
import { type Client, isForOthers } from "./calls.ts";
import { followEvents } from "./events.ts";
import { type ClientOptions, call, type Given } from "./http.ts";

export { type Json, type JsonObject, RawJson } from "../json.ts";
export type { ApprovalView, RunSummary, StatusView, TraceRow } from "../run/views/schemas.ts";
export type { Client } from "./calls.ts";
export type { RunEvent } from "./events.ts";
export { type ClientOptions, PawlError, stringifyJson } from "./http.ts";

/** A function for each route, named as its `operationId` in /openapi.json: `client.runs.status({ id })`. */
export function createClient(options: ClientOptions): Client {
  const client: Record<string, object> = {};
  for (const { group, name, route } of allRoutes()) {
    if (isForOthers(route)) continue;
    const request = route.response === "events" ? followEvents : call;
    client[group] = { ...client[group], [name]: (given: Given = {}) => request(options, route, given) };
  }
  return client as Client;
}

/** The rows of all a list's pages, fetched as they are needed. */
export async function* everyRow<Row>(
  pageAt: (cursor: string | undefined) => Promise<{ data: Row[]; next_cursor: string | null }>,
): AsyncGenerator<Row, void> {
  let cursor: string | undefined;
  do {
    const page = await pageAt(cursor);
    yield* page.data;
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
}
