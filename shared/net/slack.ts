import { LogLevel, WebClient } from "@slack/web-api";
import { sendableKey } from "../secrets/api-key.ts";
import type { Vault } from "../secrets/vault.ts";

export const SLACK_SECRETS = { botToken: "slack:bot_token", signingSecret: "slack:signing_secret" };

const ignore = (): void => {};
/** The client would print to the console, past the redaction that its errors get from their callers. */
const SILENT = {
  debug: ignore,
  info: ignore,
  warn: ignore,
  error: ignore,
  setLevel: ignore,
  setName: ignore,
  getLevel: () => LogLevel.ERROR,
};

/** A client that tries once. Left to its defaults it has no time-out, and retries for half an hour. */
export function slackClient(apiUrl: string, vault: Vault, timeoutMs: number): WebClient {
  const token = sendableKey(vault.get(SLACK_SECRETS.botToken), `The secret "${SLACK_SECRETS.botToken}"`);
  return new WebClient(token, {
    slackApiUrl: apiUrl,
    timeout: timeoutMs,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    logger: SILENT,
  });
}
