import { Worker } from "node:worker_threads";
import type { Logger } from "../../../shared/log.ts";
import { messageOf, quote } from "../../../shared/text.ts";
import { type Ending, type FromThread, newClaim, type ToolRequest, type ToThread, takeClaim } from "./messages.ts";

const LOAD_MS = 60_000;
/** How long the thread may take to hear of a passed deadline before it counts as blocked for good. */
const BLOCKED_MS = 3_000;

interface Pending {
  claim: Int32Array;
  timer: NodeJS.Timeout;
  resolve(ending: Ending): void;
}

/** One life of the thread that runs the operator's code, where an endless loop or a `process.exit` costs no worker. */
export class ToolThread {
  /** The tools' declarations, as JSON. */
  readonly loaded: Promise<string>;
  isAlive = true;
  readonly #worker: Worker;
  readonly #log: Logger;
  readonly #pending = new Map<number, Pending>();
  #refuse: (error: Error) => void = () => {};
  #isLoaded = false;
  #calls = 0;
  #watchdog: NodeJS.Timeout | undefined;

  /** `expected` is what an earlier thread declared. */
  constructor(modules: string[], log: Logger, expected?: string) {
    this.#log = log;
    this.#worker = new Worker(new URL("./inside.js", import.meta.url), { workerData: modules })
      .on("error", (error) => this.stop(`the tools' thread crashed (${messageOf(error)})`))
      .on("exit", (code) => this.stop(`the tools' code called process.exit(${code})`));
    this.#watch(LOAD_MS, `--tools ${modules.join(", ")}: loading took more than ${LOAD_MS / 1000} seconds`);
    this.loaded = new Promise((resolve, reject) => {
      this.#refuse = reject;
      this.#worker.on("message", (message: FromThread) => {
        if (!("loaded" in message)) return this.#hear(message);
        if (expected && message.loaded !== expected)
          return this.stop("the tools' modules have changed since the worker started: restart it");
        this.#isLoaded = true;
        this.#unwatch();
        resolve(message.loaded);
      });
    });
  }

  /** Ends by the request's deadline, whatever the tool does. */
  call(request: ToolRequest): Promise<Ending> {
    const id = ++this.#calls;
    const claim = newClaim();
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.#expire(id), Math.max(request.deadline - Date.now(), 0));
      this.#pending.set(id, { claim, timer, resolve });
      // A load that fails stops the thread, which ends the call.
      this.loaded.then(
        () => this.#tell({ id, request, claim }),
        () => {},
      );
    });
  }

  /** Without a reason, it is the worker that stops. */
  stop(reason?: string): void {
    if (!this.isAlive) return;
    if (reason && this.#isLoaded) this.#log.error(`The tools will be loaded again, since ${reason}`);
    this.isAlive = false;
    this.#unwatch();
    this.#refuse(new Error(reason));
    void this.#worker.terminate();
    for (const id of this.#pending.keys()) this.#giveUp(id, reason ?? "its worker stopped");
  }

  #tell(message: ToThread): void {
    this.#worker.postMessage(message);
  }

  #hear(message: Exclude<FromThread, { loaded: string }>): void {
    if ("refused" in message) this.stop(message.refused);
    else if ("awake" in message) this.#unwatch();
    else if ("ending" in message) {
      const { id, idempotencyKey, ending } = message;
      // Whoever is asked about its unknown outcome will want to know.
      if (!this.#pending.has(id) && "observation" in ending && ending.observation.ok)
        this.#log.warn({ idempotency_key: idempotencyKey }, "a tool succeeded after its timeout_ms");
      this.#end(id, ending);
    } else this.#log.warn({ stack: quote(message.threw) }, "a tool's code threw outside any call");
  }

  #expire(id: number): void {
    this.#giveUp(id, "its timeout_ms passed");
    if (!this.#isLoaded) return;
    this.#tell({ abort: id });
    this.#watch(BLOCKED_MS, "a tool blocked the tools' thread");
  }

  #giveUp(id: number, reason: string): void {
    const call = this.#pending.get(id);
    if (call) this.#end(id, takeClaim(call.claim) ? { unstarted: reason } : { broke: reason });
  }

  #end(id: number, ending: Ending): void {
    const call = this.#pending.get(id);
    this.#pending.delete(id);
    clearTimeout(call?.timer);
    call?.resolve(ending);
  }

  #watch(withinMs: number, otherwise: string): void {
    this.#watchdog ??= setTimeout(() => this.stop(otherwise), withinMs);
  }

  #unwatch(): void {
    clearTimeout(this.#watchdog);
    this.#watchdog = undefined;
  }
}
