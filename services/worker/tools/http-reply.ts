// What an HTTP reply, or the lack of one, means for a call.
import { MIMEType } from "node:util";
import { AddressRefused } from "../../../shared/net/dispatchers.ts";
import type { Answered, Exchange } from "../../../shared/net/exchange.ts";
import { retryAfterMs } from "../../../shared/net/retry-after.ts";
import type { Redact } from "../../../shared/secrets/redact.ts";
import { messageOf, quote } from "../../../shared/text.ts";
import { failure, inDoubt, type ToolOutcome } from "./tool.ts";

/** What must be known of a request to make sense of its reply. */
interface Reading {
  isSafe: boolean;
  onlyReads: boolean;
  passthrough: boolean;
}

export function interpret({ isSafe, onlyReads, passthrough }: Reading, outcome: Exchange, redact: Redact): ToolOutcome {
  const wait = outcome.kind === "answered" ? outcome.headers["retry-after"] : undefined;
  const passing = { retryAfterMs: retryAfterMs(wait, Date.now()) };

  if (outcome.kind !== "answered") {
    const reason = redact(messageOf(outcome.error));
    if (outcome.kind === "unanswered") return inDoubt(isSafe, `no reply came (${reason})`, passing);
    const mayPass = outcome.error instanceof AddressRefused ? undefined : passing;
    return { ...failure(`The request was not sent: ${reason}`), mayPass };
  }

  const { status, incomplete } = outcome;
  // These answer a request that was carried out, by pointing to its result.
  const ok = status < 300 || (!onlyReads && (status === 302 || status === 303));
  // These say that it was not.
  const mayPass = status === 408 || status === 429 ? passing : undefined;
  if (!passthrough && status < 500) return { observation: { ok, output: `{"status":${status}}` }, mayPass };
  const body = passthrough ? redact(decode(outcome)) : "";
  if (status < 300) return { observation: { ok, output: body || `{"status":${status}}`, incomplete } };

  const location = outcome.headers.location
    ? ` (a redirect to ${redact(String(outcome.headers.location))}, not followed)`
    : "";
  const output = `HTTP ${status}${location}${body && `: ${body}`}`;
  if (status >= 500) return inDoubt(isSafe, output, passing);
  return { observation: { ok, output, prose: true, incomplete }, mayPass };
}

const BINARY = /^(image|audio|video|font)\/(?!svg)|^application\/(pdf|zip|gzip)/i;
const UTF_8 = new TextDecoder();

export function decode({ headers, body }: Answered): string {
  const type = String(headers["content-type"] ?? "");
  if (BINARY.test(type)) return `[${body.length} bytes of ${quote(type, 100)}, which is not text]`;
  return (/charset=(?!utf-8)/i.test(type) ? decoderFor(type) : UTF_8).decode(body);
}

function decoderFor(contentType: string): typeof UTF_8 {
  try {
    return new TextDecoder(new MIMEType(contentType).params.get("charset") ?? undefined);
  } catch {
    return UTF_8;
  }
}
