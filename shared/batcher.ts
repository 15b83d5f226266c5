interface Waiter<Item, Result> {
  item: Item;
  resolve: (result: Result) => void;
  reject: (error: unknown) => void;
}

const MAX_BATCH = 1_000;

/**
 * Group commit: serves many callers with one round trip. A batch leaves at the end of the event loop's turn, or when
 * the one before it returns, so nobody waits for a timer. `flush` gives one result per item, in order.
 */
export function batcher<Item, Result>(flush: (items: Item[]) => Promise<Result[]>): (item: Item) => Promise<Result> {
  const waiting: Waiter<Item, Result>[] = [];
  let busy = false;

  async function drain(): Promise<void> {
    const batch = waiting.splice(0, MAX_BATCH);
    try {
      const results = await flush(batch.map((waiter) => waiter.item));
      for (const [index, waiter] of batch.entries()) waiter.resolve(results[index] as Result);
    } catch (error) {
      // Those next in line would only wait out the same outage, and then write long after their callers gave up.
      for (const waiter of [...batch, ...waiting.splice(0)]) waiter.reject(error);
    }
    busy = waiting.length > 0;
    if (busy) setImmediate(drain);
  }

  return (item) =>
    new Promise((resolve, reject) => {
      waiting.push({ item, resolve, reject });
      if (!busy) setImmediate(drain);
      busy = true;
    });
}
