// Callers who each start some work, perhaps meddle with it, and wait for its end before they start more.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { SENDERS } from "../support/senders.ts";
import { type Dice, diceFor } from "./dice.ts";
import type { Job } from "./history.ts";
import { MOVES } from "./script.ts";
import type { Stage } from "./stage.ts";

/** After this a caller moves on, so that runs that are held up do not dry up the load. */
const PATIENCE_MS = 15_000;
const CUSTOMERS = 8;

/** Asked before each errand. It may keep the caller waiting. */
export type MayStart = () => boolean | Promise<boolean>;

export async function applyLoad({ seed, api, outside, history, hook }: Stage, callers: number, mayStart: MayStart) {
  let errands = 0;

  function newJob(name: string, customer?: string): Job {
    const job = { name, customer, sentAt: Date.now(), runIds: [] };
    history.jobs.push(job);
    return job;
  }

  function acknowledge(job: Job, runId: string): Job {
    job.runIds.push(runId);
    job.acknowledgedAt ??= Date.now();
    return job;
  }

  const inputOf = (job: string, dice: Dice) => ({
    job,
    plan: Array.from({ length: dice.between(1, 3) }, () => dice.pick(MOVES)).join(),
  });

  async function execute(workflow: string, job: Job, input: object) {
    const { run_id } = await api.ok("POST", `/workflows/${workflow}/execute`, input, { "idempotency-key": job.name });
    return [acknowledge(job, run_id)];
  }

  const starts = {
    agent: (name: string, dice: Dice) => execute("agent", newJob(name), inputOf(name, dice)),

    keyed(name: string, dice: Dice) {
      const customer = `customer-${dice.between(1, CUSTOMERS)}`;
      return execute("keyed", newJob(name, customer), { job: name, plan: dice.pick(MOVES), customer });
    },

    foreach(name: string, dice: Dice) {
      const items = Array.from({ length: dice.between(2, 8) }, (_, n) => `${name}/${n}/pay`);
      return execute("foreach", newJob(name), { job: name, items });
    },

    /** Delivered twice at once, as senders sometimes do. */
    async webhook(name: string, dice: Dice) {
      const [job, body] = [newJob(name), JSON.stringify(inputOf(name, dice))];
      const deliver = () => api.ok("POST", hook.path, body, SENDERS.standard(hook.secret, body, { id: name }));
      for (const { run_id } of await Promise.all([deliver(), deliver()])) acknowledge(job, run_id);
      return [job];
    },

    async batch(name: string, dice: Dice) {
      const jobs = [0, 1, 2, 3].map((row) => newJob(`${name}_${row}`));
      const inputs = jobs.map((job) => inputOf(job.name, dice));
      const batch = await api.ok("POST", "/workflows/agent/batch", { inputs }, { "idempotency-key": name });
      history.batches.push(batch.batch_id);
      return jobs.map((job, row) => acknowledge(job, batch.run_ids[row]));
    },
  };
  const mix = [
    ...Array(10).fill(starts.agent),
    ...Array(3).fill(starts.webhook),
    ...Array(3).fill(starts.foreach),
    ...Array(3).fill(starts.keyed),
    starts.batch,
  ];

  async function endOf({ runIds: [runId], isDeleted }: Job) {
    if (isDeleted) return;
    if (!outside.ended.has(runId))
      await once(outside.news, `ended ${runId}`, { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {});
  }

  async function look({ runIds: [runId] }: Job) {
    const { status, body } = await api.send([200], "GET", `/runs/${runId}/status`);
    if (status === 200) history.sightings.push({ runId, status: body.status });
  }

  async function cancel(job: Job) {
    job.isCancelled = (await api.send([200, 409], "POST", `/runs/${job.runIds[0]}/cancel`, {})).status === 200;
    await look(job);
  }

  async function remove(job: Job) {
    const { status, isRepeat } = await api.send([200, 404], "DELETE", `/runs/${job.runIds[0]}`);
    job.isDeleted = status === 200 || isRepeat;
  }

  /** It is refused if the run has no such iteration. */
  async function fork({ name, runIds }: Job, dice: Dice) {
    const guidance = `fork-of-${name}`;
    const [body, key] = [{ iteration: dice.between(1, 3), guidance }, { "idempotency-key": guidance }];
    const reply = await api.send([202, 400, 409], "POST", `/runs/${runIds[0]}/fork`, body, key);
    if (reply.status === 202) await endOf(acknowledge(newJob(guidance), reply.body.run_id));
  }

  async function follow(job: Job, dice: Dice) {
    const meddle = dice.pick([cancel, cancel, remove, fork, ...Array(20).fill(undefined)]);
    if (meddle) await sleep(dice.between(0, 2_000)).then(() => meddle(job, dice));
    await endOf(job);
    if (!job.isDeleted && dice.chance(0.2)) await look(job);
  }

  async function call() {
    while (await mayStart()) {
      const name = `job${++errands}`;
      const dice = diceFor(seed, name);
      const jobs: Job[] = await dice.pick(mix)(name, dice);
      await Promise.all(jobs.map((job) => follow(job, diceFor(seed, `follow ${job.name}`))));
    }
  }

  await Promise.all(Array.from({ length: callers }, call));
}
