import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../../shared/errors.ts";
import type { Command } from "../../shared/run/commands.ts";
import { type Run, type Status, statusOf } from "../../shared/run/state.ts";
import type { StatusView } from "../../shared/run/views/schemas.ts";
import { viewStatus, type Whereabouts } from "../../shared/run/views/status.ts";
import { Journal, type Manner } from "../../shared/runtime/journal.ts";
import { deliveriesOf, viewDelivery } from "../../shared/runtime/outbox.ts";
import type { Runtime } from "../../shared/runtime/runtime.ts";
import { settle } from "../../shared/runtime/settle.ts";
import { quote } from "../../shared/text.ts";
import type { Asking } from "./handler.ts";

const PATIENCE_MS = 1_000;
/** A reply waits no longer than this for lists and the queue to follow a change. Slack allows three seconds in all. */
const FOLLOW_UP_MS = 1_000;

export function findRun(
  runtime: Runtime,
  id: string,
  org: string | undefined,
  manner?: Manner,
): Promise<Journal | undefined> {
  return Journal.open(runtime, id, org, { ...manner, patienceMs: PATIENCE_MS });
}

/** Another organisation's run looks exactly like one that does not exist. */
export async function openRun({ context, caller, stay }: Asking, id: string, manner?: Manner): Promise<Journal> {
  const journal = await findRun(context, id, caller.org, { stay, ...manner });
  if (!journal) throw new Refusal("not_found", `There is no run "${quote(id, 100)}". GET /runs lists them.`);
  return journal;
}

export async function change(runtime: Runtime, journal: Journal, command: Command): Promise<Run> {
  const { run } = journal;
  const happening = await journal.change(command);
  if (!happening) return run;
  runtime.log.info({ run_id: run.id, org: run.org }, `run ${happening.type}`);
  // The change stands whatever happens next: its mark leads the sweeper to finish this.
  await followUp(runtime, run.id, settle(runtime, journal));
  return run;
}

/** Waits a little for what follows from a change that is stored already. */
export async function followUp({ log }: Runtime, runId: string, work: Promise<void>): Promise<void> {
  const done = work.catch((err) => log.warn({ run_id: runId, err }, "a change was not followed up"));
  await Promise.race([done, sleep(FOLLOW_UP_MS, undefined, { ref: false })]);
}

export function briefly(runId: string, status: Status): { run_id: string; agent_run_id: string; status: Status } {
  return { run_id: runId, agent_run_id: runId, status };
}

export const inFull = (runtime: Runtime, run: Run): Promise<StatusView> => viewAsOfNow(runtime, run, viewStatus);

/** A view of the run, with what only the queue and the deliveries know. */
export async function viewAsOfNow<View>(
  runtime: Runtime,
  run: Run,
  view: (run: Run, now: number, where: Whereabouts) => View,
): Promise<View & Pick<StatusView, "deliveries">> {
  const [where, deliveries] = await Promise.all([
    statusOf(run) === "running" ? runtime.queue.whereIs(run.id) : ("queue" as const),
    deliveriesOf(runtime, run),
  ]);
  return { ...view(run, Date.now(), where), deliveries: deliveries.map(viewDelivery) };
}
