import type { JsonObject } from "../json.ts";

export const APIS = ["chat", "responses"] as const;
export type Api = (typeof APIS)[number];

export interface ToolSpec {
  name: string;
  description?: string;
  parameters: JsonObject;
}

export interface ToolCall {
  /** The id that pairs a call with its result on the wire. */
  id: string;
  name: string;
  arguments: string;
  /** Vendor fields that the provider wants back, as JSON. */
  native?: string;
}

export interface Utterance {
  text: string;
  calls: ToolCall[];
  /** The rest of the provider's message (reasoning, signatures), as JSON. Only its own protocol can read it. */
  native?: string;
  /** The text that `text` and `calls` were read from, if the call was written in it. */
  written?: string;
}

/** A conversation in no provider's words. A message never changes once it is in a history. */
export type Message =
  | { role: "system" | "user"; text: string }
  | ({ role: "assistant"; api: Api; provider?: string } & Utterance)
  | { role: "tool"; id: string; text: string };

export interface Prompt {
  messages: Message[];
  tools: ToolSpec[];
  maxTokens?: number;
  temperature?: number;
}

/** Who is asked, and how. */
export interface Addressee {
  provider: string;
  api: Api;
  model: string;
  stream?: boolean;
  /** The server knows the token limit only as `max_tokens`. */
  legacyMaxTokens?: boolean;
  /** The model does not reason, and turns down a request for its reasoning. */
  withoutReasoning?: boolean;
  /** The model turns down a temperature. */
  withoutTemperature?: boolean;
  /** Tools are described, and called, in the messages' text. */
  inText?: boolean;
}

export interface Tokens {
  input: number;
  output: number;
  /** The part of `input` that the provider had in its cache. */
  cached?: number;
}

export interface ModelReply extends Utterance {
  /** `cut`: it ran out of tokens. `calls`: it says that it called tools. */
  finish: "stop" | "calls" | "cut" | "refused";
  tokens: Tokens;
}

/** A successful status with no reply in it. */
export interface NoReply {
  error: { message: string; code?: string; type?: string };
}

export interface Protocol {
  path: string;
  /** The request's body, as JSON. */
  write(prompt: Prompt, addressee: Addressee): Buffer;
  read(document: JsonObject): ModelReply | NoReply;
  /** The document that a stream's events add up to. */
  assemble(events: JsonObject[]): JsonObject;
  /** The text that one event of a stream adds to the message. */
  fragment(event: JsonObject): string;
  /** The reasoning that a provider disclosed beside its message. */
  reasoning(native: string): string;
}
