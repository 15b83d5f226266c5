import { Misconfigured } from "../errors.ts";

/** Trims a key, and throws what fails a run if it could not go into a header. `whose` starts that message. */
export function sendableKey(key: string, whose: string): string {
  const trimmed = key.trim();
  if (/^[ -~]*$/.test(trimmed)) return trimmed;
  throw new Misconfigured("invalid_key", `${whose} holds a character that no key has: store it again.`);
}
