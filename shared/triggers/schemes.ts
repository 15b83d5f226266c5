// How each kind of sender proves itself, and what tells its events apart.
import { createHash, randomBytes } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { invalid } from "../errors.ts";
import { isObject, type JsonObject, tryParse } from "../json.ts";
import { isFresh, sameSignature, sign } from "../secrets/signature.ts";
import type { WebhookTrigger } from "./trigger.ts";

/** A request to a trigger's address. */
export interface Arrival {
  bytes: Buffer;
  /** Empty if there is none. */
  header(name: string): string;
  queryToken: string | undefined;
}

/** Arrivals with the same key are one event. One without a key is always new. */
type Event = { input: JsonObject; key: string | undefined };

export interface Scheme {
  /** What a sender is told whose request is not genuine. */
  refusal: string;
  newSecret(): string;
  secretProblem?(secret: string): string | undefined;
  isGenuine(arrival: Arrival, secret: string, now: number): boolean;
  /** Only for a genuine arrival. */
  read(arrival: Arrival): Event | "ping";
}

const random = (encoding: "hex" | "base64"): string => randomBytes(32).toString(encoding);
const digest = (bytes: Buffer): string => createHash("sha256").update(bytes).digest("hex");
const UTF8 = new TextDecoder();

function inputIn(text: string): JsonObject {
  const input = tryParse(text || "{}");
  if (!isObject(input))
    throw invalid({ field: "body", message: "must be a JSON object, which becomes the run's input" });
  return input;
}

function succeeds(attempt: () => unknown): boolean {
  try {
    attempt();
    return true;
  } catch {
    return false;
  }
}

const wordProblem = (secret: string): string | undefined =>
  /^[!-~]+$/.test(secret) ? undefined : "must be printable ASCII, with no space or line break";

/** Senders that go through Svix sign the same way, under its name. */
const standardHeader = ({ header }: Arrival, part: string): string =>
  header(`webhook-${part}`) || header(`svix-${part}`);

const standard: Scheme = {
  refusal: "The webhook-signature is missing, wrong or stale. Check the trigger's secret, and the clock.",
  newSecret: () => `whsec_${random("base64")}`,
  secretProblem: (secret) => (succeeds(() => new Webhook(secret)) ? undefined : "must be whsec_ and then Base64"),
  isGenuine(arrival, secret) {
    const headers = ["id", "timestamp", "signature"].map((part) => [`webhook-${part}`, standardHeader(arrival, part)]);
    return succeeds(() => new Webhook(secret).verify(arrival.bytes, Object.fromEntries(headers), { jsonParse: false }));
  },
  read: (arrival) => ({ input: inputIn(UTF8.decode(arrival.bytes)), key: standardHeader(arrival, "id") }),
};

/**
 * GitHub signs the body alone, so whoever has seen a delivery can send it again with any headers. Hence the body says
 * which event it is and how it is encoded, and no header can make a second run of it.
 */
const github: Scheme = {
  refusal: "The X-Hub-Signature-256 is missing or wrong. Give GitHub the trigger's secret.",
  newSecret: () => random("hex"),
  isGenuine: ({ header, bytes }, secret) =>
    sameSignature(header("x-hub-signature-256"), `sha256=${sign(secret, bytes)}`),
  read({ header, bytes }) {
    const text = UTF8.decode(bytes);
    const input = inputIn(text.startsWith("payload=") ? (new URLSearchParams(text).get("payload") ?? "") : text);
    const isPing = header("x-github-event") === "ping" || ("zen" in input && "hook_id" in input);
    return isPing ? "ping" : { input, key: digest(bytes) };
  },
};

const stripe: Scheme = {
  refusal: "The Stripe-Signature is missing, wrong or stale. Check the trigger's secret, and the clock.",
  newSecret: () => `whsec_${random("hex")}`,
  secretProblem: wordProblem,
  isGenuine({ header, bytes }, secret, now) {
    const fields = new URLSearchParams(header("stripe-signature").replaceAll(",", "&"));
    const timestamp = fields.get("t") ?? "";
    const expected = sign(secret, Buffer.concat([Buffer.from(`${timestamp}.`), bytes]));
    // While a secret is being rolled there is a signature for the old one and for the new.
    return isFresh(timestamp, now) && fields.getAll("v1").some((given) => sameSignature(given, expected));
  },
  read({ bytes }) {
    const input = inputIn(UTF8.decode(bytes));
    return { input, key: typeof input.id === "string" ? input.id : digest(bytes) };
  },
};

const token: Scheme = {
  refusal: "Send the trigger's secret as `Authorization: Bearer SECRET`, in X-Pawl-Token, or as ?token=SECRET.",
  newSecret: () => random("hex"),
  secretProblem: wordProblem,
  isGenuine: ({ header, queryToken }, secret) =>
    [/^Bearer +(\S+)$/i.exec(header("authorization"))?.[1], header("x-pawl-token"), queryToken].some(
      (given) => given !== undefined && sameSignature(given, secret),
    ),
  read: ({ header, bytes }) => ({ input: inputIn(UTF8.decode(bytes)), key: header("idempotency-key") || undefined }),
};

export const SCHEMES: Record<WebhookTrigger["scheme"], Scheme> = { standard, github, stripe, token };
