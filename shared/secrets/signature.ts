import { createHmac, timingSafeEqual } from "node:crypto";

const MAX_SKEW_SECONDS = 300;

export function sign(key: string | Buffer, text: string | Buffer): string {
  return createHmac("sha256", key).update(text).digest("hex");
}

/** Whether a signed time, in seconds, is so near that the request is no old one played again. */
export function isFresh(timestamp: string, now: number): boolean {
  return Math.abs(now / 1000 - Number(timestamp)) <= MAX_SKEW_SECONDS;
}

/** Compares in a time that does not tell how much of a guess was right. */
export function sameSignature(given: string, expected: string): boolean {
  const [left, right] = [Buffer.from(given), Buffer.from(expected)];
  return left.length === right.length && timingSafeEqual(left, right);
}
