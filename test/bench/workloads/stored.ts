import { setTimeout as sleep } from "node:timers/promises";
import type { RunDocument } from "../../../shared/store/documents.ts";
import { expectSame } from "../agent.ts";
import type { Rig } from "../rig.ts";
import { type Column, medianOf, now, type Workload } from "../workload.ts";

const FEW = 10_000;
const PAGE = 20;
const SAMPLES = 51;
const COPIES_AT_ONCE = 10_000;
const IDLE_SECONDS = 4;
/** The copies are from before the real runs, a second apart. */
const FIRST_COPY_AT = Date.UTC(2020, 0);

/** The lists that must give a full page. In the last three each filter matches many runs, and both together only the oldest. */
const LISTS = {
  "all runs": "/runs?",
  "the oldest, by time": `/runs?until=${new Date(FIRST_COPY_AT + 1_000 * PAGE).toISOString()}&`,
  "a rare status": "/runs?status=paused&",
  "a common workflow": "/runs?workflow_id=wf_sound&",
  "a rare workflow": "/runs?workflow_id=wf_rare&",
  "a rare tag": "/runs?tag=rare&",
  "a batch": "/runs?batch_id=batch_sound&",
  approvals: "/approvals?status=pending&",
  "a workflow and a status": "/runs?workflow_id=wf_sound&status=failed&",
  "a tag and a status": "/runs?tag=sound&status=failed&",
  "a batch and a status": "/runs?batch_id=batch_sound&status=failed&",
};

export const stored: Workload = {
  shape: `p50 in ms of a page of ${PAGE}, over ${FEW.toLocaleString("en")} finished runs and over ten times --stored; they are copies of a real run's document`,
  async measure(rig) {
    const [{ id }] = (await rig.agent.rehearse(1)) as [{ id: string }];
    const real = (await rig.database.collection<RunDocument>("runs").findOne({ _id: id })) as RunDocument;
    await rig.agent.rehearse(PAGE, { calls: 0, asks: true });

    await addCopies(rig, real, 0, FEW);
    const few = await timeLists(rig);
    await addCopies(rig, real, FEW, 10 * rig.stored);
    const many = await timeLists(rig);
    const ratios = Object.keys(LISTS).map((label) => [label, Number(many[label]) / Number(few[label])]);
    return { few, many, "many ÷ few": Object.fromEntries(ratios) };
  },
};

async function addCopies({ database }: Rig, real: RunDocument, from: number, to: number): Promise<void> {
  for (let first = from; first < to; first += COPIES_AT_ONCE) {
    const copies = Array.from({ length: Math.min(COPIES_AT_ONCE, to - first) }, (_, n) => copyOf(real, first + n));
    await database.collection<RunDocument>("runs").insertMany(copies);
  }
}

/** Half are of a workflow whose runs complete but for the first few, and half of one whose runs all fail. */
function copyOf(real: RunDocument, n: number): RunDocument {
  const kind = n < PAGE ? "rare" : n % 2 === 0 ? "sound" : "broken";
  return {
    ...real,
    _id: `run_${n.toString().padStart(24, "0")}`,
    createdAt: FIRST_COPY_AT + 1_000 * n,
    status: kind === "broken" || n < 3 * PAGE ? "failed" : "completed",
    workflow: { id: `wf_${kind}`, version: 1 },
    tags: [kind],
    batch: { id: `batch_${kind}`, row: n },
  };
}

async function timeLists({ api, storeCounts }: Rig): Promise<Column> {
  const column: Column = {};
  for (const [label, path] of Object.entries(LISTS)) {
    const timePage = async (): Promise<number> => {
      const began = now();
      const { data } = await api.json<{ data: unknown[] }>(`${path}limit=${PAGE}`);
      expectSame(`The number of rows of ${path}`, data.length, PAGE);
      return now() - began;
    };
    column[label] = await medianOf(timePage, SAMPLES, SAMPLES);
  }

  const before = await storeCounts();
  await sleep(1_000 * IDLE_SECONDS);
  const read = (await storeCounts()).mongoDocumentsRead - before.mongoDocumentsRead;
  return { ...column, "documents that the sweeper and the other rounds read a second": read / IDLE_SECONDS };
}
