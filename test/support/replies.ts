// What a scripted model can say, as Chat Completions bodies.
const USAGE = { prompt_tokens: 100, completion_tokens: 20, total_tokens: 120 };
let callsMade = 0;

export function says(message: object, finish_reason: string | null = "stop") {
  return { choices: [{ index: 0, message: { role: "assistant", ...message }, finish_reason }], usage: USAGE };
}

/** Arguments given as a string are sent as they are. */
export function toolCall(name: string, args: object | string = {}) {
  const text = typeof args === "string" ? args : JSON.stringify(args);
  return { id: `call_${++callsMade}`, type: "function", function: { name, arguments: text } };
}

export const callsTools = (...tool_calls: object[]) => says({ content: null, tool_calls }, "tool_calls");
export const callsTool = (name: string, args: object | string = {}) => callsTools(toolCall(name, args));
export const answers = (content: string) => says({ content });
export const completes = (answer: string, more = {}) => callsTool("__complete__", { answer, ...more });
export const asks = (question: string, more = {}) => callsTool("__pause_for_human__", { question, ...more });
