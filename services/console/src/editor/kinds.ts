// How each type of card looks. What it holds and where it fits come from its schema and the rules of wiring.
import {
  Blocks,
  BookOpen,
  Bot,
  Boxes,
  Cpu,
  Flag,
  FolderOpen,
  Globe,
  Hand,
  type LucideIcon,
  Play,
  Plug,
  Repeat,
  Split,
  Workflow,
  Zap,
} from "lucide-react";
import { asObject, asString, type Json, type JsonObject, toText } from "../../../../shared/json.ts";
import { isRead, READS } from "../../../../shared/workflow/files/operations.ts";
import { capitalised, inWords } from "../ui/format.ts";
import type { Card, CardProblem } from "./draft/draft.ts";
import type { Port } from "./draft/ports.ts";

export const FAMILIES = ["Agents", "Tools", "Flow"] as const;

export interface Kind {
  name: string;
  family: (typeof FAMILIES)[number];
  icon: LucideIcon;
  about: string;
  /** The settings to show first. */
  main?: string[];
  /** The card's second line. */
  summary?(data: JsonObject): Json | undefined;
}

const CALL = ["arguments", "bind"];

const KINDS: Record<string, Kind> = {
  start: {
    name: "Start",
    family: "Flow",
    icon: Play,
    about: "Every run begins here, with its input.",
    summary: () => "A run begins",
  },
  agent: {
    name: "Agent",
    family: "Agents",
    icon: Bot,
    about: "Thinks and calls its tools until it has an answer.",
    main: ["model", "system_prompt", "objective", "max_iterations", "task_run_mode", "config"],
    summary: ({ model, objective, system_prompt }) => model ?? objective ?? system_prompt,
  },
  model: {
    name: "Model",
    family: "Agents",
    icon: Cpu,
    about: "One choice of model for any number of agents.",
    main: ["model", "temperature", "max_tokens"],
    summary: ({ model }) => model ?? "The default model",
  },
  skill: {
    name: "Skill",
    family: "Agents",
    icon: BookOpen,
    about: "Instructions that an agent loads when it wants them.",
    summary: ({ skill }) => skill,
  },
  web_search: {
    name: "Web search",
    family: "Tools",
    icon: Globe,
    about: "Searches the web with your search engine.",
    main: ["config", "arguments"],
    summary: ({ config }) => `${asObject(config).num_results ?? "Top"} results`,
  },
  files: {
    name: "Files",
    family: "Tools",
    icon: FolderOpen,
    about: "Reads the workspace, and changes it if you allow that.",
    main: ["operations", "folder", "arguments"],
    summary: ({ operations = [...READS] }) => ([operations].flat().every(isRead) ? "Reads only" : "Reads and changes"),
  },
  action: {
    name: "Action",
    family: "Tools",
    icon: Zap,
    about: "Calls one of your actions, as a step or as a tool.",
    main: ["action", ...CALL],
    summary: ({ action }) => action,
  },
  mcp: {
    name: "MCP server",
    family: "Tools",
    icon: Plug,
    about: "Offers the tools of an MCP server.",
    main: ["action", "tools", "arguments"],
    summary: ({ action }) => action,
  },
  workflow: {
    name: "Sub-workflow",
    family: "Tools",
    icon: Workflow,
    about: "Runs another workflow, as a step or as a tool.",
    main: ["workflow", ...CALL],
    summary: ({ workflow }) => workflow,
  },
  tool_hub: {
    name: "Tool hub",
    family: "Tools",
    icon: Boxes,
    about: "Puts many tools behind one function.",
    summary: () => "As one function",
  },
  condition: {
    name: "Condition",
    family: "Flow",
    icon: Split,
    about: "Goes one way if it holds, and the other if not.",
    summary: ({ condition }) => condition && inBrief(condition),
  },
  approval: {
    name: "Approval",
    family: "Flow",
    icon: Hand,
    about: "Waits until a person approves.",
    main: ["comment", "notify", "on_reject"],
    summary: ({ comment }) => comment,
  },
  foreach: {
    name: "Loop",
    family: "Flow",
    icon: Repeat,
    about: "Does its steps for each item of a list.",
    main: ["items_path", "max_concurrency", "failure_strategy"],
    summary: ({ items_path }) => items_path,
  },
  end: {
    name: "End",
    family: "Flow",
    icon: Flag,
    about: "Ends the run, in success or failure.",
    main: ["status"],
    summary: ({ status = "success" }) => inWords(toText(status)),
  },
};

export const PALETTE_ORDER: string[] = Object.keys(KINDS);

export function kindOf(type: string): Kind {
  return (
    (Object.hasOwn(KINDS, type) && KINDS[type]) || { name: inWords(type), family: "Tools", icon: Blocks, about: "" }
  );
}

export const titleOf = ({ type, data }: Card): string => asString(data.label || data.name) || kindOf(type).name;

export const summaryOf = ({ id, type, data }: Card): string => toText(kindOf(type).summary?.(data) || id);

const SIGNS: Record<string, string> = {
  equal: "=",
  notEqual: "≠",
  greaterThan: ">",
  lessThan: "<",
  greaterOrEqual: "≥",
  lessOrEqual: "≤",
};

function inBrief(condition: Json): string {
  const [operator = "", operands = null] = Object.entries(asObject(condition))[0] ?? [];
  if (!Array.isArray(operands)) return `${operator} ${toText(operands)}`;
  const isJoin = operator === "and" || operator === "or";
  return operands.map(isJoin ? inBrief : toText).join(` ${SIGNS[operator] ?? operator} `);
}

export const PORT_NAMES: Record<Port, string> = {
  input: "Comes after",
  model: "Model card",
  tools: "Tools",
  next: "Goes on to",
  true: "If true",
  false: "If false",
  each: "For each item",
  attach: "Serves",
};

/** The API's messages go on from the name of what is at fault. */
export function worded({ card, field, message }: CardProblem): string {
  const subject =
    field || (/^(is|must|needs|shares|has|nests)\b/.test(message) ? (card ? "This card" : "The workflow") : "");
  return subject ? `${subject} ${message}` : capitalised(message);
}
