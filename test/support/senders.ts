// The headers of each kind of sender, made from its specification and with none of Pawl's code.
import { createHmac, randomUUID } from "node:crypto";

type Body = string | Buffer;
type Sender = (secret: string, body: Body, event: { id: string; at?: number }) => Record<string, string>;

const hmac = (key: Body, prefix: string, body: Body) => createHmac("sha256", key).update(prefix).update(body).digest();
const seconds = (at = Date.now()) => `${Math.floor(at / 1000)}`;

export const SENDERS = {
  standard(secret, body, { id, at }) {
    const timestamp = seconds(at);
    const signature = hmac(Buffer.from(secret.replace("whsec_", ""), "base64"), `${id}.${timestamp}.`, body);
    return {
      "webhook-id": id,
      "webhook-timestamp": timestamp,
      "webhook-signature": `v1,${signature.toString("base64")}`,
    };
  },
  github: (secret, body) => ({
    "x-github-event": "issues",
    "x-github-delivery": randomUUID(),
    "x-hub-signature-256": `sha256=${hmac(secret, "", body).toString("hex")}`,
  }),
  stripe(secret, body, { at }) {
    const timestamp = seconds(at);
    return { "stripe-signature": `t=${timestamp},v1=${hmac(secret, `${timestamp}.`, body).toString("hex")}` };
  },
  token: (secret, _, { id }) => ({ authorization: `Bearer ${secret}`, "idempotency-key": id }),
} satisfies Record<string, Sender> as Record<"standard" | "github" | "stripe" | "token", Sender>;
