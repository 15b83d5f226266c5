import { Misconfigured } from "../../../shared/errors.ts";
import { isObject, toJson, tryParse } from "../../../shared/json.ts";
import { httpAddress } from "../../../shared/net/address.ts";
import type { Answered } from "../../../shared/net/exchange.ts";
import { sendableKey } from "../../../shared/secrets/api-key.ts";
import type { Redact } from "../../../shared/secrets/redact.ts";
import type { Vault } from "../../../shared/secrets/vault.ts";
import { quote } from "../../../shared/text.ts";
import type { SearchAction } from "../../../shared/workflow/action.ts";
import { isSafeToRepeat } from "../../../shared/workflow/action-kinds.ts";
import { buildSearchRequest, engineOf, resultsIn, searchKeyName } from "../../../shared/workflow/search.ts";
import { mapStrings } from "../../../shared/workflow/template.ts";
import { sendFor } from "./http.ts";
import { decode, interpret } from "./http-reply.ts";
import { failure, type Invocation, type ToolOutcome } from "./tool.ts";

const REFUSALS = new Set([401, 402, 403, 432, 433]);
/** Brave gives these the statuses of a bad query and of a passing rate limit. */
const REFUSAL_CODES = /"code":\s*"(SUBSCRIPTION_TOKEN_INVALID|OPTION_NOT_IN_PLAN|QUOTA_LIMITED)"/;

/** The key, the plan or the instance's settings are at fault, so no other query would do better. */
const isRefusal = ({ status, body }: Answered): boolean => REFUSALS.has(status) || REFUSAL_CODES.test(body.toString());

export async function runSearch(action: SearchAction, invocation: Invocation): Promise<ToolOutcome> {
  const { vault } = invocation.connections;
  const query = String(invocation.args.query);
  const key = keyOf(action, vault);
  const base = httpAddress(vault.expand(action.url ?? engineOf(action).url ?? ""), `url of ${action.action_name}`);
  const outcome = await sendFor(invocation, buildSearchRequest(action, query, base, key));
  const redact: Redact = (text) => vault.redact(text, key ? [key] : []);

  if (outcome.kind === "answered" && outcome.status < 300) return read(action, query, outcome, redact);
  if (outcome.kind === "answered" && isRefusal(outcome)) {
    const said = `HTTP ${outcome.status} ${quote(redact(decode(outcome)), 500)}`.trim();
    const message = `${action.engine} refused the search of ${action.action_name} (${said}). ${engineOf(action).repair}, then retry the run.`;
    return { trouble: { class: "misconfigured", code: "search_refused", message } };
  }
  return interpret(
    { isSafe: isSafeToRepeat(action, invocation.args), onlyReads: true, passthrough: true },
    outcome,
    redact,
  );
}

function keyOf(action: SearchAction, vault: Vault): string | undefined {
  const name = searchKeyName(action);
  if (action.has_api_key && !vault.has(name)) {
    throw new Misconfigured(
      "missing_api_key",
      `The api_key of ${action.action_name} is gone: save the action with its key, and the engine and url that this run started with. Then retry the run.`,
    );
  }
  const key = vault.expand(action.has_api_key ? vault.get(name) : (action.api_key ?? ""));
  return sendableKey(key, `The api_key of ${action.action_name}`) || undefined;
}

function read(action: SearchAction, query: string, answered: Answered, redact: Redact): ToolOutcome {
  const passing = (reason: string): ToolOutcome => ({
    ...failure(`The search failed: ${quote(redact(reason), 500)}`),
    mayPass: {},
  });
  const text = decode(answered);
  const reply = tryParse(text);
  const results = isObject(reply) && resultsIn(action, reply);
  if (!results) return passing(answered.incomplete ?? `the reply is not ${action.engine}'s list of results: ${text}`);

  // SearXNG answers 200 when the engines behind it did not, which must not pass for "nothing was found".
  const silent = reply.unresponsive_engines;
  if (results.length === 0 && Array.isArray(silent) && silent.length > 0)
    return passing(`nothing was found, and these engines did not answer: ${toJson(silent)}`);
  return { observation: { ok: true, output: toJson({ query, results: mapStrings(results, redact) }) } };
}
