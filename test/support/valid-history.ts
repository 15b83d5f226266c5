// biome-ignore lint/suspicious/noExplicitAny: tests read whatever JSON came over the wire
export type Wire = any;

/** Why a strict Chat Completions provider would turn these messages down, if it would. */
export function historyProblem(messages: Wire[]): string | undefined {
  const ids = new Set<string>();
  let owed: string[] = [];
  for (const message of messages) {
    if (message.role === "tool") {
      if (!owed.includes(message.tool_call_id)) return `a result for ${message.tool_call_id}, which is not owed one`;
      if (typeof message.content !== "string") return "a result that is not text";
      owed = owed.filter((id) => id !== message.tool_call_id);
      continue;
    }
    if (owed.length > 0) break;
    if (!message.content && !message.tool_calls?.length) return `an empty ${message.role} message`;
    for (const { id, function: called } of message.tool_calls ?? []) {
      if (!id || id.length > 40 || ids.has(id)) return `the call id "${id}" is empty, too long or used twice`;
      if (!/^[\w-]{1,64}$/.test(called.name)) return `the tool name "${called.name}" is invalid`;
      if (!isObjectText(called.arguments)) return `the arguments ${called.arguments} are not a JSON object as text`;
      ids.add(id);
      owed.push(id);
    }
  }
  return owed.length > 0 ? `no result for ${owed.join(", ")}` : undefined;
}

function isObjectText(text: unknown): boolean {
  try {
    return typeof text === "string" && JSON.parse(text).constructor !== Array && text.trim().startsWith("{");
  } catch {
    return false;
  }
}
