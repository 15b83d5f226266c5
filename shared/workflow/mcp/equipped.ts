// The plan that a run pins: the one that it was accepted with, in which each MCP server's tools are ordinary tools.
import { Misconfigured } from "../../errors.ts";
import { asObject, asString, type JsonObject } from "../../json.ts";
import { LIMITS } from "../../limits.ts";
import { quote } from "../../text.ts";
import { actionName, type McpAction, type McpTool } from "../action.ts";
import { argumentsTestedBy } from "../action-kinds.ts";
import { HUB } from "../built-in-tools.ts";
import {
  type AgentStep,
  allSteps,
  type CallStep,
  type Flow,
  type Plan,
  type Step,
  type Tool,
  toolsOf,
} from "../plan.ts";
import { namedTools, offers, settingsByName } from "./server.ts";

/** A tool as its server lists it, with its schema made usable. */
export interface Listed {
  name: string;
  description?: string;
  parameters: JsonObject;
}

/** By the name of the server's action. */
type Listings = ReadonlyMap<string, Listed[]>;

/** By the name of the server's action, and then by the server's own name for the tool. */
type Offered = ReadonlyMap<string, ReadonlyMap<string, McpTool>>;

export function serversOf(plan: Plan): McpAction[] {
  const actions = allSteps(plan).flatMap((step) => toolsOf(step).map(({ action }) => action));
  const servers = actions.filter((action) => action.kind === "mcp");
  return [...new Map(servers.map((server) => [server.action_name, server])).values()];
}

/** Throws Misconfigured if the plan names a tool or an argument that its server lacks. */
export function equipped(plan: Plan, listings: Listings): Plan {
  const allowed = serversOf(plan).map((server) => {
    const listed = listings.get(server.action_name) ?? [];
    checkToolNames(server, listed);
    return { server, listed: listed.filter(({ name }) => offers(server, name)) };
  });
  const nameFor = namer(
    plan,
    allowed.flatMap(({ listed }) => listed.map(({ name }) => name)),
  );
  const offered = allowed.map(({ server, listed }) => {
    const tools = listed.map((tool) => toolFrom(server, tool, nameFor(server, tool.name)));
    checkGates(server, tools);
    return [server.action_name, new Map(tools.map((tool) => [tool.tool, tool]))] as const;
  });
  return { ...plan, ...equipFlow(plan, new Map(offered)), isOpen: undefined };
}

/**
 * Names the functions. A tool keeps its own name if that is valid and nothing else in the plan has it. It has the same
 * name in every step, since a run remembers by name which calls are in doubt.
 */
function namer(plan: Plan, own: string[]): (server: McpAction, name: string) => string {
  const others = allSteps(plan)
    .flatMap(toolsOf)
    .flatMap(({ action }) => (action.kind === "mcp" ? [] : action.action_name));
  const uses = new Map<string, number>();
  for (const name of [HUB, ...others, ...own]) uses.set(name, (uses.get(name) ?? 0) + 1);

  return ({ action_name }, name) => {
    if (uses.get(name) === 1 && actionName.safeParse(name).success) return name;
    const stem = `${action_name}_${name}`.replace(/[^\w-]/g, "_").replace(/^_+/, "_");
    let mapped = stem.slice(0, 64);
    for (let n = 2; uses.has(mapped); n++) mapped = `${stem.slice(0, 63 - `${n}`.length)}-${n}`;
    uses.set(mapped, 1);
    return mapped;
  };
}

function toolFrom(server: McpAction, { name, description, parameters }: Listed, action_name: string): McpTool {
  const own = settingsByName(server).get(name);
  return {
    kind: "mcp_tool",
    action_name,
    server: server.action_name,
    tool: name,
    url: server.url,
    headers: server.headers,
    description: description ?? server.description,
    parameters,
    approval: own?.approval ?? server.approval,
    idempotent: own?.idempotent ?? server.idempotent,
    on_unknown: own?.on_unknown ?? server.on_unknown,
    timeout_ms: own?.timeout_ms ?? server.timeout_ms,
  };
}

