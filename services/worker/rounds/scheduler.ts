import { Refusal } from "../../../shared/errors.ts";
import { parseStored } from "../../../shared/json.ts";
import { acceptRun } from "../../../shared/runtime/accept.ts";
import { pinWorkflow } from "../../../shared/runtime/pinning.ts";
import type { Runtime, Service } from "../../../shared/runtime/runtime.ts";
import type { DefinitionDocument, FiredTick } from "../../../shared/store/documents.ts";
import type { Bookmark } from "../../../shared/store/page.ts";
import { isoTime, messageOf } from "../../../shared/text.ts";
import { SECOND_MS } from "../../../shared/time.ts";
import { latestTick, tickAfter } from "../../../shared/triggers/cron.ts";
import type { ScheduleTrigger } from "../../../shared/triggers/trigger.ts";
import { repeat } from "./repeat.ts";

const PAGE = 100;

/** One pass. With nothing due it is one read of an index, however many triggers there are. */
export async function fireSchedules(runtime: Runtime, now: number): Promise<void> {
  const { store, log } = runtime;
  let after: Bookmark | undefined;
  do {
    const page = await store.schedules.dueBy(now, after, PAGE);
    const firing = page.map((stored) =>
      fire(runtime, stored, now).catch((error) =>
        log.warn({ org: stored.org, trigger_id: stored._id }, `A schedule stays due: ${messageOf(error)}`),
      ),
    );
    await Promise.all(firing);
    const last = page[PAGE - 1];
    after = last && [last.schedule?.dueAt ?? 0, last._id];
  } while (after);
}

/**
 * The run is accepted before the schedule moves on, and its id derives from the tick. So a crash in between loses
 * nothing, and workers that fire the same tick make one run.
 */
async function fire(runtime: Runtime, stored: DefinitionDocument, now: number): Promise<void> {
  const trigger = parseStored<ScheduleTrigger>(stored.body);
  const tick = Math.max(stored.schedule?.dueAt ?? 0, latestTick(trigger, now) ?? 0);
  const last = await startRun(runtime, stored, trigger, tick);
  await runtime.store.schedules.advanceIfUnchanged(stored, { dueAt: tickAfter(trigger, now), last });
}

/** A refusal is for the user to mend, and spends the tick. An outage throws, and leaves it due. */
async function startRun(
  runtime: Runtime,
  { _id: id, org }: DefinitionDocument,
  { workflow_id, input, tags }: ScheduleTrigger,
  tick: number,
): Promise<FiredTick> {
  try {
    const pinned = await pinWorkflow(runtime, org, workflow_id, false);
    const run = await acceptRun(runtime, { org, pinned, input, tags, key: [id, isoTime(tick)] });
    return { tick, runId: run.id };
  } catch (error) {
    if (!(error instanceof Refusal) || error.code === "unavailable") throw error;
    runtime.log.warn({ org, trigger_id: id }, `A schedule could not start its run: ${error.message}`);
    return { tick, error: { code: error.code, message: error.message } };
  }
}

/** Every worker looks, just after each whole second. It takes no turn from Redis, and so goes on without it. */
export function startScheduler(runtime: Runtime): Service {
  let lookedAt = 0;
  function look(): Promise<void> {
    lookedAt = Date.now();
    return fireSchedules(runtime, lookedAt);
  }
  // None, after a pass that ran into the next second and so has not seen that second's ticks.
  const pauseMs = (): number => Math.max((Math.floor(lookedAt / SECOND_MS) + 1) * SECOND_MS - Date.now(), 0);
  return repeat(runtime, "scheduler", look, () => Math.min(pauseMs(), SECOND_MS));
}
