import { createTransport } from "nodemailer";
import type { Config } from "../../../shared/config.ts";
import { Misconfigured } from "../../../shared/errors.ts";
import { brief } from "../../../shared/review/briefing.ts";
import { composeEmail } from "../../../shared/review/email.ts";
import type { Channel } from "./channel.ts";

/** The defaults wait for minutes. */
const TIMEOUTS = { connectionTimeout: 15_000, greetingTimeout: 30_000, socketTimeout: 60_000 };

export function emailChannel({ SMTP_URL, SMTP_FROM, showLink }: Config): Channel {
  const transport = SMTP_URL ? createTransport({ url: SMTP_URL, ...TIMEOUTS }) : undefined;
  return {
    async send({ id, run, notice: { approval, occasion, recipient }, link }) {
      if (!transport && !showLink) throw new Misconfigured("no_smtp", "SMTP_URL is not set on the worker.");
      if (!transport) return void showLink?.(recipient.to, link);
      await transport.sendMail({
        from: SMTP_FROM,
        to: { name: "", address: recipient.to },
        // Keeps out-of-office replies, which may quote the link, from being sent.
        headers: { "Auto-Submitted": "auto-generated", "X-Pawl-Delivery": id },
        ...composeEmail(brief(run, approval, occasion), link),
      });
      return undefined;
    },

    classify(error) {
      const { responseCode, code } = error as { responseCode?: number; code?: string };
      // With no reply from the server, these two mean that nodemailer itself turned down an address or the message.
      return { isFinal: responseCode ? responseCode >= 500 : code === "EENVELOPE" || code === "EMESSAGE" };
    },
  };
}
