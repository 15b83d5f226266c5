import { asObject, isObject, type JsonObject, toJson, toText } from "../../../shared/json.ts";
import type { Exchange } from "../../../shared/net/exchange.ts";
import type { Redact } from "../../../shared/secrets/redact.ts";
import type { McpTool } from "../../../shared/workflow/action.ts";
import { isSafeToRepeat } from "../../../shared/workflow/action-kinds.ts";
import { outputOf } from "../../../shared/workflow/mcp/result.ts";
import { reach, troubleWith } from "../mcp/reach.ts";
import { interpret } from "./http-reply.ts";
import { failure, type Invocation, inDoubt, type ToolOutcome } from "./tool.ts";

/** JSON-RPC's counterparts of a 5xx: an internal error, and a gateway's closed connection and time-out. */
const LEAVE_DOUBT = new Set<unknown>([-32603, -32000, -32001]);

export async function runMcp(action: McpTool, invocation: Invocation): Promise<ToolOutcome> {
  const { context, connections, run, call, args, deadline, idempotencyKey } = invocation;
  const { address, redact } = reach(action, connections.vault);
  const { tool: name, parameters = {} } = action;
  const isSafe = isSafeToRepeat(action, args);
  const question = { method: "tools/call", name, parameters, args, idempotencyKey, isSafe } as const;
  const answer = await context.mcp.ask(run.org, address, question, deadline);

  if (answer.isUnsent) {
    const { class: kind, message, retryAfterMs } = troubleWith(action.server, answer, redact);
    return {
      ...failure(`The call was not sent. ${message}`),
      mayPass: kind === "misconfigured" ? undefined : { retryAfterMs },
    };
  }
  if (answer.isInDoubt) return { lost: "the server ended its session, before or after it ran the call" };
  if ("exchange" in answer)
    return interpret({ isSafe, onlyReads: true, passthrough: true }, withoutResponse(answer.exchange), redact);

  const { result, error } = answer.response;
  if (isObject(result)) return observe(result, call.owner.type === "agent", redact);
  const { code, message } = asObject(error);
  const reason = redact(`MCP error ${toJson(code)}: ${toText(message ?? "the response holds no result")}`);
  return code === undefined || LEAVE_DOUBT.has(code) ? inDoubt(isSafe, reason) : failure(reason);
}

/** A successful status says only that the call arrived. */
function withoutResponse(outcome: Exchange): Exchange {
  if (outcome.kind !== "answered" || outcome.status >= 300) return outcome;
  return { kind: "unanswered", error: new Error(outcome.incomplete ?? "the server ended its reply without a result") };
}

function observe(result: JsonObject, isForModel: boolean, redact: Redact): ToolOutcome {
  if (result.resultType === "input_required")
    return failure("The tool did not finish: it asks its caller for more input, which Pawl does not give.");
  if (result.isError === true) return failure(redact(outputOf(result, true)));
  return { observation: { ok: true, output: redact(outputOf(result, isForModel)) } };
}
