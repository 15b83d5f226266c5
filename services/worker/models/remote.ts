import { LIMITS } from "../../../shared/limits.ts";
import { readFragments } from "../../../shared/protocols/fragments.ts";
import { noReply } from "../../../shared/protocols/loose.ts";
import type { Addressee, ModelReply, Prompt } from "../../../shared/protocols/protocol.ts";
import { PROTOCOLS, readReply, writeRequest } from "../../../shared/protocols/protocols.ts";
import { HEAVY_BYTES } from "../../../shared/room.ts";
import type { Trouble } from "../../../shared/run/backoff.ts";
import type { Endpoint } from "./endpoint.ts";
import type { Hear } from "./live.ts";
import { troubleFromError, troubleFromReply } from "./trouble.ts";

/** What came of a request, and the form in which it was last sent. */
export interface Sent {
  outcome: ModelReply | Trouble;
  addressee: Addressee;
}

interface Listener {
  hear: Hear | undefined;
  /** Resolves once a reply of so many bytes may become text. */
  makeRoom(bytes: number): Promise<void> | undefined;
}

/** Asks a provider over HTTP. If it turns down a tuning parameter that this model lacks, it is asked again without. */
export async function askRemote(
  endpoint: Endpoint,
  prompt: Prompt,
  to: Addressee,
  deadline: number | undefined,
  listener: Listener,
): Promise<Sent> {
  const giveUpAt = Math.min(deadline ?? Infinity, Date.now() + endpoint.timeoutMs);
  // Many imitators ignore or refuse the newer name of the token limit, and reasoning models refuse the older.
  let addressee: Addressee = {
    ...to,
    legacyMaxTokens: prompt.maxTokens === undefined ? undefined : !endpoint.isOpenAi,
  };

  for (;;) {
    const outcome = await post(endpoint, writeRequest(prompt, addressee), to, giveUpAt, listener);
    const refuses = (parameter: RegExp): boolean =>
      "code" in outcome && outcome.code === "provider_rejected" && parameter.test(outcome.message);

    if (addressee.legacyMaxTokens && refuses(/max_completion_tokens/)) {
      addressee = { ...addressee, legacyMaxTokens: false };
    } else if (prompt.temperature !== undefined && !addressee.withoutTemperature && refuses(/\btemperature\b/)) {
      addressee = { ...addressee, withoutTemperature: true };
    } else if (to.api === "responses" && !addressee.withoutReasoning && refuses(/encrypted.content.*not supported/i)) {
      addressee = { ...addressee, withoutReasoning: true };
    } else if (addressee.stream && refuses(/\bstream(ing|_options)?\b/i)) {
      // Both go, since a stream without its options would not say how many tokens it took.
      addressee = { ...addressee, stream: undefined };
    } else return { outcome, addressee };
  }
}

async function post(
  { client }: Endpoint,
  json: Buffer,
  { api }: Addressee,
  deadline: number,
  { hear, makeRoom }: Listener,
): Promise<ModelReply | Trouble> {
  let bytes: Buffer;
  try {
    bytes = await client.send(PROTOCOLS[api].path, json, deadline - Date.now(), hear && readFragments(api, hear));
  } catch (error) {
    return troubleFromError(error, Date.now());
  }
  if (bytes.length >= HEAVY_BYTES) await makeRoom(bytes.length);
  const body = bytes.toString();
  // Bytes that are not UTF-8 grow threefold when they are decoded.
  const reply =
    Buffer.byteLength(body) > LIMITS.modelReplyBytes ? noReply("the reply is too large") : readReply(api, body);
  return "error" in reply ? troubleFromReply(reply) : reply;
}
