import { RawJson } from "../../json.ts";
import { PROTOCOLS } from "../../protocols/protocols.ts";
import { isoTime } from "../../text.ts";
import type { EntryOf } from "../entries.ts";
import { promptFor } from "../history.ts";
import { agentOf, iterationsOf, type Run } from "../state.ts";
import type { IterationView } from "./schemas.ts";
import { viewCost } from "./status.ts";

const raw = (json: string | undefined): RawJson | undefined => (json === undefined ? undefined : new RawJson(json));

/** The exchange that produced `reply`, rebuilt from the run as it stood just before. */
export function viewIteration(before: Run, reply: EntryOf<"reply">): IterationView {
  const { input, output, usd } = reply.spend;
  return {
    run_id: before.id,
    iteration: iterationsOf(before) + 1,
    provider: reply.provider,
    api: reply.api,
    request: new RawJson(PROTOCOLS[reply.api].write(promptFor(before, agentOf(before, reply.step)), reply)),
    reply: {
      content: reply.text,
      tool_calls: reply.calls.map(({ id, name, arguments: text, native }) => ({
        id,
        name,
        arguments: text,
        native: raw(native),
      })),
      native: raw(reply.native),
    },
    usage: { input_tokens: input, output_tokens: output, total_tokens: input + output, cost_usd: viewCost(usd) },
    timestamp: isoTime(reply.at),
  };
}
