import { SENDERS } from "../../support/senders.ts";
import { expectSame, inParallel } from "../agent.ts";
import type { Client } from "../client.ts";
import { toolOf } from "../script.ts";
import { percentile, timed, type Workload } from "../workload.ts";

const WORKFLOW = toolOf({});

/** One way to start a run. */
interface Door {
  label: string;
  path: string;
  headersFor(body: string, id: string): Record<string, string>;
  /** Of each round. */
  rates: number[];
}

const ROUNDS = 5;
const REQUESTS = 2_000;
const PADDING = "x".repeat(2_000);
let eventsMade = 0;

export const hooks: Workload = {
  shape: `an ingress and no worker; the median of ${ROUNDS} rounds of ${REQUESTS} events of 2 kB, from 64 senders`,
  ownWorkers: true,
  async measure({ api, warmup }) {
    const execute: Door = {
      label: "execute",
      path: `/workflows/${WORKFLOW}/execute`,
      headersFor: () => ({}),
      rates: [],
    };
    const doors = [execute, ...(await triggersOn(api))];
    for (const door of doors) await acceptedPerSecond(api, door, warmup);
    // They take turns, so that the growing collection weighs on all alike.
    for (let round = 0; round < ROUNDS; round++) {
      for (const door of doors) door.rates.push(await acceptedPerSecond(api, door, REQUESTS));
    }

    const column = (unit: number) =>
      Object.fromEntries(doors.map(({ label, rates }) => [label, percentile(rates, 50) / unit]));
    return { "accepted/s": column(1), "% of execute": column(percentile(execute.rates, 50) / 100) };
  },
};

function triggersOn(api: Client): Promise<Door[]> {
  const doors = Object.entries(SENDERS).map(async ([scheme, sender]): Promise<Door> => {
    const trigger = { workflow_id: WORKFLOW, type: "webhook", scheme };
    const { url, secret } = await api.json<{ url: string; secret: string }>("/triggers", trigger);
    const headersFor: Door["headersFor"] = (body, id) => sender(secret, body, { id });
    return { label: `webhook, ${scheme}`, path: new URL(url).pathname, headersFor, rates: [] };
  });
  return Promise.all(doors);
}

/** Signing is the sender's work, and is done before the clock starts. */
async function acceptedPerSecond(api: Client, { label, path, headersFor }: Door, count: number): Promise<number> {
  const requests = Array.from({ length: count }, () => {
    const id = `evt_${++eventsMade}`;
    const body = JSON.stringify({ id, script: PADDING });
    return { body, headers: headersFor(body, id) };
  });
  const { ms, value: replies } = await timed(() =>
    inParallel(requests, ({ body, headers }) => api.text(path, body, headers)),
  );

  const runIds = replies.map((text) => JSON.parse(text).run_id).filter(Boolean);
  expectSame(`The number of runs from ${label}`, new Set(runIds).size, count);
  return count / (ms / 1000);
}
