import type { Problem } from "../errors.ts";
import { isObject, type Json, type JsonObject } from "../json.ts";
import type { Action, Callable } from "./action.ts";
import { parametersOf } from "./action-kinds.ts";
import { checkDelivery, type DeliverySettings, gateOf, policyOf } from "./approval.ts";
import { isBuiltIn } from "./built-in-tools.ts";
import { checkMcpStep, policiesOf } from "./mcp/server.ts";
import type { AgentStep, ApprovalStep, CallStep, Flow, LoopStep, Tool } from "./plan.ts";
import { skillAction } from "./skill.ts";
import type { ApprovalProperties, LoopSettings, ReactProperties, ToolReference } from "./steps.ts";
import { checkAgent, checkNeeds, type Surroundings } from "./surroundings.ts";

/** A step's id, and what goes before the name of one of its properties to tell the author where it is. */
export interface Site {
  id: string;
  place: string;
  /** The same for an agent's model, if that is written elsewhere. */
  modelPlace?: string;
}

export type ToolUse = ToolReference & {
  /** Where its name is written. */
  at: string;
  place: string;
  /** It is behind the hub. */
  isHidden?: boolean;
  /** An action that is written in place, and not stored. */
  own?: Action;
  /** Gives the stored action as it is in this one use, or why it does not fit. */
  adapt?(action: Action): Action | string;
};

/** Types that other products have and Pawl has not. */
const FOREIGN_TYPES = ["matcher", "custom-table", "db", "PbotForm"];

const ADVICE = new Map([
  ["web_search", 'define one of that name with POST /actions, with the kind "web_search" and an engine'],
  ["foreach", 'a loop has the type "loop" and the mode "foreach"'],
  ["react", 'an agent has the type "loop" and the mode "react"'],
]);

/** Takes the place of an action that was not found, so that the rest can still be checked. Its plan is refused. */
const standIn = (action_name: string): Action => ({
  kind: "llm",
  action_name,
  template: "",
  parameters: { additionalProperties: true },
  on_unknown: "ask",
  timeout_ms: 1,
});

/** Makes the steps that every format has in common, and gathers what is wrong with them. */
export class Builder {
  readonly problems: Problem[] = [];
  /** The `place` of each tool made, and of each step by its id. */
  readonly places = new Map<Tool | string, string>();
  /** What was asked for by name, whether or not it was found. */
  readonly wanted = { action: new Set<string>(), workflow: new Set<string>(), skill: new Set<string>() };
  readonly #surroundings: Surroundings;

  constructor(surroundings: Surroundings) {
    this.#surroundings = surroundings;
  }

  report(field: string, message: string | undefined): void {
    if (message) this.problems.push({ field, message });
  }

  /** Notes where a step was written, and gives its id. */
  locate({ id, place }: Site): string {
    this.places.set(id, place);
    return id;
  }

