import type { Request } from "express";
import { invalid } from "../../shared/errors.ts";
import { toJson } from "../../shared/json.ts";
import type { Delta } from "../../shared/queue/signals.ts";
import type { Run } from "../../shared/run/state.ts";
import { applyAndTell, openingEvents, type RunEvent } from "../../shared/run/views/events.ts";
import type { Asking } from "./handler.ts";
import { openRun } from "./journals.ts";
import { outOfRoom, type Place } from "./watchers.ts";

const HEARTBEAT_MS = 15_000;
/** A client that takes nothing for this long is cut off. It can resume. */
const STALL_MS = 60_000;
/** Roughly how many characters of live tokens wait for a slow client before more are dropped. */
const DELTA_BACKLOG = 64 * 1024;
const HEADERS = {
  "content-type": "text/event-stream; charset=utf-8",
  // A proxy that compresses, or nginx left to itself, would hold events back.
  "cache-control": "no-store, no-transform",
  "x-accel-buffering": "no",
};

/** One client's stream. Events are numbered as the fold tells them, so every ingress gives an event the same id. */
export class EventStream {
  readonly #asking: Asking;
  readonly #place: Place;
  /** Each with the number of the entry that it comes from. */
  readonly #untold: (RunEvent & { seq: number })[] = [];
  readonly #deltas: Delta[] = [];
  #backlog = 0;
  #seen: number;
  #told = { id: 0, seq: 0 };
  #lastWrite = Date.now();
  #listening: Promise<void> | undefined;
  /** Set once the headers are out. */
  #run: Run | undefined;

  constructor(asking: Asking) {
    this.#asking = asking;
    this.#seen = lastEventId(asking.request);
    this.#place = asking.context.watchers.takePlace(asking);
  }

  /** For a run that no worker has heard of yet, so that its first tokens are kept. The client has seen none of it. */
  listenFromStart(runId: string): Promise<void> {
    this.#seen = 0;
    return this.#listen(runId);
  }

  async tell(runId: string): Promise<undefined> {
    const { context, response } = this.#asking;
    const journal = await openRun(this.#asking, runId, {
      stay: { begin: async ({ weight }) => this.#refuseUnlessRoomFor(weight) },
      fold: (run, entry) => {
        for (const event of applyAndTell(run, entry)) this.#untold.push({ ...event, seq: run.head });
      },
    });
    const { run } = journal;
    this.#untold.unshift(...openingEvents(run).map((event) => ({ ...event, seq: 0 })));

    response.setHeader("x-run-id", run.id);
    // A browser reconnects for ever unless it gets this status.
    if (run.outcome && this.#untold.findLastIndex(isDone) < this.#seen) return void response.writeHead(204).end();
    if (!run.outcome) this.#refuseUnlessRoomFor(journal.size);
    if (!run.outcome) await this.#listen(run.id);
    response.setTimeout(STALL_MS).writeHead(200, HEADERS).flushHeaders();
    response.on("drain", () => this.#pump());
    this.#run = run;

    for await (const _ of context.watchers.follow(journal, this.#place)) {
      this.#pump();
      if (response.writableEnded) return;
      if (this.#hasRoom && Date.now() - this.#lastWrite >= HEARTBEAT_MS) this.#write(": waiting");
    }
    response.end();
  }

  /** A request that has started its run is never refused, or it would be sent again. */
  #refuseUnlessRoomFor(size: number): void {
    if (!this.#listening && !this.#place.holds(size)) throw outOfRoom();
  }

  #listen(runId: string): Promise<void> {
    const { context, response } = this.#asking;
    this.#listening ??= context.listeners.add(runId, response, (delta) => {
      if (this.#backlog >= DELTA_BACKLOG) return;
      this.#backlog += sizeOf(delta);
      this.#deltas.push(delta);
      this.#pump();
    });
    return this.#listening;
  }

  /** Writes what the socket has room for. Deltas come by a faster way than entries, so each waits for its place. */
  #pump(): void {
    const run = this.#run;
    while (run && this.#hasRoom) {
      const [event, delta] = [this.#untold[0], this.#deltas[0]];
      if (delta && delta.after < (event?.seq ?? run.head + 1)) this.#tellDelta(delta);
      else if (event) this.#tellEvent(run, event);
      else return;
    }
  }

  #tellDelta(delta: Delta): void {
    this.#deltas.shift();
    this.#backlog -= sizeOf(delta);
    // One that has missed its place, as from a worker that lost the run, would be taken for part of the next reply.
    if (delta.after >= this.#told.seq) this.#write(`event: agent_delta\ndata: ${toJson({ content: delta.content })}`);
  }

  #tellEvent(run: Run, { event, data, seq }: RunEvent & { seq: number }): void {
    this.#untold.shift();
    const id = this.#told.id + 1;
    this.#told = { id, seq };
    // A `done` that a retry has undone is passed over, or the client would stop there.
    if (event === "done" && (!run.outcome || this.#untold.some(isDone))) return;
    const whole = event === "workflow_node_start" || event === "done" ? { ...data, run_id: run.id } : data;
    if (id > this.#seen) this.#write(`id: ${id}\nevent: ${event}\ndata: ${toJson(whole)}`);
    if (event === "done") this.#asking.response.end();
  }

  get #hasRoom(): boolean {
    const { writableNeedDrain, writableEnded, destroyed } = this.#asking.response;
    return !writableNeedDrain && !writableEnded && !destroyed;
  }

  #write(block: string): void {
    this.#asking.response.write(`${block}\n\n`);
    this.#lastWrite = Date.now();
  }
}

const isDone = ({ event }: RunEvent): boolean => event === "done";
const sizeOf = ({ content }: Delta): number => 100 + content.length;

function lastEventId(request: Request): number {
  const text = request.get("last-event-id") || "0";
  if (!/^\d+$/.test(text))
    throw invalid({ field: "Last-Event-ID", message: "must be the id of one of the run's events" });
  return Number(text);
}
