import { getHeapStatistics } from "node:v8";

/** What one piece of work has of a room. */
export interface Share {
  /** False, with nothing changed, if there is no room for that much. */
  resize(size: number): boolean;
  /** Gives it all back. Doing so twice is harmless. */
  leave(): void;
}

interface Waiter {
  size: number;
  admit(share: Share): void;
}

/** So many bytes that a process with a smaller heap takes on less at once, and does not die. */
export const partOfHeap = (fraction: number): number => getHeapStatistics().heap_size_limit * fraction;

/**
 * Memory that organisations share. None may have more than it leaves free, so one alone gets half and there is always
 * some for the next. A single piece is exempt from that, and an empty room takes one of any size.
 */
export class Room {
  readonly #capacity: number;
  readonly #usedBy = new Map<string, number>();
  readonly #lines = new Map<string, Waiter[]>();
  #used = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  /** A share of nothing yet. */
  share(owner: string): Share {
    let held = 0;
    const resize = (size: number): boolean => {
      const change = size - held;
      if (change > 0 && !this.#fits(owner, held, size)) return false;
      held = size;
      this.#used += change;
      const own = (this.#usedBy.get(owner) ?? 0) + change;
      if (own > 0) this.#usedBy.set(owner, own);
      else this.#usedBy.delete(owner);
      if (change < 0) this.#admitWaiters();
      return true;
    };
    return { resize, leave: () => void resize(0) };
  }

  /** A share of that size, once there is room for it and for those of the same owner that came before. */
  waitFor(owner: string, size: number): Promise<Share> {
    return new Promise((admit) => {
      const line = this.#lines.get(owner) ?? [];
      line.push({ size, admit });
      this.#lines.set(owner, line);
      this.#admitWaiters();
    });
  }

  #fits(owner: string, held: number, size: number): boolean {
    const others = this.#used - held;
    const own = (this.#usedBy.get(owner) ?? 0) - held;
    const free = this.#capacity - others - size;
    return others === 0 || free >= (own === 0 ? 0 : own + size);
  }

  /** Owners take turns. Nobody passes one who has nothing yet, or small pieces could keep a large one out for ever. */
  #admitWaiters(): void {
    for (const [owner, line] of this.#lines) {
      for (let share = this.share(owner); line[0] && share.resize(line[0].size); share = this.share(owner)) {
        line.shift()?.admit(share);
        this.#lines.delete(owner);
      }
      // If any of it got in, the rest goes to the back.
      if (line.length > 0) this.#lines.set(owner, line);
      if (!this.#usedBy.has(owner)) return;
    }
  }
}

/** Anything lighter is neither counted nor kept waiting. */
export const HEAVY_BYTES = 128 * 1024;

/** Something that an organisation brings into memory, and roughly its bytes there. */
export interface Load {
  org: string;
  weight: number;
}

/** One request's or step's time in a room. It never waits while it has a share, so no two can wait for each other. */
export class Stay {
  readonly #room: Room;
  #share: Share | undefined;

  constructor(room: Room) {
    this.#room = room;
  }

  async begin({ org, weight }: Load): Promise<void> {
    if (weight >= HEAVY_BYTES) this.#share ??= await this.#room.waitFor(org, weight);
  }

  end(): void {
    this.#share?.leave();
    this.#share = undefined;
  }
}
