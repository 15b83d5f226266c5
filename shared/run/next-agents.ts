// What an agent does between its turns.
import { resolveText } from "../workflow/references.ts";
import { ask } from "./asking.ts";
import { budgetQuestion, isAllLent } from "./budget.ts";
import { failure, type Move, record, WAIT } from "./moves.ts";
import type { Activity, Agent, Run } from "./state.ts";
import { hasLearnt, howStuck } from "./stuck.ts";

const DEFAULT_HINT =
  "You are repeating yourself without getting further. Try another approach, or finish with what you have.";
const MAX_RENEWALS = 10;

export function agentsMove(run: Run, agent: Agent, now: number): Move {
  const stuck = !agent.proposal && howStuck(agent);
  if (stuck) return reactToStuck(run, agent, `The agent is stuck: ${stuck}.`, now);
  if (agent.proposal || agent.turns.length < agent.allowance)
    return budgetMove(run, agent, now) ?? { kind: "think", agent };
  if (agent.step.renews && agent.renewals < MAX_RENEWALS && hasLearnt(agent))
    return record({ type: "renewed", step: agent.id });
  const question = `The agent has used its ${agent.allowance} iterations. Approve to grant ${agent.step.maxIterations} more.`;
  return record(ask(run, agent, [{ kind: "budget", grants: "iterations", question }], now));
}

/** Undefined while the step may spend. Steps that share a spent budget wait for one answer. */
export function budgetMove(run: Run, activity: Activity, now: number): Move | undefined {
  const question = budgetQuestion(run, activity);
  if (!question) return isAllLent(run, activity) ? WAIT : undefined;
  const isAsked = run.pending.some(({ grants, activity: asker }) => grants === "run" || (grants && asker === activity));
  return isAsked ? WAIT : record(ask(run, activity, [question], now));
}

function reactToStuck(run: Run, agent: Agent, message: string, now: number): Move {
  const { after, reaction, hint } = agent.step.stuck;
  if (reaction === "escalate") {
    return record(
      ask(run, agent, [{ kind: "stuck", question: `${message} Approve to let it go on; a comment guides it.` }], now),
    );
  }
  const hintDidNotHelp = agent.hintedAt !== undefined && agent.turns.length - agent.hintedAt <= 2 * after;
  if (reaction === "fail" || hintDidNotHelp) return failure(agent, "stuck", message);
  return record({ type: "hinted", step: agent.id, hint: hint ? resolveText(hint, agent.scope) : DEFAULT_HINT });
}
