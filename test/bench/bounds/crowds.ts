// Many large things at once, which together are more than the heap holds.
import { LIMITS } from "../../../shared/limits.ts";
import type { StatusView } from "../../../shared/run/views/schemas.ts";
import { expectSame, inParallel } from "../agent.ts";
import type { Client } from "../client.ts";
import { expectRefused, type Order, patiently, times } from "./ground.ts";
import { BODIES, MARGIN } from "./sizes.ts";

const MANY = 150;
const EXECUTE = "/workflows/pause/execute";

const atOnce = <T>(count: number, work: () => Promise<T>): Promise<T[]> => Promise.all(times(count, work));

async function submit(api: Client, path: string, count: number, body: string): Promise<string[]> {
  const bytes = Buffer.from(body);
  return atOnce(count, async () => JSON.parse(await patiently(() => api.text(path, bytes))).run_id);
}

/** Follows all the runs at once, until each has told of that event. */
async function allTell(api: Client, runIds: string[], words: string): Promise<void> {
  async function follow(id: string): Promise<void> {
    let tail = "";
    for await (const chunk of await patiently(() => api.open(`/runs/${id}/events`))) {
      tail = tail.slice(-words.length) + chunk;
      if (tail.includes(words)) return;
      if (tail.includes("event: done")) throw new Error(`${id} ended without ${words}: ${tail.slice(-500)}`);
    }
    // The ingress closes the stream of a run that outgrows its room.
    return follow(id);
  }
  await Promise.all(runIds.map(follow));
}

async function orders(api: Client, order: Order): Promise<void> {
  const runIds = await submit(api, "/workflows/agent/execute", MANY, JSON.stringify({ order }));
  await allTell(api, runIds, '"status":"completed"');
}

/** `whileNoWorker` lets runs pile up, so that a worker then finds them all at once. */
type Crowd = (api: Client, whileNoWorker: <T>(work: () => Promise<T>) => Promise<T>) => Promise<unknown>;

function largeInputs(count: number, bodyOf: (bytes: number) => string): Crowd {
  return async (api, whileNoWorker) => {
    const body = bodyOf(LIMITS.requestBytes);
    const runIds = await whileNoWorker(() => submit(api, EXECUTE, count, body));
    await allTell(api, runIds, "event: approval_requested");
    const read = async (id: string): Promise<boolean> =>
      (await patiently(() => api.text(`/runs/${id}/status`))).includes(body);
    expectSame(
      "The inputs that came back",
      await Promise.all(runIds.map(read)),
      times(count, () => true),
    );
  };
}

export const CROWDS: Record<string, Crowd> = {
  [`${MANY} oversize bodies`](api) {
    const body = Buffer.alloc(2 * LIMITS.requestBytes, " ");
    return atOnce(MANY, () => expectRefused(api.text(EXECUTE, body), 413, LIMITS.requestBytes));
  },
  [`${MANY} inputs of text`]: largeInputs(MANY, BODIES.text),
  "6 inputs of empty objects": largeInputs(6, BODIES["empty objects"]),
  "6 inputs with a long number": largeInputs(6, BODIES["text and a long number"]),
  [`${MANY} endless replies of tools`]: (api) => orders(api, { calls: 1, fetch: "endless" }),
  [`${MANY} replies of models`]: (api) => orders(api, { say: LIMITS.modelReplyBytes - MARGIN }),

  async "10,000 event streams, and one more"(api) {
    const { run_id } = await api.json<StatusView>(`${EXECUTE}?wait=240`, {});
    const path = `/runs/${run_id}/events`;
    const streams = await inParallel(times(LIMITS.heldRequests, String), () => patiently(() => api.open(path)));
    await expectRefused(api.open(path), 429, LIMITS.heldRequests);
    await api.json(`/runs/${run_id}/cancel`, {});
    const told = await Promise.all(streams.map((stream) => stream.text()));
    expectSame("The streams that ended", told.filter((text) => text.includes("event: done")).length, streams.length);
  },
};
