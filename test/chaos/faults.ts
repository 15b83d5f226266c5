// Everything that goes wrong. Each fault mends itself before it returns, and they overlap.
import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "./cluster.ts";
import { type Dice, diceFor } from "./dice.ts";
import type { History } from "./history.ts";
import type { Member } from "./member.ts";
import type { Outside } from "./outside.ts";
import type { Stage } from "./stage.ts";

interface Scene {
  cluster: Cluster;
  outside: Outside;
  dice: Dice;
  /** Does this to the target and notes when, unless another fault has it. */
  on(target: string, harm: () => Promise<unknown>): Promise<void>;
}

type Fault = (scene: Scene) => Promise<void>;

const aWhile = (dice: Dice) => sleep(dice.between(500, 3_000));

async function kill(member: Member, dice: Dice) {
  await member.end("SIGKILL");
  await sleep(dice.between(0, 1_000));
  await member.start();
}

/** Some are shorter than a job's lock and an election's time-out, and some longer. */
async function freeze(member: Member, dice: Dice) {
  member.signal("SIGSTOP");
  await sleep(dice.pick([1_000, 3_000, 7_000]));
  member.signal("SIGCONT");
}

const ofPawl =
  (role: "workers" | "ingresses", harm: typeof kill): Fault =>
  ({ cluster, dice, on }) => {
    const { member } = dice.pick(cluster[role]);
    return on(member.name, () => harm(member, dice));
  };

const ofMongo =
  (harm: (primaryFirst: Member[], dice: Dice) => Promise<void>): Fault =>
  ({ cluster, dice, on }) =>
    on("mongo", async () => harm(await cluster.mongos(), dice));

const ofRedis =
  (harm: (redis: Cluster["redis"], dice: Dice) => Promise<void>): Fault =>
  ({ cluster, dice, on }) =>
    on("redis", () => harm(cluster.redis, dice));

const ofLinks =
  (harm: "cut" | "slow" | "silence"): Fault =>
  ({ cluster, dice, on }) => {
    const { member, links } = dice.pick([...cluster.workers, ...cluster.workers, ...cluster.ingresses]);
    const { mongo, redis, outside } = links;
    const chosen = dice.pick([mongo, redis, [...mongo, ...redis, ...outside]]);
    return on(member.name, async () => {
      for (const link of chosen) link[harm]();
      await sleep(dice.pick([1_000, 3_000, 7_000]));
      for (const link of chosen) link.mend();
    });
  };

const outageOf =
  (service: "provider" | "tools" | "receiver"): Fault =>
  ({ outside, dice, on }) =>
    on("outside", async () => {
      outside.out.add(service);
      await aWhile(dice);
      outside.out.delete(service);
    });

const FAULTS: Record<string, Fault> = {
  "worker killed": ofPawl("workers", kill),
  "worker frozen": ofPawl("workers", freeze),
  "ingress killed": ofPawl("ingresses", kill),
  "ingress frozen": ofPawl("ingresses", freeze),
  async "rolling restart"({ cluster, dice, on }) {
    for (const { member } of dice.shuffle([...cluster.ingresses, ...cluster.workers]))
      await on(member.name, () => member.end("SIGTERM").then(() => member.start()));
  },

  "primary killed": ofMongo(([primary], dice) => kill(primary, dice)),
  "primary frozen": ofMongo(([primary], dice) => freeze(primary, dice)),
  "secondary killed": ofMongo(([, secondary], dice) => kill(secondary, dice)),
  "primary lost with writes that no secondary has": ofMongo(async ([primary, ...others]) => {
    for (const other of others) other.signal("SIGSTOP");
    await sleep(1_000);
    await primary.end("SIGKILL");
    for (const other of others) other.signal("SIGCONT");
    await primary.start();
  }),

  "Redis wiped": ofRedis(async (redis) => void (await redis.send("FLUSHALL"))),
  "Redis frozen": ofRedis(({ member }, dice) => freeze(member, dice)),
  "Redis killed": ofRedis((redis, dice) => redis.dropSnapshot().then(() => kill(redis.member, dice))),
  "Redis restarted from an old snapshot": ofRedis(async (redis, dice) => {
    await redis.send("SAVE");
    await aWhile(dice);
    await kill(redis.member, dice);
  }),

  "connections cut": ofLinks("cut"),
  "connections slow": ofLinks("slow"),
  "connections silent": ofLinks("silence"),

  "provider outage": outageOf("provider"),
  "tools fail after taking effect": outageOf("tools"),
  "webhook receiver outage": outageOf("receiver"),

  "worker's clock skewed"({ cluster, dice, on }) {
    const { member, skewClock } = dice.pick(cluster.workers);
    return on(member.name, async () => {
      await skewClock(dice.pick([-10_000, -900, 900, 10_000]));
      await sleep(4_000);
      await skewClock(0);
    });
  },
};

/** Deals a fault about every two seconds, from a shuffled deck so that each comes up. Gives how often each struck. */
export async function injectFaults({ seed, cluster, outside, history }: Stage, until: number) {
  const counts: Record<string, number> = {};
  const dealer = diceFor(seed, "deck");
  const deck: string[] = [];
  const busy = new Set<string>();

  async function inject(kind: string, dice: Dice) {
    let hasStruck = false;
    async function on(target: string, harm: () => Promise<unknown>) {
      // One ingress is left alone, or on a slow machine the load would dry up.
      const claim = target.startsWith("ingress") ? "ingress" : target;
      const from = Date.now();
      if (busy.has(claim) || from >= until) return;
      busy.add(claim);
      await harm();
      busy.delete(claim);
      hasStruck = true;
      history.disturbances.push({ kind, target, from, to: Date.now() });
      console.log(`  ${kind}: ${target}, ${((Date.now() - from) / 1_000).toFixed(1)} s`);
    }
    await FAULTS[kind]({ cluster, outside, dice, on });
    if (hasStruck) counts[kind] = (counts[kind] ?? 0) + 1;
  }

  const dealt: Promise<void>[] = [];
  while (Date.now() < until) {
    if (deck.length === 0) deck.push(...dealer.shuffle(Object.keys(FAULTS)));
    await sleep(dealer.between(1_000, 3_000));
    dealt.push(inject(deck.pop() as string, diceFor(seed, `fault ${dealt.length}`)));
  }
  await Promise.all(dealt);
  return counts;
}

/** A machine too busy to run the suite for a second may have frozen a worker too, which is then no fault of Pawl's. */
export function noteStalls(history: History): NodeJS.Timeout {
  let from = Date.now();
  return setInterval(() => {
    const to = Date.now();
    if (to - from > 1_000) history.disturbances.push({ kind: "overload", target: "machine", from, to });
    from = to;
  }, 100);
}
