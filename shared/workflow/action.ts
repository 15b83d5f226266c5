import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { gateSchema } from "./approval.ts";
import {
  apiKey,
  baseUrl,
  json,
  jsonObject,
  maxTokens,
  modelName,
  name,
  someText,
  temperature,
  timeoutMs,
  unknownKind,
} from "./fields.ts";
import { filesSettings } from "./files/operations.ts";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"] as const;

export const actionName = name.refine(
  (text) => !text.startsWith("__"),
  "must not start with __, which marks built-in tools",
);

const common = {
  action_name: actionName,
  description: z.string().optional(),
  parameters: jsonObject.optional().describe("A JSON Schema. Without it, the placeholders are the parameters."),
  approval: gateSchema.optional(),
  idempotent: z.boolean().optional().describe("Whether sending the call twice under one Idempotency-Key is harmless."),
  on_unknown: z.enum(["ask", "report", "retry"]).default("ask"),
  timeout_ms: timeoutMs.default(30_000),
};

const httpAction = z.strictObject({
  ...common,
  kind: z.literal("http"),
  url: z.string().min(1).max(LIMITS.urlCharacters),
  http_method: z.string().toUpperCase().pipe(z.enum(METHODS)),
  headers: z.record(z.string(), z.string()).optional(),
  body: json.optional(),
  content_type: z
    .string()
    .regex(/^[\w.+-]+\/[\w.+-][ -~]*$/, "must be a media type, such as text/plain")
    .optional(),
  passthrough: z.boolean().default(true),
});

const llmAction = z.strictObject({
  ...common,
  kind: z.literal("llm"),
  template: someText,
  model: modelName.optional(),
  max_tokens: maxTokens,
  temperature,
});

export const searchAction = z.strictObject({
  ...common,
  kind: z.literal("web_search"),
  description: z.string().default("Searches the web, and gives each result's title, url and snippet."),
  parameters: z.never("has no use in a web_search, whose one parameter is query: remove it").optional(),
  engine: z.enum(["searxng", "brave", "tavily"]),
  url: baseUrl
    .max(LIMITS.urlCharacters)
    .refine((text) => !text.includes("{{"), "takes no placeholder: Pawl adds the engine's path and the query")
    .optional()
    .describe("The base, before the engine's own path."),
  api_key: apiKey,
  num_results: z.int().min(1).max(20).default(5),
  safe_search: z.boolean().optional().describe("Left out, the engine decides."),
});

const mcpToolName = z.string().min(1).max(256);
const mcpToolSettings = z.strictObject({
  name: mcpToolName.refine((text) => text !== "*", "must be one tool's name: settings for the others go on the action"),
  approval: common.approval,
  idempotent: common.idempotent,
  on_unknown: common.on_unknown.unwrap().optional(),
  timeout_ms: timeoutMs.optional(),
});

const mcpAction = z.strictObject({
  ...common,
  kind: z.literal("mcp"),
  parameters: z.never("has no use in an mcp action, whose server declares them: remove it").optional(),
  url: httpAction.shape.url,
  headers: httpAction.shape.headers,
  tools: z
    .array(z.union([mcpToolName, mcpToolSettings], "must be a tool's name, or an object with its name and settings"))
    .min(1)
    .max(LIMITS.mcpTools)
    .optional()
    .describe('The tools to offer; "*" stands for those not named. Left out, all are offered.'),
});

export const filesAction = z.strictObject({
  ...common,
  kind: z.literal("files"),
  description: z.string().default("Works with the files in the workspace."),
  parameters: z.never("has no use in a files action, whose operations have their own: remove it").optional(),
  ...filesSettings,
});

/** A tool in the operator's own code. Workers declare it, and no organisation can define one. */
export const codeActionSchema = z.strictObject({ ...common, kind: z.literal("code") });

const nameless = { action_name: true } as const;

export const actionSchema = z.discriminatedUnion(
  "kind",
  [httpAction, llmAction, searchAction, filesAction, mcpAction],
  unknownKind,
);
/** Under PUT, the path can give the name. */
export const actionUpdateSchema = z.discriminatedUnion(
  "kind",
  [
    httpAction.partial(nameless),
    llmAction.partial(nameless),
    searchAction.partial(nameless),
    filesAction.partial(nameless),
    mcpAction.partial(nameless),
  ],
  unknownKind,
);

export type HttpAction = z.output<typeof httpAction>;
export type CodeAction = z.output<typeof codeActionSchema>;
export type LlmAction = z.output<typeof llmAction>;
/** Once it is saved, `api_key` is at most the name of a secret. `has_api_key` stands for any other, which is sealed apart. */
export type SearchAction = z.output<typeof searchAction> & { has_api_key?: true };
/** In a plan, `only` narrows one use to these tools. `tools` stays whole, so that every name in it is still checked. */
export type McpAction = z.output<typeof mcpAction> & { only?: string[] };
export type McpToolSettings = z.output<typeof mcpToolSettings>;
export type FilesAction = z.output<typeof filesAction>;
export type Action = HttpAction | LlmAction | SearchAction | FilesAction | McpAction;

/** A workflow as something to call. It exists only in plans, where it pins the child's own. */
export interface WorkflowAction extends Pick<Action, keyof typeof common> {
  kind: "workflow";
  workflow: { id: string; version: number | null };
  planId: string;
  /** It refers to its input as a whole, or not at all, so no name in it can be called a mistake. */
  takesAnyInput: boolean;
  /** The inputs that say who is asked for approval. */
  recipientInputs: string[];
  /** Every model that it may ask. */
  models: string[];
}

/** A skill as something to call, which gives its instructions. It exists only in plans. */
export interface SkillAction extends Pick<Action, keyof typeof common> {
  kind: "skill";
  instructions: string;
}

/** One tool of an MCP server. It exists only in the plans of runs, where such tools take the place of the server's action. */
export interface McpTool extends Pick<Action, keyof typeof common>, Pick<McpAction, "url" | "headers"> {
  kind: "mcp_tool";
  /** The name of the server's action. */
  server: string;
  /** The server's own name for it. */
  tool: string;
}

export type Callable = Action | CodeAction | WorkflowAction | SkillAction | McpTool;
