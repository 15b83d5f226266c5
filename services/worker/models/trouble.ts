import { APIError } from "openai";
import { AddressRefused } from "../../../shared/net/dispatchers.ts";
import { type Exchange, TIMED_OUT } from "../../../shared/net/exchange.ts";
import { retryAfterMs } from "../../../shared/net/retry-after.ts";
import type { NoReply } from "../../../shared/protocols/protocol.ts";
import { TOO_LONG, type Trouble } from "../../../shared/run/backoff.ts";
import { messageOf } from "../../../shared/text.ts";
import { TransportError } from "./client.ts";

type Said = NoReply["error"];

/** These come with a 429, like a rate limit, but no wait mends them. */
const NO_QUOTA = /^(insufficient_quota|credit_balance_exhausted|\w+_(spend|usage)_limit_exceeded)$/;
const SLOW_DOWN = /^(rate_limit_(exceeded|error)|too_many_requests|slow_down)$/;

/** Few providers have a code for a request that does not fit the model's window, so their wordings count too. */
const OVERFLOW = [
  /context[ _](length|window|size|limit)|maximum (prompt|model|allowed input) length|range of input length/i,
  /(prompt|input)( \(\d+ tokens\))?( is)? too long|reduce the length of the messages/i,
  /too many (input )?tokens|model token limit|token limit exceeded/i,
  /(prompt|input) (token count|length|tokens).{0,60}exceed|`inputs`.{0,60}must (be|have) (<=|less than)/i,
];
/** With a 429, it is a request that no minute has room for. */
const OVERSIZED = /request[ _]too[ _]large/i;

/** The codes that say something about what was asked, and nothing about the provider's health or the user's account. */
export const BLAMES_THE_REQUEST = new Set(["provider_rejected", "provider_timeout", TOO_LONG]);

/** An error inside a 200, or in a stream. Its code may be the status that it stands for. */
export function troubleFromReply({ error }: NoReply): Trouble {
  const { code, type, message } = error;
  const status = [code, type].some((name) => SLOW_DOWN.test(name ?? "")) ? 429 : Number(code);
  return troubleWithLimit(error, status) ?? { class: "garbled", code: "provider_error", message };
}

/** Classes what the client threw by who must react. Anything else is a bug, and is thrown on. */
export function troubleFromError(error: unknown, now: number): Trouble {
  if (!(error instanceof APIError)) throw error;
  const { status, code, type, message, headers } = error;
  if (error.cause instanceof TransportError) return transportTrouble(error.cause.outcome);
  if (status === undefined) throw error;

  const trouble = troubleWithLimit({ code: code ?? "", type, message }, status) ?? troubleWithStatus(status, message);
  return trouble.class === "outage" ? { ...trouble, retryAfterMs: retryAfter(headers, now) } : trouble;
}

/** The account's quota, the model's window or the provider's rate, if it was one of those that was passed. */
function troubleWithLimit({ code, type, message }: Said, status: number): Trouble | undefined {
  const spent = [code, type].find((name) => NO_QUOTA.test(name ?? ""));
  if (spent || status === 402)
    return { class: "misconfigured", code: "insufficient_quota", message: spent ? `${message} (${spent})` : message };

  const words = `${code} ${type} ${message}`;
  const tooLong: Trouble = { class: "misconfigured", code: TOO_LONG, message };
  if (status === 413 || OVERSIZED.test(words)) return tooLong;
  // A 429 may speak of too many tokens too, and means those of a minute.
  if (status === 429) return { class: "outage", code: "rate_limited", message };
  return OVERFLOW.some((wording) => wording.test(words)) ? tooLong : undefined;
}

function troubleWithStatus(status: number, message: string): Trouble {
  if (status === 408 || status === 409 || status >= 500)
    return { class: "outage", code: "provider_unavailable", message };
  if (status === 401 || status === 403) return { class: "misconfigured", code: "provider_unauthorized", message };
  const code = status === 404 || status < 400 ? "provider_not_found" : "provider_rejected";
  return { class: "misconfigured", code, message };
}

function transportTrouble(outcome: Exchange): Trouble {
  const reason = outcome.kind === "answered" ? (outcome.incomplete ?? "") : messageOf(outcome.error);
  if (outcome.kind !== "unsent" && reason === TIMED_OUT) {
    return { class: "garbled", code: "provider_timeout", message: "the call timed out before its reply was whole" };
  }
  if (outcome.kind === "answered")
    return { class: "garbled", code: "provider_error", message: `the reply broke off: ${reason}` };
  if (outcome.error instanceof AddressRefused)
    return { class: "misconfigured", code: "address_refused", message: reason };
  return { class: "outage", code: "provider_unavailable", message: reason };
}

function retryAfter(headers: Headers | undefined, now: number): number | undefined {
  return Number(headers?.get("retry-after-ms")) || retryAfterMs(headers?.get("retry-after"), now);
}
