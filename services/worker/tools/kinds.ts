import { toolOf } from "../../../shared/run/calls.ts";
import type { Action } from "../../../shared/workflow/action.ts";
import { runHttp } from "./http.ts";
import { runLlm } from "./llm.ts";
import { readResult } from "./read-result.ts";
import type { Invocation, ToolOutcome } from "./tool.ts";

type Runner<Of extends Action> = (action: Of, invocation: Invocation) => Promise<ToolOutcome>;

const RUNNERS: { [Kind in Action["kind"]]: Runner<Extract<Action, { kind: Kind }>> } = {
  http: runHttp,
  llm: runLlm,
};

/** Throws Misconfigured only before anything is sent. */
export function runTool(invocation: Invocation): Promise<ToolOutcome> {
  const action = toolOf(invocation.call)?.action;
  // Of the built-in tools, only this one is ever run.
  if (!action) return readResult(invocation);
  return (RUNNERS[action.kind] as Runner<Action>)(action, invocation);
}
