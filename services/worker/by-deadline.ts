/** What the work gives, or nothing once the deadline has passed. The work itself is not stopped. */
export function byDeadline<T>(deadline: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, Math.max(0, deadline - Date.now()), undefined);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
