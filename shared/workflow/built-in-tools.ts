import type { JsonObject } from "../json.ts";
import type { ToolSpec } from "../protocols/protocol.ts";

export const COMPLETE = "__complete__";
export const PAUSE = "__pause_for_human__";
export const READ_RESULT = "__read_result__";

const takes = (properties: JsonObject, required: string[]): JsonObject => ({ type: "object", properties, required });

export const completeTool: ToolSpec = {
  name: COMPLETE,
  description: "Finish with your final answer. Call it alone.",
  parameters: takes(
    { answer: { type: "string" }, confidence: { type: "number", minimum: 0, maximum: 1 }, summary: { type: "string" } },
    ["answer"],
  ),
};

export const pauseTool: ToolSpec = {
  name: PAUSE,
  description: "Ask a person for approval or information, and wait for the reply.",
  parameters: takes(
    {
      question: { type: "string", minLength: 1 },
      options: { type: "array", items: { type: "string" } },
      context_summary: { type: "string" },
      urgency: { type: "string", description: "low, medium or high" },
    },
    ["question"],
  ),
};

/** Offered once a result has been too long to show whole. */
export const readResultTool: ToolSpec = {
  name: READ_RESULT,
  description: "Read more of a tool result that was too long to show whole.",
  parameters: takes({ result_id: { type: "string" }, offset: { type: "integer", minimum: 0 } }, [
    "result_id",
    "offset",
  ]),
};

export const BUILT_IN_TOOLS = [completeTool, pauseTool, readResultTool];

export const isBuiltIn = (name: string): boolean => BUILT_IN_TOOLS.some((tool) => tool.name === name);
