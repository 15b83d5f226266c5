import { createTransport } from "nodemailer";
import { Misconfigured } from "../../../shared/errors.ts";
import { composeEmail } from "../../../shared/review/email.ts";
import type { WorkerContext } from "../context.ts";
import type { Channel } from "./channel.ts";
import { type Letter, writeLetter } from "./letter.ts";

/** The defaults wait for minutes. */
const TIMEOUTS = { connectionTimeout: 15_000, socketTimeout: 60_000 };

export function emailChannel({ config: { SMTP_URL, SMTP_FROM, showLink } }: WorkerContext): Channel<Letter> {
  const transport = SMTP_URL ? createTransport({ url: SMTP_URL, ...TIMEOUTS }) : undefined;
  return {
    slots: 16,
    write: writeLetter,

    async send({ id, to, briefing, link }) {
      if (!transport && !showLink) throw new Misconfigured("no_smtp", "SMTP_URL is not set on the worker.");
      if (!transport) return void showLink?.(to, link);
      await transport.sendMail({
        from: SMTP_FROM,
        to: { name: "", address: to },
        // Keeps out-of-office replies, which may quote the link, from being sent.
        headers: { "Auto-Submitted": "auto-generated", "X-Pawl-Delivery": id },
        ...composeEmail(briefing, link),
      });
      return undefined;
    },

    classify(error) {
      const { permanent, code } = error as { permanent?: boolean; code?: string };
      // With no reply from the server, these two mean that nodemailer itself turned down an address or the message.
      return { isFinal: permanent ?? (code === "EENVELOPE" || code === "EMESSAGE") };
    },
  };
}
