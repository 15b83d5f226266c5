/** The wait that a `Retry-After` header asks for, in seconds or as a date. */
export function retryAfterMs(header: string | null | undefined, now: number): number | undefined {
  return [Number(header) * 1000, Date.parse(header ?? "") - now].find((wait) => wait > 0);
}
