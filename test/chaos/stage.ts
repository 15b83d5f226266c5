// A cluster with its workflows defined, the outside world around it and reviewers at their desks.
import { setTimeout as sleep } from "node:timers/promises";
import type { Defer } from "../support/clean-up.ts";
import { apiOf } from "./api.ts";
import { check } from "./checks/checker.ts";
import { startCluster } from "./cluster.ts";
import { diceFor } from "./dice.ts";
import { awaitQuiet, gatherEvidence } from "./evidence.ts";
import { noteStalls } from "./faults.ts";
import { History } from "./history.ts";
import { startOutside } from "./outside.ts";
import { printVerdict, totalsOf } from "./report.ts";
import { startReviewers } from "./reviewers.ts";
import { define, ORG } from "./script.ts";

export type Stage = Awaited<ReturnType<typeof setStage>>;

export async function setStage(seed: number, dir: string, defer: Defer) {
  const history = new History();
  const outside = await startOutside(history, diceFor(seed, "outside"), defer);
  const cluster = await startCluster(dir, outside, defer);
  const urls = cluster.ingresses.map(({ url }) => url);
  const callersFor = async (...orgs: string[]) =>
    (await cluster.createKeys(...orgs)).map((key) => apiOf(urls, key, history));
  const [api] = await callersFor(ORG);
  const hook = await define(api, outside.url);
  const votesOnTheirWay = startReviewers(seed, api, outside, history);
  void (async () => {
    for (;;) await outside.readMail().then(() => sleep(200));
  })();
  const stalls = noteStalls(history);

  /** Once the load is over: prints what was done and which checks it broke, and tells whether it broke none. */
  async function judge(moreBreaches: () => Promise<Record<string, string[]>> = async () => ({})): Promise<boolean> {
    console.log("Waiting for the last runs");
    const outstanding = await awaitQuiet(cluster, votesOnTheirWay);
    clearInterval(stalls);

    const evidence = await gatherEvidence(cluster, api, history);
    const totals = totalsOf(history, evidence);
    const breaches = {
      ...check(history, evidence),
      "nothing is left outstanding": outstanding,
      "every request to the model is valid": outside.problems,
      "there was something to check": totals.completed > 0 ? [] : ["no run completed"],
      ...(await moreBreaches()),
    };
    console.table(totals);
    printVerdict(breaches, history, evidence);
    return Object.values(breaches).every((found) => found.length === 0);
  }

  return { seed, history, outside, cluster, api, hook, callersFor, judge };
}
