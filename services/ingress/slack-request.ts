import type { Request } from "express";
import { z } from "zod";
import { Refusal } from "../../shared/errors.ts";
import { ORG_ID } from "../../shared/ids.ts";
import { tryParse } from "../../shared/json.ts";
import { SLACK_SECRETS } from "../../shared/net/slack.ts";
import type { Runtime } from "../../shared/runtime/runtime.ts";
import { isFresh, sameSignature, sign } from "../../shared/secrets/signature.ts";
import type { Vault } from "../../shared/secrets/vault.ts";

const withId = z.object({ id: z.string() });
const input = z.object({ value: z.string().nullish(), selected_option: z.object({ value: z.string() }).nullish() });

const click = z.object({
  type: z.literal("block_actions"),
  user: withId,
  channel: withId.nullish(),
  trigger_id: z.string().default(""),
  actions: z.tuple([z.object({ action_id: z.string(), value: z.string() })], z.unknown()),
});

const submission = z.object({
  type: z.literal("view_submission"),
  user: withId,
  view: z.object({
    private_metadata: z.string(),
    state: z.object({ values: z.record(z.string(), z.record(z.string(), input)) }),
  }),
});

const interaction = z.discriminatedUnion("type", [click, submission]);

export type Click = z.output<typeof click>;
export type Submission = z.output<typeof submission>;

/** Gives the organisation's vault if Slack signed this very body, lately, for this organisation. */
export async function verifySlack({ catalog }: Runtime, org: string, request: Request, body: string): Promise<Vault> {
  const timestamp = request.get("x-slack-request-timestamp") ?? "";
  const vault = isFresh(timestamp, Date.now()) && ORG_ID.test(org) ? (await catalog.connections(org)).vault : undefined;
  const secret = vault?.find(SLACK_SECRETS.signingSecret)?.trim();
  if (
    vault &&
    secret &&
    sameSignature(request.get("x-slack-signature") ?? "", `v0=${sign(secret, `v0:${timestamp}:${body}`)}`)
  )
    return vault;
  throw new Refusal(
    "unauthorized",
    `The Slack signature is missing, wrong or stale. Check the secret ${SLACK_SECRETS.signingSecret}, and the clock.`,
  );
}

/** Undefined for anything else that Slack may send, which is none of Pawl's business. */
export function readInteraction(body: string): Click | Submission | undefined {
  return interaction.safeParse(tryParse(new URLSearchParams(body).get("payload") ?? "", JSON.parse)).data;
}
