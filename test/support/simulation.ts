// The pure core driven as the services drive it, with an array for MongoDB and every turn of events given as data.
import { Refusal } from "../../shared/errors.ts";
import type { ModelReply } from "../../shared/protocols/protocol.ts";
import { readReply } from "../../shared/protocols/protocols.ts";
import { backOff, type Trouble } from "../../shared/run/backoff.ts";
import { startedBy } from "../../shared/run/calls.ts";
import { cancel, decide, retry } from "../../shared/run/commands.ts";
import type { Attempt, Entry, Happening } from "../../shared/run/entries.ts";
import { apply, startRun } from "../../shared/run/fold.ts";
import { judge } from "../../shared/run/judge.ts";
import { next } from "../../shared/run/next.ts";
import { type Agent, callOf, type Run, type RunStart } from "../../shared/run/state.ts";

/** A Chat Completions body, or why there is none. */
export type ModelSays = object | Trouble["class"];
export type CallEnds = "ok" | "error" | "lost" | Trouble["class"];

export type Occurrence =
  /** The worker does the next thing that it would. If it is `slow`, others may move before its append lands. */
  | { is: "work"; worker: number; model: ModelSays; call: number; ends: CallEnds; twice: boolean; slow: boolean }
  | { is: "crash"; worker: number }
  | { is: "wait"; ms: number }
  | { is: "decide"; back: number; approved: boolean; comment?: string }
  | { is: "cancel" }
  | { is: "retry" };

interface Worker {
  /** Its own fold, which knows only of the entries that it has read. */
  run: Run;
  draft?: Entry;
  inFlight: Attempt[];
}

const ACTOR = { by: "someone", channel: "api" } as const;
const SPEND = { input: 10, output: 2, usd: 0.25 };

export class Simulation {
  readonly trace: Entry[] = [];
  now = 1_000_000;
  lostRaces = 0;
  readonly #start: RunStart;
  readonly #onAppend: (entry: Entry) => void;
  readonly #workers: Worker[];
  readonly #ingress: Run;

  constructor(start: RunStart, onAppend: (entry: Entry) => void) {
    this.#start = start;
    this.#onAppend = onAppend;
    this.#workers = [this.#newWorker(), this.#newWorker()];
    this.#ingress = startRun(start);
  }

  /** The fold as each process has it once it has read to the end. */
  folds(): Run[] {
    return [this.#ingress, ...this.#workers.map(({ run }) => run)].map((run) => this.#catchUp(run));
  }

  play(occurrence: Occurrence): void {
    if (occurrence.is === "wait") this.now += occurrence.ms;
    else if (occurrence.is === "crash") this.#workers[occurrence.worker] = this.#newWorker();
    else if (occurrence.is === "work") this.#work(this.#workers[occurrence.worker], occurrence);
    else this.#command(occurrence);
  }

  #newWorker(): Worker {
    return { run: startRun(this.#start), inFlight: [] };
  }

  #work(worker: Worker, { model, call, ends, twice, slow }: Extract<Occurrence, { is: "work" }>): void {
    const { run, inFlight } = worker;
    if (inFlight.length > 0) {
      const [attempt] = inFlight.splice(call % inFlight.length, 1);
      const ending = this.#ending(run, attempt, ends);
      for (let copies = twice ? 2 : 1; copies > 0; copies--) this.#append({ ...ending, at: this.now });
      return;
    }
    if (!worker.draft) {
      const move = next(this.#catchUp(run), this.now);
      if (move.kind === "park" || move.kind === "finish") return;
      worker.draft = {
        ...(move.kind === "think" ? this.#think(run, move.agent, model) : move.happening),
        at: this.now,
      };
      if (slow) return;
    }
    const { draft } = worker;
    worker.draft = undefined;
    if (run.head < this.trace.length) return void this.lostRaces++;
    this.#append(draft);
    worker.inFlight = startedBy(this.#catchUp(run), draft).map(({ id, attempts }) => ({ call: id, attempt: attempts }));
  }

  #think(run: Run, agent: Agent, model: ModelSays): Happening {
    const step = agent.id;
    if (typeof model === "string") return { type: "setback", step, ...this.#backOff(model, agent) };
    const reply = readReply("chat", JSON.stringify(model)) as ModelReply;
    const source = { provider: "default", model: "any", api: "chat" } as const;
    const { text, native } = reply;
    return { type: "reply", step, ...source, text, native, spend: SPEND, ...judge(run, agent, reply, this.now) };
  }

  #ending(run: Run, of: Attempt, ends: CallEnds): Happening {
    if (ends === "ok" || ends === "error") return { type: "result", call: of.call, ok: ends === "ok", output: ends };
    if (ends === "lost") return { type: "lost", ...of, reason: "no reply came" };
    const call = callOf(run, of.call);
    return { type: "setback", step: call.owner.id, of, ...this.#backOff(ends, call) };
  }

  #backOff(kind: Trouble["class"], { backoff }: Pick<Agent, "backoff">) {
    return backOff({ class: kind, code: kind, message: kind }, backoff, this.now, 0);
  }

  #command(occurrence: Extract<Occurrence, { is: "decide" | "cancel" | "retry" }>): void {
    const run = this.#catchUp(this.#ingress);
    let happening: Happening | undefined;
    try {
      if (occurrence.is === "decide") {
        const approval = [...run.pending, ...[...run.approvals.values()].reverse()][occurrence.back];
        happening = approval && decide(run, approval, occurrence, ACTOR, this.now);
      } else happening = { cancel, retry }[occurrence.is](run, ACTOR);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
    }
    if (happening) this.#append({ ...happening, at: this.now });
  }

  #append(entry: Entry): void {
    const stored = JSON.parse(JSON.stringify(entry));
    this.trace.push(stored);
    this.#onAppend(stored);
  }

  #catchUp(run: Run): Run {
    for (const entry of this.trace.slice(run.head)) apply(run, entry);
    return run;
  }
}
