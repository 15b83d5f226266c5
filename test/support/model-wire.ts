// What a scripted model can say beyond plain Chat Completions bodies: Responses, and the streams of both.
import type { Wire } from "./valid-history.ts";
import { fails, type Responder } from "./world.ts";

/** An event given as a string is sent as it is. */
export const sse = (...events: (object | string)[]) =>
  events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`).join("");

export const streams = (...events: (object | string)[]): Responder =>
  fails(200, sse(...events), { "content-type": "text/event-stream" });

export const delta = (fields: object, finish_reason: string | null = null) => ({
  choices: [{ index: 0, delta: fields, finish_reason }],
});

/** A plain body as a stream of one piece. */
export const streamed = ({ choices: [{ message, finish_reason }], usage }: Wire): Responder =>
  streams({ ...delta(message, finish_reason), usage }, "[DONE]");

/** One streamed piece of a call. `marks` are its `id`, its `index` and any vendor field. */
export const callPiece = (marks: object, name: string | undefined, fragment: string) =>
  delta({ tool_calls: [{ ...marks, function: { name, arguments: fragment } }] });

export const responds = (...output: object[]) => ({
  status: "completed",
  error: null,
  output,
  usage: { input_tokens: 100, output_tokens: 20 },
});

export const messageItem = (text: string, more = {}) => ({
  type: "message",
  role: "assistant",
  content: [{ type: "output_text", text, annotations: [] }],
  ...more,
});

export const callItem = (call_id: string, name: string, args: object = {}) => ({
  type: "function_call",
  id: `fc_${call_id}`,
  call_id,
  name,
  arguments: JSON.stringify(args),
});

export const reasoningItem = (summary: string) => ({
  type: "reasoning",
  id: "rs_1",
  summary: [{ type: "summary_text", text: summary }],
  encrypted_content: "c2VhbGVkIHRob3VnaHQ=",
});

/** A body that never ends, though it is never silent for long. */
export const trickles: Responder = (_, response) => {
  response.writeHead(200).write('{"choices":');
  const drip = setInterval(() => response.write(" "), 20);
  response.on("close", () => clearInterval(drip));
};
