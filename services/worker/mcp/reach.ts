// The way to a server, and what it means when that fails.
import { Misconfigured } from "../../../shared/errors.ts";
import { asObject, toText } from "../../../shared/json.ts";
import { AddressRefused } from "../../../shared/net/dispatchers.ts";
import { retryAfterMs } from "../../../shared/net/retry-after.ts";
import type { Trouble } from "../../../shared/run/backoff.ts";
import type { Redact } from "../../../shared/secrets/redact.ts";
import type { Vault } from "../../../shared/secrets/vault.ts";
import { messageOf, quote } from "../../../shared/text.ts";
import type { McpAction, McpTool } from "../../../shared/workflow/action.ts";
import { routeOf } from "../../../shared/workflow/mcp/server.ts";
import { prepare } from "../tools/http.ts";
import type { Delivery } from "./deliver.ts";
import type { Address } from "./session.ts";

/** The address with its secrets as they are now, and what removes them from anything that the server says. */
export function reach(action: McpAction | McpTool, vault: Vault): { address: Address; redact: Redact } {
  const route = routeOf(action);
  const prepared = prepare(route, {}, vault);
  if ("unplaceable" in prepared)
    throw new Misconfigured(
      "invalid_header",
      `A secret of ${route.action_name} cannot be sent. ${prepared.unplaceable}.`,
    );
  const { url, headers } = prepared.request;
  return { address: { url, headers }, redact: prepared.redact };
}

/** Why a server gave no session or no list of tools, classed by who must react. */
export function troubleWith(server: string, delivery: Delivery, redact: Redact): Trouble {
  const trouble = (kind: Trouble["class"], code: string, what: string, detail: string, repair = ""): Trouble => ({
    class: kind,
    code,
    message: `The MCP server ${server} ${what} (${quote(redact(detail), 500).trim()}).${repair}`,
  });
  const down = (detail: string): Trouble => trouble("outage", "mcp_unavailable", "is unavailable", detail);

  if ("response" in delivery) {
    const said = toText(asObject(delivery.response.error).message ?? "its reply holds no list of tools");
    return trouble("garbled", "mcp_error", "gave an error", said);
  }
  const { exchange } = delivery;
  if (exchange.kind !== "answered") {
    if (!(exchange.error instanceof AddressRefused)) return down(messageOf(exchange.error));
    return trouble("misconfigured", "address_refused", "may not be called", exchange.error.message);
  }
  const { status, headers, body, incomplete } = exchange;
  if (status < 300 && incomplete) return down(`its reply broke off: ${incomplete}`);
  const said = `HTTP ${status} ${headers.location ? `to ${headers.location}, not followed` : body}`;
  if (status === 408 || status === 429 || status >= 500)
    return { ...down(said), retryAfterMs: retryAfterMs(headers["retry-after"], Date.now()) };
  if (status === 401 || status === 403)
    return trouble("misconfigured", "mcp_unauthorized", "refused access", said, " Mend the key in its headers.");
  const repair = " Its url must be a streamable HTTP endpoint, which often ends in /mcp.";
  return trouble("misconfigured", "mcp_not_found", "does not speak MCP at this address", said, repair);
}
