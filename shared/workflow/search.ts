import type { Problem } from "../errors.ts";
import { asString, isObject, type Json, type JsonObject, toJson } from "../json.ts";
import type { SearchAction } from "./action.ts";
import { lookUp } from "./template.ts";

type SearchResult = { title: string; url: string; snippet: string };

interface Search {
  query: string;
  count: number;
  isSafe: boolean | undefined;
}

/** How one search engine is asked, and where its reply keeps what. */
interface Engine {
  /** Its own service, if it has one. */
  url?: string;
  path: string;
  method: "GET" | "POST";
  /** They go to the query of a GET, and to the body of a POST. */
  fields(search: Search): Record<string, string | number | boolean | undefined>;
  authorise(key: string): Record<string, string>;
  /** The entries of a reply, or undefined if it is no reply of this engine's. */
  entries(reply: JsonObject): Json | undefined;
  snippet: string;
  /** What to do about a 403. */
  repair: string;
}

const bearer = (key: string): Record<string, string> => ({ authorization: `Bearer ${key}` });
const CHECK_THE_KEY = "Check its api_key and the plan's quota";

const ENGINES: Record<SearchAction["engine"], Engine> = {
  searxng: {
    path: "/search",
    method: "GET",
    fields: ({ query, isSafe }) => ({ q: query, format: "json", safesearch: choose(isSafe, "2", "0") }),
    authorise: bearer,
    entries: (reply) => reply.results,
    snippet: "content",
    repair: "Check that the instance lists json under search.formats in its settings.yml, and lets Pawl in",
  },
  brave: {
    url: "https://api.search.brave.com",
    path: "/res/v1/web/search",
    method: "GET",
    fields: ({ query, count, isSafe }) => ({
      q: query,
      count,
      safesearch: choose(isSafe, "strict", "off"),
      text_decorations: false,
    }),
    authorise: (key) => ({ "x-subscription-token": key }),
    // With nothing found, `web` is left out.
    entries: (reply) => lookUp(reply, "web.results") ?? (reply.error ? undefined : []),
    snippet: "description",
    repair: CHECK_THE_KEY,
  },
  tavily: {
    url: "https://api.tavily.com",
    path: "/search",
    method: "POST",
    fields: ({ query, count, isSafe }) => ({ query, max_results: count, safe_search: isSafe || undefined }),
    authorise: bearer,
    entries: (reply) => reply.results,
    snippet: "content",
    repair: CHECK_THE_KEY,
  },
};

function choose(isOn: boolean | undefined, on: string, off: string): string | undefined {
  if (isOn === undefined) return undefined;
  return isOn ? on : off;
}

export const engineOf = (action: SearchAction): Engine => ENGINES[action.engine];

/**
 * The name in the vault of an action's own key. No `orgconfig:` reference can spell it. A run pins the address and not
 * the key, so the name holds the address: a key that was saved for another service never goes to the pinned one.
 */
export const searchKeyName = ({ action_name, engine, url }: SearchAction): string =>
  `actions/${action_name}/${engine}/${url ?? ""}`;

export function checkSearchAction(action: SearchAction): Problem[] {
  if (action.url !== undefined) return [];
  if (!engineOf(action).url)
    return [{ field: "url", message: `is required for ${action.engine}: give your instance's` }];
  return action.api_key || action.has_api_key
    ? []
    : [{ field: "api_key", message: `is required for ${action.engine}` }];
}

export function buildSearchRequest(
  action: SearchAction,
  query: string,
  base: URL,
  key: string | undefined,
): { url: URL; method: string; headers: Record<string, string>; body?: string } {
  const { path, method, fields, authorise } = engineOf(action);
  const given = fields({ query, count: action.num_results, isSafe: action.safe_search });
  const url = new URL(base);
  url.pathname = url.pathname.replace(/\/$/, "") + path;
  const headers = { accept: "application/json", ...(key && authorise(key)) };
  if (method === "POST")
    return { url, method, headers: { ...headers, "content-type": "application/json" }, body: toJson(given) };
  for (const [name, value] of Object.entries(given)) if (value !== undefined) url.searchParams.set(name, `${value}`);
  return { url, method, headers };
}

/** Undefined if the reply is not a list of results. */
export function resultsIn(action: SearchAction, reply: JsonObject): SearchResult[] | undefined {
  const { entries, snippet } = engineOf(action);
  const found = entries(reply);
  if (!Array.isArray(found)) return undefined;
  return found
    .filter(isObject)
    .map((entry) => ({ title: asString(entry.title), url: asString(entry.url), snippet: asString(entry[snippet]) }))
    .filter(({ url }) => url)
    .slice(0, action.num_results);
}
