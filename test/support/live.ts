import { eventsIn } from "./api.ts";
import { ORG } from "./app.ts";
import type { Wire } from "./valid-history.ts";

export interface Told {
  id?: string;
  event?: string;
  data: Wire;
}

/** Opens an event stream, live tokens included: a POST if there is a body. Nothing is read until `until` is called. */
export async function openStream({ url }: { url: string }, path: string, body?: object, headers = {}) {
  const response = await fetch(url + path, {
    method: body ? "POST" : "GET",
    headers: { "x-org-id": ORG, ...headers },
    body: JSON.stringify(body),
  });
  if (response.status !== 200) throw new Error(`${response.status}: ${await response.text()}`);
  const reader = eventsIn(response).getReader();
  const events: Told[] = [];

  return {
    runId: response.headers.get("x-run-id") ?? "",
    leave: () => reader.cancel(),
    /** Every event so far, once `last` has come or the stream has closed. */
    async until(last?: string) {
      for (let next = await reader.read(); !next.done; next = await reader.read()) {
        events.push({ ...next.value, data: JSON.parse(next.value.data) });
        if (next.value.event === last) break;
      }
      return events;
    },
  };
}

export const chat = (app: { url: string }, workflow: string, headers = {}) =>
  openStream(app, `/v1/agents/${workflow}/run`, { message: "Hello" }, headers);

/** The events' names, with each stretch of live tokens as its text. */
export function story(events: Told[]) {
  const lines: string[] = [];
  for (const [index, { event = "", data }] of events.entries()) {
    if (event !== "agent_delta") lines.push(event);
    else lines.push((events[index - 1]?.event === event ? lines.pop() : "> ") + data.content);
  }
  return lines;
}
