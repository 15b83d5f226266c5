import { WebAPIHTTPError, WebAPIPlatformError, WebAPIRateLimitedError } from "@slack/web-api";
import type { Config } from "../../../shared/config.ts";
import { retryAfterMs } from "../../../shared/net/retry-after.ts";
import { slackClient } from "../../../shared/net/slack.ts";
import { brief } from "../../../shared/review/briefing.ts";
import { composeCard } from "../../../shared/review/slack-blocks.ts";
import type { Channel } from "./channel.ts";

const TIMEOUT_MS = 15_000;
/** Slack reports these with a 200, like the errors that are here to stay. */
const PASSING_ERRORS = /^(rate_?limited|internal_error|fatal_error|service_unavailable|request_timeout)$/;

export function slackChannel({ SLACK_API_URL }: Config): Channel {
  return {
    async send({ id, run, notice: { approval, occasion, recipient }, link, vault, receipt }) {
      const { chat } = slackClient(SLACK_API_URL, vault, TIMEOUT_MS);
      const card = { ...composeCard(brief(run, approval, occasion), id, link), parse: "none" as const };
      if (receipt) return void (await chat.update({ ...receipt, ...card }));
      // Unfurling would have Slack fetch whatever address a model wrote.
      const { channel, ts } = await chat.postMessage({
        channel: recipient.to,
        ...card,
        mrkdwn: false,
        unfurl_links: false,
        unfurl_media: false,
      });
      return ts ? { channel: channel ?? recipient.to, ts } : undefined;
    },

    classify(error) {
      if (error instanceof WebAPIRateLimitedError) return { isFinal: false, retryAfterMs: error.retryAfter * 1000 };
      if (error instanceof WebAPIHTTPError) {
        return {
          isFinal: error.statusCode < 500,
          retryAfterMs: retryAfterMs(error.headers["retry-after"], Date.now()),
        };
      }
      return { isFinal: error instanceof WebAPIPlatformError && !PASSING_ERRORS.test(error.data.error) };
    },
  };
}
