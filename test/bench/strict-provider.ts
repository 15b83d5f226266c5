import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../support/loopback.ts";
import { answers, callsTool } from "../support/replies.ts";
import type { Client } from "./client.ts";
import { toolOf } from "./script.ts";
import { now } from "./workload.ts";

export interface Arrival {
  at: number;
  tokens: number;
  isRefused: boolean;
}

/** The settings under which Pawl may reach such a provider. */
export const REACH = { PAWL_ALLOW_HOSTS: "127.0.0.1" };

const MODEL_MS = 300;
const ROWS_AT_ONCE = 5_000;

/** A model that calls the tool once and then answers, unless `admits` makes it a 429. It counts tokens in its own way. */
export async function startStrictProvider(admits: (tokens: number, at: number) => boolean) {
  const arrivals: Arrival[] = [];
  const server = createServer({ keepAliveTimeout: 120_000 }, async (request, response) => {
    const body = await text(request).catch(() => "");
    const usage = {
      prompt_tokens: Math.ceil(body.length / 3.3),
      completion_tokens: 20 + ((arrivals.length * 37) % 60),
    };
    const [tokens, at] = [usage.prompt_tokens + usage.completion_tokens, now()];
    const isRefused = !admits(tokens, at);
    arrivals.push({ at, tokens, isRefused });
    if (isRefused) return response.writeHead(429, { "retry-after": "1" }).end('{"error": {"message": "Slow down"}}');

    await sleep(MODEL_MS);
    const reply = body.includes('"role":"tool"') ? answers("Found.") : callsTool(toolOf({}), { parcel: "any.0" });
    return response.end(JSON.stringify({ ...reply, usage }));
  });
  // It must outlast the workers, which still call it when the measuring is over.
  const { url } = await listen(server.unref());
  return { url: `${url}/v1`, arrivals };
}

/** Defines a provider, and a workflow of the same name that uses it. */
export async function defineOn(api: Client, name: string, provider: object): Promise<void> {
  await api.json("/providers", { name, ...provider });
  const tools = [{ type: "action", name: toolOf({}) }];
  const properties = { mode: "react", objective: "Find the parcel.", model: `${name}::strict`, tools };
  await api.json("/workflows", { name, definition: { actions: [{ type: "loop", properties }] } });
}

export async function startBatch(api: Client, workflow: string, rows: number, fields = {}): Promise<string> {
  const inputs = (from: number) => Array(Math.min(rows - from, ROWS_AT_ONCE)).fill({});
  const { batch_id } = await api.json<{ batch_id: string }>(`/workflows/${workflow}/batch`, {
    inputs: inputs(0),
    ...fields,
  });
  for (let from = ROWS_AT_ONCE; from < rows; from += ROWS_AT_ONCE)
    await api.json(`/batches/${batch_id}/inputs`, { inputs: inputs(from) });
  return batch_id;
}
