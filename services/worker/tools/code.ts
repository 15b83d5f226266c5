import { toJson } from "../../../shared/json.ts";
import type { Call } from "../../../shared/run/state.ts";
import { quote } from "../../../shared/text.ts";
import type { CodeAction } from "../../../shared/workflow/action.ts";
import { isGated } from "../../../shared/workflow/action-kinds.ts";
import { gateOf } from "../../../shared/workflow/approval.ts";
import { referencesInCondition } from "../../../shared/workflow/condition.ts";
import { redacted } from "../toolbox/messages.ts";
import { type Invocation, inDoubt, type ToolOutcome } from "./tool.ts";

/** Runs a tool in the operator's own code. `pinned` is what was declared of it when the run began. */
export async function runCode(pinned: CodeAction, invocation: Invocation): Promise<ToolOutcome> {
  const { context, connections, run, call, args, deadline, idempotencyKey } = invocation;
  const { action_name: name } = pinned;
  const { toolbox, log } = context;
  const loaded = toolbox?.find(run.org, name);
  if (!toolbox || !loaded)
    return waiting(`for a worker that has the tool "${name}": start one with --tools, and ${run.org} in --tool-orgs`);
  const tightened = tightenedSetting(pinned, loaded, invocation);
  if (tightened) {
    return waiting(
      `for a worker that has the tool "${name}" as it was when the run began, since its ${tightened} is now stricter: start a new run`,
    );
  }

  const when = isApproved(call) ? undefined : gateOf(loaded)?.when;
  const judged = when ? referencesInCondition(when) : [];
  const request = { name, args: toJson(args), judged, idempotencyKey, runId: run.id, org: run.org, deadline };
  const ending = redacted(await toolbox.call(request), (text) => connections.vault.redact(text));
  if ("observation" in ending) return ending;
  if ("unstarted" in ending) return waiting(`to start the tool "${name}", which it could not: ${ending.unstarted}`);

  const reason = quote(ending.broke, 500);
  log.warn(
    { run_id: run.id, tool: name, stack: ending.stack && quote(ending.stack) },
    `A tool gave no result: ${reason}`,
  );
  // It may have paid before it threw.
  return inDoubt(pinned.idempotent === true, reason);
}

const waiting = (what: string): ToolOutcome => ({
  trouble: { class: "outage", code: "tool_unavailable", message: `The run waits ${what}` },
});

const isApproved = ({ approvals }: Call): boolean => approvals.some(({ settled }) => settled?.status === "approved");

/** A run pins a tool's settings but not its code, and new code must not run under looser settings than its own. */
function tightenedSetting(pinned: CodeAction, loaded: CodeAction, { call, args }: Invocation): string | undefined {
  if (!isApproved(call) && isGated(loaded, call.owner.scope, args)) return "approval";
  if (loaded.idempotent) return undefined;
  if (pinned.idempotent) return "idempotent";
  return pinned.on_unknown !== "ask" && pinned.on_unknown !== loaded.on_unknown ? "on_unknown" : undefined;
}
