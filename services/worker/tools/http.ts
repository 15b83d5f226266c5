import { MIMEType } from "node:util";
import { LIMITS } from "../../../shared/limits.ts";
import { type Answered, type Exchange, exchange } from "../../../shared/net/exchange.ts";
import type { Redact } from "../../../shared/secrets/redact.ts";
import { messageOf, quote } from "../../../shared/text.ts";
import type { HttpAction } from "../../../shared/workflow/action.ts";
import { isSafeToRepeat } from "../../../shared/workflow/action-kinds.ts";
import { buildHttpRequest, type HttpRequest, UnplaceableArgument } from "../../../shared/workflow/http-request.ts";
import { failure, type Invocation, type ToolOutcome } from "./tool.ts";

export async function runHttp(action: HttpAction, invocation: Invocation): Promise<ToolOutcome> {
  const { context, connections, run, args, deadline, idempotencyKey } = invocation;
  const secretsSent: string[] = [];
  let request: HttpRequest;
  try {
    request = buildHttpRequest(action, args, (key) => {
      const value = connections.vault.get(key);
      secretsSent.push(value);
      return value;
    });
  } catch (error) {
    if (error instanceof UnplaceableArgument) return failure(`The call did not run. ${error.message}`);
    throw error;
  }

  const outcome = await exchange(context.dispatchers.guardedFor(run.org), {
    ...request,
    url: new URL(request.url),
    headers: { "user-agent": "pawl", "idempotency-key": idempotencyKey, ...request.headers },
    deadline,
    maxBytes: LIMITS.toolReplyBytes,
  });
  return interpret(action, outcome, (text) => connections.vault.redact(text, secretsSent));
}

function interpret(action: HttpAction, outcome: Exchange, redact: Redact): ToolOutcome {
  // Told that an unsafe call failed, the model would send it again, and under a new key.
  const inDoubt = (reason: string): ToolOutcome =>
    isSafeToRepeat(action) ? failure(`The call failed: ${reason}`) : { lost: quote(reason, 500) };

  if (outcome.kind !== "answered") {
    const reason = redact(messageOf(outcome.error));
    return outcome.kind === "unsent"
      ? failure(`The request was not sent: ${reason}`)
      : inDoubt(`no reply came (${reason})`);
  }

  const { status, incomplete } = outcome;
  // These answer a request that was carried out, by pointing to its result.
  const ok = status < 300 || (!["GET", "HEAD"].includes(action.http_method) && (status === 302 || status === 303));
  if (!action.passthrough && status < 500) return { observation: { ok, output: `{"status":${status}}` } };
  const body = action.passthrough ? redact(decode(outcome)) : "";
  if (status < 300) return { observation: { ok, output: body || `{"status":${status}}`, incomplete } };

  const location = outcome.headers.location
    ? ` (a redirect to ${redact(String(outcome.headers.location))}, not followed)`
    : "";
  const output = `HTTP ${status}${location}${body && `: ${body}`}`;
  return status >= 500 ? inDoubt(output) : { observation: { ok, output, prose: true, incomplete } };
}

const BINARY = /^(image|audio|video|font)\/(?!svg)|^application\/(pdf|zip|gzip)/i;
const UTF_8 = new TextDecoder();

function decode({ headers, body }: Answered): string {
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
