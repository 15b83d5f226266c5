import type { Request } from "express";
import type { runRoutes } from "../../../shared/api/run-routes.ts";
import { invalid } from "../../../shared/errors.ts";
import { toJson } from "../../../shared/json.ts";
import { applyAndTell, openingEvents, type RunEvent } from "../../../shared/run/views/events.ts";
import type { Checked } from "../handler.ts";
import { openRun } from "../journals.ts";

const HEARTBEAT_MS = 15_000;
const HEADERS = {
  "content-type": "text/event-stream; charset=utf-8",
  "cache-control": "no-store",
  "x-accel-buffering": "no",
};

/** Events are numbered as the fold tells them, so every ingress gives an event the same id. */
export async function streamEvents({
  context,
  caller,
  params,
  request,
  response,
}: Checked<typeof runRoutes.events>): Promise<undefined> {
  const seen = lastEventId(request);
  const untold: RunEvent[] = [];
  const journal = await openRun(context, caller, params.id, (run, entry) => untold.push(...applyAndTell(run, entry)));
  untold.unshift(...openingEvents(journal.run));

  // A browser reconnects for ever unless it gets this status.
  if (journal.run.outcome && untold.findLastIndex(isDone) < seen) return void response.writeHead(204).end();
  response.writeHead(200, HEADERS).flushHeaders();

  let id = 0;
  let lastWrite = Date.now();
  for await (const _ of context.watchers.follow(journal, response)) {
    // A `done` that a retry has undone is passed over, or the client would stop there.
    const end = journal.run.outcome && untold.findLast(isDone);
    let text = "";
    for (const event of untold.splice(0)) {
      if (++id > seen && (!isDone(event) || event === end))
        text += `id: ${id}\nevent: ${event.event}\ndata: ${toJson(event.data)}\n\n`;
      if (event === end) break;
    }
    if (text || Date.now() - lastWrite >= HEARTBEAT_MS) {
      response.write(text || ": waiting\n\n");
      lastWrite = Date.now();
    }
    if (end) break;
  }
  response.end();
}

const isDone = ({ event }: RunEvent): boolean => event === "done";

function lastEventId(request: Request): number {
  const text = request.get("last-event-id") || "0";
  if (!/^\d+$/.test(text))
    throw invalid({ field: "Last-Event-ID", message: "must be the id of one of the run's events" });
  return Number(text);
}
