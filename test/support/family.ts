// For tests of runs that start other runs.
import type { TestApp } from "./app.ts";
import type { Wire } from "./valid-history.ts";
import { objectiveOf, type Responder, resultsIn, turnOf } from "./world.ts";

type Line = object | Responder;

export const asTool = (name: string, settings = {}) => ({ type: "workflow", name, ...settings });

export const asStep = (name: string, input: unknown = {}, more = {}) => ({
  type: "workflow",
  properties: { name, input },
  ...more,
});

export const forEach = (items_path: string, step: object, settings = {}) => ({
  type: "loop",
  properties: { mode: "foreach", items_path, actions_to_execute: [step], collect_results: true, ...settings },
});

export const review = (comment: string) => ({ type: "PbotApproval", properties: { comment } });

/** Publishes these steps under a name, as a new version if it is taken. */
export async function publish(app: Pick<TestApp, "ok">, name: string, ...actions: object[]): Promise<string> {
  await app.ok("PUT", `/workflows/${name}`, { definition: { actions }, draft: false });
  return name;
}

/** Runs a workflow until it pauses or ends. */
export const execute = (app: Pick<TestApp, "ok">, name: string, input = {}) =>
  app.ok("POST", `/workflows/${name}/execute?wait=60`, input);

export const childrenOf = ({ reasoning_trace, steps }: Wire): string[] =>
  [...reasoning_trace, ...steps].flatMap(({ child_run_id }) => child_run_id ?? []);

const roleIn = (objective: string) => objective.split(" ")[0];

/** One model for many agents. The first word of an objective names the role, and each role has its own lines. */
export function cast() {
  const roles = new Map<string, Line[]>();
  const replies: Responder = (request, response) => {
    const line = roles.get(roleIn(objectiveOf(request)))?.[turnOf(request)];
    return typeof line === "function" ? line(request, response) : line;
  };

  /** A ReAct step whose model says these lines, turn by turn. */
  function agent(objective: string, lines: Line[], properties = {}) {
    roles.set(roleIn(objective), lines);
    return { type: "loop", properties: { mode: "react", objective, ...properties } };
  }

  return { replies, agent };
}

export const promptsOf = ({ world }: Pick<TestApp, "world">, role: string): Wire[] =>
  world.modelRequests.filter((request) => roleIn(objectiveOf(request)) === role).map(({ body }) => body);

/** The tool results in the role's latest request. */
export const toldTo = (app: Pick<TestApp, "world">, role: string): string[] => resultsIn(promptsOf(app, role).at(-1));

export const callsTo = ({ world }: Pick<TestApp, "world">, action: string) =>
  world.toolCalls.filter(({ url }) => url.split(/[/?]/)[1] === action);
