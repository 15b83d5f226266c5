export type Defer = (cleanUp: () => unknown) => void;

/** However the work ends, what it deferred is done, the last first. */
export async function cleaningUp<T>(work: (defer: Defer) => Promise<T>): Promise<T> {
  const cleanUps: (() => unknown)[] = [];
  try {
    return await work((cleanUp) => cleanUps.push(cleanUp));
  } finally {
    while (cleanUps.length > 0) await Promise.resolve().then(cleanUps.pop()).catch(console.error);
  }
}

/** Rejects when the process is told to stop. From this call on, that no longer ends it. */
export function interruption(): Promise<never> {
  const told = new Promise<never>((_, reject) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => reject(`Stopped by ${signal}.`));
  });
  told.catch(() => {});
  return told;
}
