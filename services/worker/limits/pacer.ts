import { isSpent, roomIn, writeOff } from "../../../shared/batch/ledger.ts";
import type { Gate } from "../../../shared/queue/permits.ts";
import {
  type Called,
  isBudgetLine,
  type Lane,
  ownerOfLane,
  PACE_MS,
  PAGE,
  type SideLine,
} from "../../../shared/queue/side-lines.ts";
import { reportToBatch } from "../../../shared/runtime/batches/budget.ts";
import { Journal } from "../../../shared/runtime/journal.ts";
import { type Runtime, type Service, together } from "../../../shared/runtime/runtime.ts";
import { repeat } from "../rounds/repeat.ts";
import { providerGate, sharedGate } from "./gates.ts";
import type { Throttle } from "./throttle.ts";

/** With no line open, a worker looks this often for one that another has opened. */
const IDLE_MS = 1_000;

/** Wakes the runs at the head of each line as room appears. Every worker runs one, and they share the lines out. */
export class Pacer {
  readonly #runtime: Runtime;
  #isBusy = false;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  start(throttle: Throttle): Service {
    // It fails while Redis is away, which the connection has logged.
    const look = (): Promise<void> =>
      throttle.refresh().then(
        () => this.stir(),
        () => {},
      );
    const pace = (): Promise<void> => this.#pace();
    return together([
      repeat(this.#runtime, "pacer", look, () => IDLE_MS),
      repeat(this.#runtime, "pacer", pace, () => PACE_MS),
    ]);
  }

  /** A run may have joined a line. */
  stir(): void {
    this.#isBusy = true;
  }

  async #pace(): Promise<void> {
    if (!this.#isBusy) return;
    this.#isBusy = false;
    const { due, isAnyOpen } = await this.#runtime.sideLines.claim();
    await Promise.all(due.map((line) => this.#paceLine(line)));
    if (isAnyOpen) this.stir();
  }

  #paceLine(line: SideLine): Promise<void> {
    return isBudgetLine(line) ? this.#paceBudget(line, line.split(" ")[1] ?? "") : this.#paceProvider(line);
  }

  async #paceBudget(line: SideLine, batchId: string): Promise<void> {
    const { store, sideLines, queue } = this.#runtime;
    const account = await store.ledgers.get(batchId);
    if (!account || account.isCancelled) return this.#release(line, PAGE);
    const { ledger } = account;
    if (ledger.asker) {
      await sideLines.putOff(line, IDLE_MS);
      // If its step was lost while it stood in this line, neither the line nor the sweeper would bring it back.
      if (!ledger.asker.approvalId) await queue.wake(ledger.asker.runId);
      return this.#checkOn(ledger.asker.runId, batchId);
    }
    writeOff(ledger, ({ until }) => until <= Date.now());
    // Once it is spent, one run is needed to ask for more.
    await this.#release(line, isSpent(ledger) ? 1 : roomIn(ledger));
  }

  /** A run that ends before it has asked, or is deleted, tells its batch nothing. */
  async #checkOn(askerId: string, batchId: string): Promise<void> {
    const asker = await Journal.open(this.#runtime, askerId, undefined);
    if (asker) return reportToBatch(this.#runtime, asker.run, batchId);
    await this.#runtime.store.ledgers.change(batchId, ({ ledger }) => {
      if (ledger.asker?.runId === askerId) ledger.asker = undefined;
    });
  }

  async #paceProvider(line: SideLine): Promise<void> {
    const { permits, queue } = this.#runtime;
    const gate = await this.#gateOf(line);
    const called = await permits.call(gate);
    if (called === "open") return this.#release(line, PAGE);
    await Promise.all(called.map(([id]) => queue.wake(id)));

    const absent = await this.#weed(line, called);
    if (absent.length > 0) await permits.forgo(gate, absent);
  }

  async #gateOf(line: SideLine): Promise<Gate> {
    const { config, catalog } = this.#runtime;
    if (line === "shared") return sharedGate(config);
    const [, org = "", name = ""] = line.split(" ");
    return providerGate(org, (await catalog.connections(org)).providers.get(name) ?? { name });
  }

  /** No pace keeps these few, so they take their turns in the queue and do not go ahead of it. */
  async #release(line: SideLine, most: number): Promise<void> {
    const called = most > 0 ? await this.#runtime.sideLines.call(line, most) : [];
    await Promise.all(called.map(([id, lane]) => this.#enqueue(id, lane)));
    if (most < PAGE) await this.#weed(line, called);
  }

  #enqueue(id: string, lane: Lane): Promise<boolean> {
    return this.#runtime.queue.enqueue({ id, ...ownerOfLane(lane), isStarted: true });
  }

  /** Gives those of `called` that will make no call. Such runs are seldom alone, so a page behind them is cleared as well. */
  async #weed(line: SideLine, called: Called[]): Promise<string[]> {
    const { sideLines } = this.#runtime;
    const calledIds = called.map(([id]) => id);
    const absent = new Set(Object.values(await this.#sift(line, calledIds)).flat());
    for (const lane of new Set(called.flatMap(([id, lane]) => (absent.has(id) ? lane : [])))) {
      const { ended, unfunded } = await this.#sift(line, await sideLines.front(line, lane));
      await sideLines.drop(line, lane, [...ended, ...unfunded]);
      await Promise.all(unfunded.map((id) => this.#enqueue(id, lane)));
    }
    return [...absent];
  }

  /** `unfunded`: their batch's budget is spent, so they belong in its line and not in a provider's. */
  async #sift(line: SideLine, ids: string[]): Promise<{ ended: string[]; unfunded: string[] }> {
    const { runs, ledgers } = this.#runtime.store;
    const alive = ids.length > 0 ? await runs.unfinishedAmong(ids) : [];
    const payerOf = new Map(alive.map(({ _id, payer }) => [_id, payer?.batchId]));
    const spent = new Set<string | undefined>();
    for (const batchId of new Set(isBudgetLine(line) ? [] : payerOf.values())) {
      const account = batchId && (await ledgers.get(batchId));
      if (account && isSpent(account.ledger)) spent.add(batchId);
    }
    return { ended: ids.filter((id) => !payerOf.has(id)), unfunded: ids.filter((id) => spent.has(payerOf.get(id))) };
  }
}
