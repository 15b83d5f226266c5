import { WebAPIHTTPError, WebAPIPlatformError, WebAPIRateLimitedError, WebAPIRequestError } from "@slack/web-api";
import { Misconfigured } from "../../../shared/errors.ts";
import { retryAfterMs } from "../../../shared/net/retry-after.ts";
import { SLACK_SECRETS, slackClient } from "../../../shared/net/slack.ts";
import { composeCard } from "../../../shared/review/slack-blocks.ts";
import { messageOf } from "../../../shared/text.ts";
import type { WorkerContext } from "../context.ts";
import type { Channel } from "./channel.ts";
import { type Letter, writeLetter } from "./letter.ts";

const TIMEOUT_MS = 15_000;
/** Slack reports these with a 200, like the errors that are here to stay. */
const PASSING_ERRORS =
  /^(rate_?limited|internal_error|fatal_error|service_unavailable|request_timeout|team_added_to_org)$/;
/** The client also gives a reply that is not Slack's, such as a proxy's page, as Slack's error. */
const ERROR_CODE = /^[\w-]+$/;

const REPAIRS: [codes: RegExp, repair: string][] = [
  [/^(not_in_channel|channel_not_found|is_archived)$/, "check the channel, and invite the app to it"],
  [
    /^(invalid_auth|not_authed|token_revoked|token_expired|account_inactive|missing_scope)$/,
    `store a bot token with the scope chat:write as ${SLACK_SECRETS.botToken}`,
  ],
];

const codeOf = (error: unknown): string => (error instanceof WebAPIPlatformError && error.data.error) || "";

/** Throws the error again, with its cause or its repair if there is one. */
function explain(error: unknown): never {
  // The client's own message says no more than "fetch failed".
  if (error instanceof WebAPIRequestError)
    throw new Error(`Slack did not answer: ${messageOf(error.original.cause ?? error.original)}`);
  const code = codeOf(error);
  const repair = REPAIRS.find(([codes]) => codes.test(code))?.[1];
  throw repair ? new Misconfigured(code, `Slack answered ${code}: ${repair}, then send it again.`) : error;
}

export function slackChannel({ config }: WorkerContext): Channel<Letter> {
  return {
    slots: 16,
    write: writeLetter,

    async send({ to, briefing, reference, link, receipt, vault }) {
      const { chat } = slackClient(config.SLACK_API_URL, vault, TIMEOUT_MS);
      const card = { ...composeCard(briefing, reference, link), parse: "none" as const };
      if (receipt) return void (await chat.update({ ...receipt, ...card }).catch(explain));
      // Unfurling would have Slack fetch whatever address a model wrote.
      const { channel, ts } = await chat
        .postMessage({ channel: to, ...card, mrkdwn: false, unfurl_links: false, unfurl_media: false })
        .catch(explain);
      return ts ? { channel: channel ?? to, ts } : undefined;
    },

    classify(error) {
      if (error instanceof WebAPIRateLimitedError) return { isFinal: false, retryAfterMs: error.retryAfter * 1000 };
      if (error instanceof WebAPIHTTPError) {
        return {
          isFinal: error.statusCode < 500 && error.statusCode !== 408,
          retryAfterMs: retryAfterMs(error.headers["retry-after"], Date.now()),
        };
      }
      const code = codeOf(error);
      return { isFinal: ERROR_CODE.test(code) && !PASSING_ERRORS.test(code) };
    },
  };
}
