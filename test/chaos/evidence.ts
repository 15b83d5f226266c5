// What Pawl has to say for itself once all is quiet: its documents as they are stored, and its API's replies.
import { setTimeout as sleep } from "node:timers/promises";
import type { Wire } from "../support/valid-history.ts";
import type { Api } from "./api.ts";
import type { Cluster } from "./cluster.ts";
import type { History } from "./history.ts";
import { ORG } from "./script.ts";

/** With no fault under way and nothing due later, this long without a change means that what is left is stuck. */
const STUCK_MS = 30_000;
const LONGEST_BACKOFF_MS = 80_000;
const GIVE_UP_MS = 600_000;

export interface StoredRun {
  id: string;
  /** Its job's name, or its own as a child or a fork. Absent once it is deleted. */
  who?: string;
  document: Wire;
  /** Each with its `seq`. */
  entries: Wire[];
  /** Less those that a fork was given. */
  ownEntries: Wire[];
  /** Absent if the API gives 404, or cannot read the trace. */
  status?: Wire;
}

export type Evidence = Awaited<ReturnType<typeof gatherEvidence>>;

/** Only reads, so it wakes no run that Pawl has forgotten. Gives what is still outstanding. */
export async function awaitQuiet({ database }: Cluster, votesOnTheirWay: () => number): Promise<string[]> {
  const outstanding = {
    runs: {
      $or: [{ status: { $in: ["running", "paused"] } }, { purgeAt: { $lt: Date.now() + 1e6 } }, { uncounted: true }],
    },
    traces: { unsettled: true },
    deliveries: { status: "pending" },
  };
  const began = Date.now();
  let [last, changedAt, quietLooks] = ["", began, 0];
  for (;;) {
    const found = Object.entries(outstanding).map(async ([name, filter]) =>
      (await database.collection(name).find(filter).toArray()).map((document): Wire => ({ ...document, name })),
    );
    const left = (await Promise.all(found)).flat();
    const names = left.map(({ name, _id }) => `${name} ${_id}`);
    const state = `${names} ${await database.collection("traces").estimatedDocumentCount()}`;
    const now = Date.now();
    // A delivery that is claimed again and again, and never recorded, is not backing off.
    const isBackingOff = left.some(({ dueAt, claim }) => !claim && dueAt > now && dueAt < now + LONGEST_BACKOFF_MS);
    quietLooks = state === last && left.length === 0 ? quietLooks + 1 : 0;
    if (state !== last || isBackingOff || votesOnTheirWay() > 0) [last, changedAt, quietLooks] = [state, now, 0];
    if (quietLooks === 3 || now - changedAt > STUCK_MS || now - began > GIVE_UP_MS) return names;
    await sleep(500);
  }
}

export async function gatherEvidence({ database, workers, ingresses }: Cluster, api: Api, history: History) {
  const all = (name: string, filter = {}): Promise<Wire[]> =>
    database.collection(name).find(filter).sort({ _id: 1 }).toArray();
  const traces = groupBy(await all("traces"), ({ _id }) => _id.split(":")[0]);
  const runs = (await all("runs", { $or: [{ org: ORG }, { deletedAt: { $exists: true } }] })).map(
    (document): StoredRun => {
      const entries = (traces.get(document._id) ?? []).map((entry) => ({ ...entry, seq: +entry._id.split(":")[1] }));
      const forked = entries.find(({ type }) => type === "forked");
      const who = document.input && (forked?.guidance ?? JSON.parse(document.input).job);
      return { id: document._id, who, document, entries, ownEntries: entries.slice(forked?.seq ?? 0) };
    },
  );

  const unread = runs.values();
  async function read() {
    for (const run of unread) {
      const { status, body } = await api.send([200, 404, 500], "GET", `/runs/${run.id}/status`);
      if (status === 200) run.status = body;
    }
  }
  await Promise.all(Array.from({ length: 16 }, read));

  const batches: Wire[] = [];
  for (const id of history.batches) batches.push(await api.ok("GET", `/batches/${id}`));
  const pawls = [...workers, ...ingresses].map(async ({ member }) => ({
    name: member.name,
    deaths: member.deaths,
    log: await member.logLines(),
  }));
  return {
    runs: new Map(runs.map((run) => [run.id, run])),
    live: runs.filter(({ who }) => who),
    batches,
    deliveries: await all("deliveries"),
    pawls: await Promise.all(pawls),
  };
}

export function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
