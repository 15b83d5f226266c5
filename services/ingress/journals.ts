import { Refusal } from "../../shared/errors.ts";
import type { Happening } from "../../shared/run/entries.ts";
import { type Run, type Status, statusOf } from "../../shared/run/state.ts";
import type { StatusView } from "../../shared/run/views/schemas.ts";
import { viewStatus } from "../../shared/run/views/status.ts";
import { Journal, type Manner } from "../../shared/runtime/journal.ts";
import type { Runtime } from "../../shared/runtime/runtime.ts";
import { quote } from "../../shared/text.ts";
import type { Caller } from "./auth.ts";
import { ignoreOutage } from "./watchers.ts";

const PATIENCE_MS = 1_000;

/** Another organisation's run looks exactly like one that does not exist. */
export async function openRun(runtime: Runtime, { org }: Caller, id: string, fold?: Manner["fold"]): Promise<Journal> {
  const journal = await Journal.open(runtime, id, org, { fold, patienceMs: PATIENCE_MS });
  if (!journal) throw new Refusal("not_found", `There is no run "${quote(id, 100)}". GET /runs lists them.`);
  return journal;
}

/** Appends what `command` makes of the run. Whenever someone else gets in first, it is asked again. */
export async function changeRun(
  runtime: Runtime,
  caller: Caller,
  id: string,
  command: (run: Run, now: number) => Happening | undefined,
): Promise<Run> {
  const journal = await openRun(runtime, caller, id);
  for (;;) {
    const now = Date.now();
    const happening = command(journal.run, now);
    if (!happening) return journal.run;
    if ((await journal.append(happening, now, true)) === "superseded") continue;

    runtime.log.info({ run_id: id, org: caller.org, by: caller.actor.by }, `run ${happening.type}`);
    // The change stands whatever happens next: its mark leads the sweeper to finish this.
    await journal.settle(Date.now()).catch(ignoreOutage);
    return journal.run;
  }
}

export function briefly(runId: string, status: Status): { run_id: string; agent_run_id: string; status: Status } {
  return { run_id: runId, agent_run_id: runId, status };
}

export async function inFull({ queue }: Runtime, run: Run): Promise<StatusView> {
  return viewStatus(run, Date.now(), statusOf(run) === "running" && (await queue.isStepping(run.id)));
}