function equipFlow({ steps }: Flow, offered: Offered): Flow {
  const equipStep = (step: Step): Step => {
    if (step.type === "foreach") return { ...step, body: equipFlow(step.body, offered) };
    if (step.type === "agent") return equipAgent(step, offered);
    return step.type === "call" ? equipCall(step, offered) : step;
  };
  return { steps: steps.map(equipStep) };
}

function equipAgent(step: AgentStep, offered: Offered): AgentStep {
  const tools = step.tools.flatMap((use) => {
    if (use.action.kind !== "mcp") return use;
    const { action_name, only = [...(offered.get(action_name)?.keys() ?? [])] } = use.action;
    const actions = only.map((name) => pick(offered, action_name, name));
    checkArguments(actions, Object.keys(use.bind), `The workflow's bind for ${action_name}`);
    return actions.map((action) => inUse(use, action));
  });
  if (tools.filter((tool) => !tool.isHidden).length <= LIMITS.toolsPerAgent) return { ...step, tools };
  const hidden = tools.map((tool) => (tool.action.kind === "mcp_tool" ? { ...tool, isHidden: true } : tool));
  return { ...step, tools: hidden, hasHub: true };
}

function equipCall(step: CallStep, offered: Offered): CallStep {
  const { kind, action_name } = step.tool.action;
  if (kind !== "mcp") return step;
  const written = asObject(step.arguments);
  const action = pick(offered, action_name, asString(written.tool));
  return { ...step, tool: inUse(step.tool, action), arguments: written.arguments ?? {} };
}

function pick(offered: Offered, server: string, name: string): McpTool {
  const tool = offered.get(server)?.get(name);
  if (!tool) throw noSuchTool(server, name, [...(offered.get(server)?.keys() ?? [])]);
  return tool;
}

function inUse({ policies, ...use }: Tool, action: McpTool): Tool {
  return {
    ...use,
    action,
    bind: Object.fromEntries(Object.entries(use.bind).filter(([name]) => takes(action, name))),
    policy: policies?.find(({ name }) => name === action.tool)?.policy ?? use.policy,
    countsAs: action.server,
  };
}

const takes = ({ parameters }: McpTool, name: string): boolean => Object.hasOwn(asObject(parameters?.properties), name);

// A name that matches nothing is most likely misspelt, and would leave what was meant ungated or unbound.

function checkToolNames(server: McpAction, listed: Listed[]): void {
  const names = new Set(listed.map(({ name }) => name));
  const missing = namedTools(server).find(({ name }) => !names.has(name));
  if (missing) throw noSuchTool(server.action_name, missing.name, [...names]);
}

function checkGates(server: McpAction, tools: McpTool[]): void {
  checkArguments(tools, argumentsTestedBy(server), `The approval of ${server.action_name}`);
  for (const tool of tools) {
    const tested = argumentsTestedBy(settingsByName(server).get(tool.tool) ?? {});
    checkArguments([tool], tested, `The approval of ${tool.tool} in ${server.action_name}`);
  }
}

function checkArguments(tools: McpTool[], names: string[], where: string): void {
  const stray = names.find((name) => !tools.some((tool) => takes(tool, name)));
  if (stray === undefined) return;
  throw new Misconfigured(
    "mcp_unknown_argument",
    `${where} names "${stray}", which is no parameter of the tools that it applies to. Mend the name and start a new run.`,
  );
}

function noSuchTool(server: string, name: string, names: string[]): Misconfigured {
  return new Misconfigured(
    "mcp_unknown_tool",
    `The MCP server ${server} has no tool "${name}". Mend the name and start a new run, or retry this one once the server has it. Its tools are: ${quote(names.join(", ")) || "none"}.`,
  );
}
