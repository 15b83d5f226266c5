// One reply of a model, as each protocol carries it, streamed and not.
import { delta, messageItem, responds, streams } from "./model-wire.ts";
import { says } from "./replies.ts";
import type { Wire } from "./valid-history.ts";
import { fails, type Responder } from "./world.ts";

export interface Said {
  text?: string;
  reasoning?: string;
  /** `args` are sent as they are, and `more` are a vendor's fields. */
  calls?: { id?: string; name: string; args: unknown; more?: object }[];
  ending?: "cut" | "refused";
}

const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];

const chatCall = ({ id, name, args, more }: Wire) => ({
  id,
  type: "function",
  function: { name, arguments: args },
  ...more,
});
const textField = ({ ending }: Said) => (ending === "refused" ? "refusal" : "content");
const finishOf = ({ ending, calls }: Said) => (ending === "cut" ? "length" : calls ? "tool_calls" : "stop");

function chatReply(said: Said) {
  const { text = null, reasoning, calls } = said;
  const message = { [textField(said)]: text, reasoning_content: reasoning, tool_calls: calls?.map(chatCall) };
  return says(message, finishOf(said));
}

function chatEvents(said: Said): object[] {
  const inHalves = (field: string, text?: string) => (text ? halves(text).map((half) => delta({ [field]: half })) : []);
  const pieces = (said.calls ?? []).flatMap((call, index) => {
    const [first, ...rest] = typeof call.args === "string" ? halves(call.args) : [call.args];
    const later = rest.map((half) => ({ index, function: { arguments: half } }));
    return [{ index, ...chatCall({ ...call, args: first }) }, ...later];
  });
  return [
    ...inHalves("reasoning_content", said.reasoning),
    ...inHalves(textField(said), said.text),
    ...pieces.map((piece) => delta({ tool_calls: [piece] })),
    delta({}, finishOf(said)),
  ];
}

function response({ text, reasoning, calls = [], ending }: Said) {
  const refusal = ending === "refused" && { content: [{ type: "refusal", refusal: text }] };
  const output = [
    ...(reasoning ? [{ type: "reasoning", id: "rs_1", summary: [], encrypted_content: reasoning }] : []),
    ...(text ? [messageItem(text, { ...refusal })] : []),
    ...calls.map(({ id, name, args, more }) => ({
      type: "function_call",
      call_id: id,
      name,
      arguments: args,
      ...more,
    })),
  ];
  const cut = ending === "cut" && { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } };
  return { ...responds(...output), ...cut };
}

function responsesEvents(said: Said): object[] {
  const whole = response(said);
  const items = whole.output.map((item) => ({ type: "response.output_item.done", item }));
  return [...items, { type: `response.${whole.status}`, response: whole }];
}

const PROTOCOLS = [
  {
    api: "chat",
    whole: chatReply,
    events: chatEvents,
    failure: (error: object) => ({ error }),
    /** What a request holds of a reply that is sent back. */
    echo: (said: Said): object[] => [chatReply(said).choices[0].message],
  },
  {
    api: "responses",
    whole: response,
    events: responsesEvents,
    failure: (error: object) => ({ type: "response.failed", response: { error } }),
    echo: (said: Said): object[] => response(said).output,
  },
];

export const WIRES = PROTOCOLS.flatMap(({ api, whole, events, failure, echo }) =>
  [false, true].map((stream) => ({
    name: stream ? `${api}, streamed` : api,
    provider: { api, stream },
    echo,
    say: (said: Said): Responder => (stream ? streams(...events(said)) : fails(200, whole(said))),
    /** An error under status 200. */
    fail: (error: object): Responder => (stream ? streams(failure(error)) : fails(200, { error })),
    /** A stream that ends cleanly before its last event, whether or not one was asked for. */
    stopShort: (said: Said): Responder => streams(...events(said).slice(0, -1)),
  })),
);

/** A request's conversation as Chat Completions messages, whichever protocol carried it. */
export function asChat({ messages, input }: Wire): Wire[] {
  if (messages) return messages;
  const chat: Wire[] = [];
  for (const { type, role, content, call_id, name, arguments: args, output } of input) {
    if (role) chat.push({ role, content });
    if (type === "function_call_output") chat.push({ role: "tool", tool_call_id: call_id, content: output });
    if (type !== "function_call") continue;
    if (chat.at(-1).role !== "assistant") chat.push({ role: "assistant" });
    chat.at(-1).tool_calls = [...(chat.at(-1).tool_calls ?? []), chatCall({ id: call_id, name, args })];
  }
  return chat;
}