  agent(site: Site, properties: Omit<ReactProperties, "mode" | "tools">, uses: ToolUse[]): AgentStep {
    const { on_stuck, approval, model = this.#surroundings.defaultModel } = properties;
    this.report(`${site.place}approval`, checkDelivery(approval, this.#surroundings.canEmail));
    const { tool_hub, use_llm_evaluation, max_review_rounds } = properties;
    if (max_review_rounds && !use_llm_evaluation)
      this.report(`${site.place}max_review_rounds`, "has no use without use_llm_evaluation: true");
    const hasHub = tool_hub || uses.some(({ isHidden }) => isHidden);
    const step: AgentStep = {
      type: "agent",
      id: this.locate(site),
      model,
      objective: properties.objective,
      systemPrompt: properties.system_prompt,
      temperature: properties.temperature,
      maxTokens: properties.max_tokens,
      timeoutMs: properties.timeout_ms,
      usesFunctionCalling: properties.use_function_calling,
      tools: this.#tools(tool_hub ? uses.map((use) => ({ isHidden: use.type !== "skill", ...use })) : uses, approval),
      hasHub: hasHub || undefined,
      maxIterations: properties.max_iterations,
      renews: properties.task_run_mode === "long" || undefined,
      reviewRounds: use_llm_evaluation ? (max_review_rounds ?? 1) : undefined,
      outputSchema: properties.output_schema,
      budget: properties.budget,
      stuck: { after: on_stuck.iterations, reaction: on_stuck.action, hint: on_stuck.hint },
      policy: policyOf(approval),
    };
    for (const { field, message } of checkAgent(step, this.#surroundings.providers))
      this.report(((field === "model" && site.modelPlace) || site.place) + field, message);
    return step;
  }

  call(site: Site, use: ToolUse, args: Json): CallStep {
    const id = this.locate(site);
    const tool = this.#tool(use, {});
    if (tool.action.kind === "llm") tool.action.model ??= this.#surroundings.defaultModel;
    if (tool.action.kind === "mcp") {
      for (const { field, message } of checkMcpStep(tool.action, args)) this.report(site.place + field, message);
    } else if (isObject(args)) {
      const missing = parametersOf(tool.action).required.filter((name) => !Object.hasOwn(args, name));
      for (const name of missing) this.report(site.place + name, `is required by "${use.name}"`);
      this.#checkNames(tool.action, args, site.place);
    }
    return { type: "call", id, tool, arguments: args };
  }

  approval(site: Site, { comment, request_payload, on_reject, ...delivery }: ApprovalProperties): ApprovalStep {
    this.report(`${site.place}notify`, checkDelivery(delivery, this.#surroundings.canEmail));
    const id = this.locate(site);
    return {
      type: "approval",
      id,
      question: comment,
      payload: request_payload,
      onReject: on_reject,
      policy: policyOf(delivery),
    };
  }

  loop(site: Site, settings: LoopSettings, body: Flow): LoopStep {
    return {
      type: "foreach",
      id: this.locate(site),
      items: `@${settings.items_path.replace(/[@{}]/g, "").trim()}`,
      variable: settings.item_variable_name,
      body,
      concurrency: settings.max_concurrency,
      onError: settings.failure_strategy === "continue_on_error" ? "continue" : "stop",
      collects: settings.collect_results,
    };
  }

  #tools(uses: ToolUse[], delivery: DeliverySettings): Tool[] {
    const tools = new Map<string, Tool>();
    for (const use of uses) {
      if (use.type === "action" && isBuiltIn(use.name)) {
        if (use.bind || use.max_calls) this.report(use.at, `${use.name} is built in and takes no bind or max_calls`);
        continue;
      }
      const tool = this.#tool(use, delivery);
      const name = tool.action.action_name;
      if (tools.has(name)) this.report(use.at, `"${name}" is listed twice`);
      tools.set(name, tool);
    }
    return [...tools.values()];
  }

  #tool(use: ToolUse, delivery: DeliverySettings): Tool {
    const { at, name, bind = {}, max_calls, isHidden } = use;
    const found = this.#find(use);
    if (typeof found === "string") this.report(at, found);
    const action = typeof found === "string" ? standIn(name) : { ...found };
    for (const { field, message } of checkNeeds(action, this.#surroundings))
      this.report(at, `the ${field} of "${name}": ${message}`);
    this.#checkNames(action, bind, `${use.place}bind.`);
    const settings = { ...delivery, ...gateOf(action) };
    const tool: Tool = { action, bind, maxCalls: max_calls, isHidden, policy: policyOf(settings) };
    if (action.kind === "mcp") tool.policies = policiesOf(action, settings);
    this.places.set(tool, use.place);
    return tool;
  }

  #find({ type, name, own, adapt }: ToolUse): Callable | string {
    if (own) return own;
    this.wanted[type].add(name);
    if (type === "workflow") return this.#surroundings.workflows?.get(name) ?? `there is no workflow "${name}"`;
    if (type === "skill") {
      const skill = this.#surroundings.skills?.get(name);
      return skill ? skillAction(skill) : `there is no skill "${name}": define it, with POST /skills or pawl apply`;
    }
    const action = this.#surroundings.actions.get(name);
    if (action && adapt)
      return action.kind === "code" ? `"${name}" is a tool in the operator's code: use an action card` : adapt(action);
    if (FOREIGN_TYPES.includes(name)) return action ?? `"${name}" is not supported by this version of Pawl`;
    return (
      action ?? `there is no action "${name}": ${ADVICE.get(name) ?? "define it, with POST /actions or pawl apply"}`
    );
  }

  #checkNames(action: Callable, given: JsonObject, place: string): void {
    const { properties, additionalProperties } = parametersOf(action);
    const isOpen = action.kind === "workflow" ? action.takesAnyInput : additionalProperties;
    const unknown = Object.keys(given).filter((name) => !isOpen && !Object.hasOwn(properties, name));
    for (const name of unknown) this.report(place + name, `"${action.action_name}" has no such parameter`);
  }
}
