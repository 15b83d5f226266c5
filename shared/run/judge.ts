import { describeProblems } from "../errors.ts";
import { asObject, type JsonObject, toText, tryParse } from "../json.ts";
import { LIMITS } from "../limits.ts";
import { memoize } from "../memoize.ts";
import type { ModelReply, ToolCall, ToolSpec } from "../protocols/protocol.ts";
import { quote } from "../text.ts";
import { COMPLETE, PAUSE } from "../workflow/built-in-tools.ts";
import { compileSchema } from "../workflow/json-schema.ts";
import { boundArguments, findTool, type Tool } from "../workflow/plan.ts";
import { parseArguments, withoutThinking } from "./arguments.ts";
import { timeoutOf } from "./calls.ts";
import type { RecordedCall, ReplyEntry } from "./entries.ts";
import { admit, invalidArguments, type Ruling } from "./gate.ts";
import { toolsOffered } from "./history.ts";
import type { Agent, Run } from "./state.ts";

type Judgement = Pick<ReplyEntry, "calls" | "answers" | "complaint" | "failure">;

const CUT_OFF = "Your reply was cut off at the length limit, so none of it was used. Send a shorter one.";
const NOTHING_USABLE = `Your reply held neither an answer nor a tool call. Call a tool, or ${COMPLETE}.`;
const CALL_IN_TEXT = "You wrote a tool call as text, so it did not run. Make it through the tool-calling interface.";
const REFUSED = "Your reply was a refusal, so none of it was used. Try again if you can.";

/** Decides what a reply amounts to, and what becomes of each call in it. */
export function judge(run: Run, agent: Agent, reply: ModelReply, now: number): Judgement {
  if (reply.finish === "refused") {
    const message = `The model refused, or the provider's content filter stopped it. ${quote(reply.text)}`.trim();
    return { calls: [], complaint: REFUSED, failure: { code: "model_refused", message } };
  }
  if (reply.calls.length > LIMITS.callsPerReply) {
    return { calls: [], complaint: `None of your calls ran: make at most ${LIMITS.callsPerReply} at once.` };
  }
  if (reply.calls.length === 0) {
    const complaint = complaintAboutText(agent, reply);
    return complaint ? { calls: [], complaint } : { calls: [], answers: true };
  }

  const calls: RecordedCall[] = [];
  for (const call of reply.calls) {
    // A cut reply may hold half of a plan, or arguments that look whole only because they had not begun.
    const ruling = reply.finish === "cut" ? { rejection: CUT_OFF } : rule(run, agent, call, calls, reply, now);
    calls.push({ ...call, id: wireId(run, agent, call, calls), ...ruling });
  }
  return calls[0]?.name === COMPLETE && !calls[0].rejection ? { calls, answers: true } : { calls };
}

function complaintAboutText(agent: Agent, reply: ModelReply): string | undefined {
  const text = withoutThinking(reply.text).trim();
  if (reply.finish === "cut") return CUT_OFF;
  if (!text || reply.finish === "calls") return NOTHING_USABLE;
  return isCallInText(agent, text) ? CALL_IN_TEXT : undefined;
}

/** A server without a parser for its model's tool calls passes them on as text, which must not pass as the answer. */
function isCallInText(agent: Agent, text: string): boolean {
  if (/^(<tool_call>|\[TOOL_CALLS\]|<function[=_]|<\|python_tag\|>)|<\/tool_call>$/.test(text)) return true;
  // The whole text, or a fenced block that it ends with.
  const last = text.endsWith("```") ? (text.split("```").at(-2) ?? "").replace(/^\w+/, "") : text;
  const [first] = /^\s*[[{]/.test(last) ? [tryParse(last)].flat() : [];
  const call = asObject(asObject(first).function ?? first);
  return (
    (call.arguments ?? call.parameters) !== undefined && toolsOffered(agent).some((tool) => tool.name === call.name)
  );
}

/** The provider's id if it is fit to send back. A new one has nine letters and digits, which the strictest demand. */
function wireId(run: Run, agent: Agent, { id }: ToolCall, earlier: ToolCall[]): string {
  const isTaken = (candidate: string): boolean =>
    agent.wireIds.has(candidate) || earlier.some((call) => call.id === candidate);
  let candidate = id.trim() && id.length <= 40 ? id : "";
  for (let n = (run.head + 1) * LIMITS.callsPerReply; !candidate || isTaken(candidate); n++) {
    candidate = `c${n.toString(36).padStart(8, "0")}`;
  }
  return candidate;
}

function rule(run: Run, agent: Agent, call: ToolCall, earlier: RecordedCall[], reply: ModelReply, now: number): Ruling {
  const offered = toolsOffered(agent);
  const spec = offered.find(({ name }) => name === call.name);
  if (!spec) {
    const names = offered.map(({ name }) => name).join(", ");
    return { rejection: `There is no tool named ${JSON.stringify(quote(call.name, 100))}. The tools are: ${names}.` };
  }

  const given = parseArguments(call);
  if (typeof given === "string") return invalidArguments(given);
  const tool = findTool(agent.step, call.name);
  if (tool) return ruleOnAction(run, agent, tool, given, earlier, now);

  const problem = checkBuiltIn(spec, given);
  if (problem) return invalidArguments(problem);
  if (call.name === PAUSE) return { hold: "question" };
  if (call.name !== COMPLETE) return { deadline: now + timeoutOf(undefined) };
  return reply.calls.length > 1
    ? { rejection: `Read the other calls' results first, then call ${COMPLETE} alone.` }
    : {};
}

function ruleOnAction(
  run: Run,
  agent: Agent,
  tool: Tool,
  given: JsonObject,
  earlier: RecordedCall[],
  now: number,
): Ruling {
  const name = tool.action.action_name;
  const admitted = earlier.filter((call) => !call.rejection);
  const made = (agent.callCounts.get(name) ?? 0) + admitted.filter((call) => call.name === name).length;
  if (made >= (tool.maxCalls ?? Number.POSITIVE_INFINITY)) {
    return { rejection: `The call did not run: ${name} has reached its limit (max_calls is ${tool.maxCalls}).` };
  }
  const siblings = admitted.filter((call) => findTool(agent.step, call.name)?.action.kind === "workflow").length;
  return admit(run, agent, tool, { ...given, ...boundArguments(tool, agent.scope) }, siblings, now);
}

const builtInValidator = memoize((spec: ToolSpec) => compileSchema(spec.parameters));

/** Models send null for what they leave out, and a number or an object as their answer. Neither is worth a turn. */
function checkBuiltIn(spec: ToolSpec, given: JsonObject): string {
  const stated = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  if (stated.answer !== undefined) stated.answer = toText(stated.answer).trim();
  return stated.answer === "" ? "answer: must not be empty" : describeProblems(builtInValidator(spec)(stated));
}
