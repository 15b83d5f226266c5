import { erase, forget, retire } from "../../../shared/runtime/erasure.ts";
import { type Runtime, type Service, together } from "../../../shared/runtime/runtime.ts";
import type { Bookmark } from "../../../shared/store/page.ts";
import { DAY_MS } from "../../../shared/time.ts";
import { repeatInTurn } from "./repeat.ts";

const TICK_MS = 1_000;
const RETENTION_EVERY_MS = 60_000;
/** So many runs are worked on at once, which leaves MongoDB to the steps. */
const PAGE = 32;

/** Called between pages. False once the worker is stopping. */
type GoesOn = () => Promise<boolean>;
const ALWAYS: GoesOn = async () => true;

/** Erases what was buried and not erased, and forgets what has had its grace. With none due it is one read of an index. */
export async function tendTombstones(runtime: Runtime, now: number, goesOn: GoesOn = ALWAYS): Promise<void> {
  for (let isMore = true; isMore; ) {
    const page = await runtime.store.tombstones.dueBy(now, PAGE);
    await Promise.all(page.map((tombstone) => (tombstone.isErased ? forget : erase)(runtime, tombstone)));
    isMore = page.length === PAGE && (await goesOn());
  }
}

/** Deletes the runs that ended before `time`, each with its children, and the batches that this leaves empty. */
export async function retireRuns(runtime: Runtime, time: number, goesOn: GoesOn = ALWAYS): Promise<void> {
  const { runs } = runtime.store;
  for (const org of await runs.organisations()) {
    let after: Bookmark | undefined;
    do {
      const page = await runs.endedBy(org, time, after, PAGE);
      const buried = await Promise.all(page.map((run) => retire(runtime, run)));
      await Promise.all(buried.map((tombstone) => tombstone && erase(runtime, tombstone)));
      if (page.length > 0 && !(await goesOn())) return;
      const last = page[PAGE - 1];
      after = last && [last.createdAt, last._id];
    } while (after);
  }
  await retireBatches(runtime, time, goesOn);
}

/** Deletes the batches from before `time` whose runs have all been deleted. */
export async function retireBatches({ store }: Runtime, time: number, goesOn: GoesOn = ALWAYS): Promise<void> {
  for (let isMore = true; isMore; ) {
    const page = await store.batches.emptiedBy(time, PAGE);
    for (const batch of page) {
      await store.deliveries.removeAll(batch._id);
      await store.batches.removeIfUnchanged(batch);
    }
    isMore = page.length === PAGE && (await goesOn());
  }
}

/** Every worker ticks, and one of them makes each pass. */
export function startJanitor(runtime: Runtime, draining: AbortSignal): Service {
  const { config, sentinel } = runtime;

  const round = (name: string, everyMs: number, work: (goesOn: GoesOn) => Promise<void>): Service => {
    const goesOn = (): Promise<boolean> => sentinel.keepTurn(everyMs, name).then(() => !draining.aborted);
    return repeatInTurn(runtime, name, () => work(goesOn), everyMs);
  };

  const rounds = [round("erasure", TICK_MS, (goesOn) => tendTombstones(runtime, Date.now(), goesOn))];
  if (config.PAWL_RETENTION_DAYS) {
    const keptMs = config.PAWL_RETENTION_DAYS * DAY_MS;
    const everyMs = Math.round(Math.min(Math.max(keptMs / 2, TICK_MS), RETENTION_EVERY_MS));
    rounds.push(round("retention", everyMs, (goesOn) => retireRuns(runtime, Date.now() - keptMs, goesOn)));
  }
  return together(rounds);
}
