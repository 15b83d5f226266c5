import { withoutThinking } from "../../../shared/protocols/embedded-json.ts";
import { modelOf } from "../../../shared/run/calls.ts";
import { quote } from "../../../shared/text.ts";
import type { LlmAction } from "../../../shared/workflow/action.ts";
import { promptOf } from "../../../shared/workflow/action-kinds.ts";
import { askModel } from "../models/ask.ts";
import { BLAMES_THE_REQUEST } from "../models/trouble.ts";
import { failure, type Invocation, type ToolOutcome } from "./tool.ts";

export async function runLlm(
  action: LlmAction,
  { context, connections, run, call, args, deadline, stay }: Invocation,
): Promise<ToolOutcome> {
  const text = promptOf(action, args);
  const outcome = await askModel(context, {
    run,
    owner: call.owner,
    connections,
    call,
    deadline,
    stay,
    model: modelOf(action, call),
    prompt: {
      messages: [{ role: "user", text }],
      tools: [],
      maxTokens: action.max_tokens,
      temperature: action.temperature,
    },
  });
  if ("held" in outcome) return outcome;
  if ("trouble" in outcome)
    return BLAMES_THE_REQUEST.has(outcome.trouble.code) ? failure(outcome.trouble.message) : outcome;

  const { reply, spend } = outcome;
  const output = withoutThinking(reply.text);
  if (reply.finish === "refused") return { ...failure(`The model refused. ${quote(output)}`.trim()), spend };
  if (reply.finish === "cut") {
    return { observation: { ok: false, output, prose: true, incomplete: "it was cut off at max_tokens" }, spend };
  }
  return output.trim()
    ? { observation: { ok: true, output, prose: true }, spend }
    : { ...failure("The model's reply was empty."), spend };
}
