import type { ServerResponse } from "node:http";
import { Refusal } from "../../shared/errors.ts";
import { LIMITS } from "../../shared/limits.ts";
import { partOfHeap, Room } from "../../shared/room.ts";
import type { Journal } from "../../shared/runtime/journal.ts";
import type { Runtime } from "../../shared/runtime/runtime.ts";
import { isStoreError } from "../../shared/store/mongo.ts";
import type { Asking } from "./handler.ts";

/** Signals can be lost, so every watched run is also looked at this often. The looks share one query. */
const LOOK_EVERY_MS = 1_000;
/** Roughly the memory of a request that waits, without its body and its run. */
const REQUEST_BYTES = 4_096;

/** The place of a request that stays open, which it has until its response closes. */
export interface Place {
  response: ServerResponse;
  /** Counts so many bytes for its run. False if there is no room for them. */
  holds(size: number): boolean;
}

/** Lets requests wait on runs, with no connection or query of their own while nothing happens. */
export class Watchers {
  readonly #nudges = new Map<string, Set<() => void>>();
  readonly #ticker = setInterval(() => this.#nudgeAll(), LOOK_EVERY_MS);
  readonly #room = new Room(partOfHeap(1 / 4));
  readonly #placesOf = new Map<string, number>();
  #isClosed = false;

  constructor({ signals }: Runtime) {
    signals.listen("runs", (runId) => this.#nudge(runId));
  }

  /** It may refuse, so it comes before anything is done. From here on the body counts here, and keeps no other waiting. */
  takePlace({ caller: { org }, sent, stay, response }: Asking): Place {
    if ((this.#placesOf.get(org) ?? 0) >= LIMITS.heldRequests)
      throw tooManyOpen(`has ${LIMITS.heldRequests} event streams and waiting requests open, which is the limit`);
    const share = this.#room.share(org);
    const own = REQUEST_BYTES + sent.weight;
    // The run will hold the body a second time.
    if (!share.resize(own + sent.weight)) throw outOfRoom();
    stay.end();
    this.#countPlaces(org, 1);
    const leave = (): void => {
      share.leave();
      this.#countPlaces(org, -1);
    };
    if (!response.socket) closeWithConnection(response);
    if (response.destroyed) leave();
    else response.once("close", leave);
    return { response, holds: (size) => response.destroyed || share.resize(own + size) };
  }

  #countPlaces(org: string, change: number): void {
    const places = (this.#placesOf.get(org) ?? 0) + change;
    if (places > 0) this.#placesOf.set(org, places);
    else this.#placesOf.delete(org);
  }

  /**
   * Yields at once, and then after each look at the trace, until `until`, the client leaves, the run outgrows its place,
   * or the ingress stops.
   */
  async *follow(journal: Journal, { response, holds }: Place, until?: number): AsyncGenerator<void> {
    const runId = journal.run.id;
    // Something may have happened between the journal's opening and now.
    let isNudged = true;
    let wake = (): void => {};
    const nudge = (): void => {
      isNudged = true;
      wake();
    };
    const nudges = this.#nudges.get(runId) ?? new Set();
    this.#nudges.set(runId, nudges.add(nudge));
    response.once("close", nudge).on("drain", nudge);
    // A run that has ended grows no more, and all of it must be told.
    const hasRoom = (): boolean => holds(journal.size) || journal.run.outcome !== undefined;
    const timeUp = until === undefined ? undefined : setTimeout(nudge, Math.max(until - Date.now(), 0) + 1);

    try {
      yield;
      while (!this.#isClosed && !response.destroyed && hasRoom() && (until === undefined || Date.now() < until)) {
        if (!isNudged) await new Promise<void>((resolve) => (wake = resolve));
        isNudged = false;
        // What a slow client has no room for stays in MongoDB.
        if (!response.writableNeedDrain) await journal.catchUp().catch(ignoreOutage);
        yield;
      }
    } finally {
      clearTimeout(timeUp);
      nudges.delete(nudge);
      if (nudges.size === 0) this.#nudges.delete(runId);
    }
  }

  close(): void {
    this.#isClosed = true;
    clearInterval(this.#ticker);
    this.#nudgeAll();
  }

  #nudge(runId: string): void {
    for (const nudge of this.#nudges.get(runId) ?? []) nudge();
  }

  #nudgeAll(): void {
    for (const runId of this.#nudges.keys()) this.#nudge(runId);
  }
}

/** Node 20 never closes a response that was still pipelined behind another when their connection went. */
function closeWithConnection(response: ServerResponse): void {
  const { socket } = response.req;
  const close = (): void => void (response.destroyed || response.destroy().emit("close"));
  if (socket.destroyed) close();
  else socket.once("close", close);
  response.once("close", () => socket.off("close", close));
}

function tooManyOpen(reason: string): Refusal {
  const repair = "Close some, or send this request again in a second. A webhook tells of a run with nothing held open.";
  return new Refusal("rate_limited", `The organisation ${reason}. ${repair}`);
}

export const outOfRoom = (): Refusal =>
  tooManyOpen("has event streams and waiting requests open whose runs fill its share of this ingress's memory");

function ignoreOutage(error: unknown): void {
  if (!isStoreError(error)) throw error;
}
