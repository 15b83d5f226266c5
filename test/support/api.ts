import { EventSourceParserStream } from "eventsource-parser/stream";
import { expect } from "vitest";
import type { Wire } from "./valid-history.ts";
import { eventually } from "./waiting.ts";
import { parse } from "./world.ts";

export interface Event {
  id: string;
  event: string;
  data: Wire;
}

export const eventsIn = ({ body }: Response) =>
  (body ?? new Blob([]).stream()).pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());

/** A caller of Pawl's HTTP API. A body given as a string is sent as it is. */
export function apiClient(url: string, auth: Record<string, string>) {
  async function send(method: string, path: string, body?: unknown, headers = {}) {
    const response = await fetch(url + path, {
      method,
      headers: { "content-type": "application/json", ...auth, ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const text = await response.text();
    return { status: response.status, headers: response.headers, text, body: parse(text) };
  }

  /** The body of a request that must succeed. */
  async function ok(method: string, path: string, body?: unknown, headers = {}) {
    const reply = await send(method, path, body, headers);
    expect(reply.status, `${method} ${path}: ${reply.text}`).toBeLessThan(300);
    return reply.body;
  }

  const status = (runId: string) => ok("GET", `/runs/${runId}/status`);
  let workflowsMade = 0;

  return {
    url,
    send,
    ok,
    status,

    /** Publishes a workflow of one ReAct step, and gives its id. */
    async workflow(properties = {}): Promise<string> {
      const step = {
        type: "loop",
        properties: { mode: "react", objective: "Do the job.", model: "test-model", ...properties },
      };
      return (await ok("POST", "/workflows", { name: `workflow-${++workflowsMade}`, definition: { actions: [step] } }))
        .id;
    },

    submit: async (workflowId: string, input: unknown = {}): Promise<string> =>
      (await ok("POST", `/workflows/${workflowId}/execute`, input)).run_id,

    /** The run's status, once it is one of these. */
    until(runId: string, ...wanted: string[]) {
      return eventually(async () => {
        const run = await status(runId);
        expect(wanted, JSON.stringify({ ...run, reasoning_trace: undefined })).toContain(run.status);
        return run;
      });
    },

    async *events(runId: string, lastEventId?: string): AsyncGenerator<Event> {
      const headers = { ...auth, ...(lastEventId && { "last-event-id": lastEventId }) };
      const response = await fetch(`${url}/runs/${runId}/events`, { headers });
      expect(response.status).toBeLessThan(300);
      for await (const { id, event, data } of eventsIn(response)) {
        if (id && event) yield { id, event, data: JSON.parse(data) };
      }
    },
  };
}

export type Api = ReturnType<typeof apiClient>;
