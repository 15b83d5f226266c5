// The one move of each step that is no agent.
import { isObject, toJson } from "../json.ts";
import { LIMITS } from "../limits.ts";
import { evaluate } from "../workflow/condition.ts";
import { resolve, resolveText } from "../workflow/references.ts";
import { parseArguments } from "./arguments.ts";
import { ask } from "./asking.ts";
import { admit } from "./gate.ts";
import { failure, type Move, record } from "./moves.ts";
import type { Branch, Loop, Review, Run, Task } from "./state.ts";

export function makeCall(run: Run, task: Task, now: number): Move {
  const { tool, arguments: written } = task.step;
  const name = tool.action.action_name;
  const args = resolve(written, task.scope);
  if (!isObject(args)) return failure(task, "step_failed", `The input of ${name} must be an object.`);
  const text = toJson(args);
  if (text.length > LIMITS.requestBytes)
    return failure(task, "step_failed", `The arguments of ${name} are over ${LIMITS.requestBytes} characters.`);

  // What runs is read back from this text, so the gate must not judge arguments that could not be.
  const stored = parseArguments({ arguments: text });
  if (typeof stored === "string")
    return failure(task, "step_failed", `The arguments of ${name} cannot be used: ${stored}.`);

  const { rejection, ...ruling } = admit(run, task, tool, args, 0, now);
  if (rejection) return failure(task, "step_failed", `${name}: ${rejection}`);
  return record({ type: "called", step: task.id, call: { id: "", name, arguments: text, ...ruling } });
}

export function askReviewer(run: Run, review: Review, now: number): Move {
  const question = resolveText(review.step.question, review.scope);
  if (question.length <= LIMITS.requestBytes) return record(ask(run, review, [{ kind: "step", question }], now));
  return failure(review, "step_failed", `The comment of an approval is over ${LIMITS.requestBytes} characters.`);
}

export function takeBranch(branch: Branch): Move {
  const { condition, ifUnknown } = branch.step;
  const holds = evaluate(condition, branch.scope) ?? ifUnknown;
  if (holds !== undefined) return record({ type: "branched", step: branch.id, holds });
  const why = "a value is missing or of another type. Test for one that may be missing with hasKey";
  return failure(branch, "condition_unknown", `The condition ${toJson(condition)} cannot be evaluated: ${why}.`);
}

export function openLoop(run: Run, loop: Loop): Move {
  const items = resolve(loop.step.items, loop.scope);
  if (!Array.isArray(items) || items.length > LIMITS.items) {
    return failure(loop, "step_failed", `${loop.step.items} must be a list of at most ${LIMITS.items} items.`);
  }
  if (run.activities.size + items.length <= LIMITS.stepsBegun) return record({ type: "looped", step: loop.id });
  return failure(
    loop,
    "step_failed",
    `The run would take over ${LIMITS.stepsBegun} steps: split its items over several runs.`,
  );
}
