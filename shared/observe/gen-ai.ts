// What a span says, in the words of OpenTelemetry's conventions for generative AI.
import { createHash } from "node:crypto";
import { type Attributes, SpanKind } from "@opentelemetry/api";
import { toJson } from "../json.ts";
import type { Message, ModelReply, Utterance } from "../protocols/protocol.ts";
import { argumentsOf } from "../run/arguments.ts";
import { globalId, type LocalId } from "../run/entries.ts";
import type { Approval, Outcome, Run, Settlement } from "../run/state.ts";
import { viewCost } from "../run/views/status.ts";
import { splitModel } from "../workflow/provider.ts";
import type { Finished } from "./exporter.ts";
import { failureOf, type ModelCall, type ModelEnd, type Timing, type ToolAttempt, type ToolEnd } from "./observer.ts";

/** Makes a text fit to leave the process. */
type Clean = (text: string) => string;

/** `content` is what users, models and tools said. It is written only if the operator has asked for it. */
export type Described = Finished & { content?: (clean: Clean) => Attributes };

const digest = (text: string, length: number): string =>
  createHash("sha256").update(text).digest("hex").slice(0, length);

export const traceIdOf = (topRunId: string): string => digest(topRunId, 32);
const runSpanId = (runId: string): string => digest(`${runId} run`, 16);
const callSpanId = (runId: string, call: LocalId, attempt: number): string => digest(`${runId} ${call} ${attempt}`, 16);

const FINISH_REASONS: Record<ModelReply["finish"], string> = {
  stop: "stop",
  calls: "tool_call",
  cut: "length",
  refused: "content_filter",
};

/** From the run's acceptance to its end. Since a span is sent once, each retry is another, below the first. */
export function runSpan(run: Run, outcome: Outcome, endedAt: number): Described {
  const { id, parent, workflow, spend } = run;
  const earlierEnd = run.milestones.filter(({ type }) => type === "ended").at(-2);
  const startedAt = earlierEnd?.at ?? run.createdAt;
  return {
    name: "invoke_agent",
    id: earlierEnd ? undefined : runSpanId(id),
    parentId: earlierEnd ? runSpanId(id) : parent && callSpanId(parent.runId, parent.call, 1),
    startedAt,
    tookMs: endedAt - startedAt,
    error: outcome.status === "failed" ? outcome.cause.code : undefined,
    attributes: {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.provider.name": "pawl",
      "gen_ai.agent.id": workflow?.id,
      "gen_ai.agent.version": workflow?.version?.toString(),
      "pawl.run.status": outcome.status,
      "pawl.run.iterations": run.turns.length,
      // Not under `gen_ai.usage`, which back ends would add to that of the `chat` spans.
      "pawl.run.tokens": spend.input + spend.output,
      "pawl.run.cost_usd": viewCost(spend.usd) ?? undefined,
    },
  };
}

export function chatSpan(asked: ModelCall, end: ModelEnd, timing: Timing): Described {
  const { run, owner, prompt, call } = asked;
  const { provider, model } = splitModel(asked.model);
  const answered = "reply" in end ? end : undefined;
  const finish = answered && FINISH_REASONS[answered.reply.finish];
  return {
    name: `chat ${model}`,
    kind: SpanKind.CLIENT,
    parentId: call ? callSpanId(run.id, call.id, call.attempts) : runSpanId(run.id),
    ...timing,
    error: "trouble" in end ? end.trouble.code : undefined,
    attributes: {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": provider,
      "gen_ai.request.model": model,
      "gen_ai.request.max_tokens": prompt.maxTokens,
      "gen_ai.request.temperature": prompt.temperature,
      "gen_ai.response.finish_reasons": finish && [finish],
      "gen_ai.usage.input_tokens": answered?.spend.input,
      "gen_ai.usage.output_tokens": answered?.spend.output,
      "pawl.step.id": owner.id,
      "pawl.cost_usd": answered?.spend.usd ?? undefined,
    },
    content(clean) {
      // The earlier messages are on earlier spans. Repeating them would grow with the square of the run's length.
      const news = prompt.messages.slice(prompt.messages.findLastIndex(({ role }) => role === "assistant") + 1);
      const said = answered && { role: "assistant", parts: partsSaid(answered.reply, clean), finish_reason: finish };
      return {
        "gen_ai.input.messages": JSON.stringify(news.map((each) => ({ role: each.role, parts: partsOf(each, clean) }))),
        "gen_ai.output.messages": said && JSON.stringify([said]),
      };
    },
  };
}

function partsOf(message: Message, clean: Clean): object[] {
  if (message.role === "tool") return [{ type: "tool_call_response", id: message.id, response: clean(message.text) }];
  return [{ type: "text", content: clean(message.text) }];
}

function partsSaid({ text, calls }: Utterance, clean: Clean): object[] {
  return [
    ...(text ? [{ type: "text", content: clean(text) }] : []),
    ...calls.map((call) => ({
      type: "tool_call",
      id: call.id,
      name: clean(call.name),
      arguments: clean(call.arguments),
    })),
  ];
}

export function toolSpan({ run, call, attempt }: ToolAttempt, end: ToolEnd, timing: Timing): Described {
  return {
    name: `execute_tool ${call.asked.name}`,
    id: callSpanId(run.id, call.id, attempt),
    parentId: runSpanId(run.id),
    ...timing,
    error: failureOf(end),
    attributes: {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": call.asked.name,
      "gen_ai.tool.call.id": globalId(run.id, call.id),
      "pawl.step.id": call.owner.id,
      "pawl.tool.attempt": attempt,
    },
    content: (clean) => ({
      "gen_ai.tool.call.arguments": clean(toJson(argumentsOf(call) ?? {})),
      "gen_ai.tool.call.result": "observation" in end ? clean(end.observation.output) : undefined,
    }),
  };
}

/** The conventions have no word for a wait on a person, which would otherwise be a gap in the trace. */
export function approvalSpan(run: Run, { id, kind, askedAt }: Approval, { status, at }: Settlement): Described {
  return {
    name: `approval ${kind}`,
    parentId: runSpanId(run.id),
    startedAt: askedAt,
    tookMs: at - askedAt,
    attributes: { "pawl.approval.id": globalId(run.id, id), "pawl.approval.status": status },
  };
}
