import { type Client, createClient } from "../../../shared/client/client.ts";
import { invalid } from "../../../shared/errors.ts";

/** A client for PAWL_URL and PAWL_API_KEY. Unset, they mean a local `pawl dev` and its organisation `local`. */
export function connect({ PAWL_URL, PAWL_API_KEY, PORT }: NodeJS.ProcessEnv = process.env): Client {
  const url = PAWL_URL || `http://127.0.0.1:${PORT || 3009}`;
  const apiKey = PAWL_API_KEY?.trim();
  if (!/^https?:\/\/[^@?#]+$/i.test(url) || !URL.canParse(url))
    throw invalid({ field: "PAWL_URL", message: "must be an http:// or https:// address with no password or query" });
  if (apiKey && !/^[!-~]+$/.test(apiKey))
    throw invalid({ field: "PAWL_API_KEY", message: "must be one key, as `pawl keys create` prints it" });
  return createClient(apiKey ? { url, apiKey } : { url, org: "local" });
}
