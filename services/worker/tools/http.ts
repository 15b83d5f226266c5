import type { JsonObject } from "../../../shared/json.ts";
import { LIMITS } from "../../../shared/limits.ts";
import { type Exchange, exchange, type Outgoing } from "../../../shared/net/exchange.ts";
import { HEAVY_BYTES } from "../../../shared/room.ts";
import type { Redact } from "../../../shared/secrets/redact.ts";
import type { Vault } from "../../../shared/secrets/vault.ts";
import type { HttpAction } from "../../../shared/workflow/action.ts";
import { isSafeToRepeat } from "../../../shared/workflow/action-kinds.ts";
import { buildHttpRequest, UnplaceableArgument } from "../../../shared/workflow/http-request.ts";
import { interpret } from "./http-reply.ts";
import { failure, type Invocation, type ToolOutcome } from "./tool.ts";

type Request = Omit<Outgoing, "deadline" | "maxBytes">;

export async function runHttp(action: HttpAction, invocation: Invocation): Promise<ToolOutcome> {
  const { connections, args } = invocation;
  const prepared = prepare(action, args, connections.vault);
  if ("unplaceable" in prepared) return failure(`The call did not run. ${prepared.unplaceable}`);

  const { http_method, passthrough } = action;
  const onlyReads = http_method === "GET" || http_method === "HEAD";
  const outcome = await sendFor(invocation, prepared.request);
  return interpret({ isSafe: isSafeToRepeat(action, args), onlyReads, passthrough }, outcome, prepared.redact);
}

/** An action's request with its secrets as they are now, and what removes them from the reply. */
export function prepare(
  action: HttpAction,
  args: JsonObject,
  vault: Vault,
): { request: Request; redact: Redact } | { unplaceable: string } {
  const sent: string[] = [];
  try {
    const request = buildHttpRequest(action, args, (key) => {
      const secret = vault.get(key);
      sent.push(secret);
      return secret;
    });
    return { request: { ...request, url: new URL(request.url) }, redact: (text) => vault.redact(text, sent) };
  } catch (error) {
    if (!(error instanceof UnplaceableArgument)) throw error;
    return { unplaceable: error.message };
  }
}

/** Sends a call's request, through the guard and within the call's deadline. */
export async function sendFor(
  { context, run, deadline, stay, idempotencyKey }: Invocation,
  request: Request,
): Promise<Exchange> {
  const outcome = await exchange(context.dispatchers.guardedFor(run.org), {
    ...request,
    headers: { "user-agent": "pawl", "idempotency-key": idempotencyKey, ...request.headers },
    deadline,
    maxBytes: LIMITS.toolReplyBytes,
  });
  const weight = outcome.kind === "answered" ? outcome.body.length : 0;
  if (weight >= HEAVY_BYTES) await stay.begin({ org: run.org, weight });
  return outcome;
}
