import { randomBytes } from "node:crypto";
import type { BodyOf } from "../../../shared/api/route.ts";
import type { webhookRoutes } from "../../../shared/api/webhook-routes.ts";
import { parseStored, toJson } from "../../../shared/json.ts";
import type { Content } from "../../../shared/store/definitions.ts";
import type { DefinitionDocument } from "../../../shared/store/documents.ts";
import { check, name as nameSchema } from "../../../shared/workflow/fields.ts";
import type { Webhook } from "../../../shared/workflow/webhook.ts";
import type { Asking, Handlers } from "../handler.ts";
import { sealSharedSecret } from "../shared-secret.ts";
import { Shelves, stamps } from "../shelves.ts";

const webhooks = new Shelves("webhook", (stored) => ({
  ...stamps(stored),
  name: stored.name,
  ...parseStored<Webhook>(stored.body),
}));

/** What to store, and the secret if one had to be made. */
async function revise(
  { context: { store, cipher }, caller: { org }, body }: Asking & { body: BodyOf<typeof webhookRoutes.create> },
  nameIfNone: string,
  old?: DefinitionDocument,
): Promise<{ content: Content; generated: string | undefined }> {
  const { name = check(nameSchema, nameIfNone, "name"), url, events, workflow_id } = body;
  const workflow = workflow_id ? await store.definitions.get({ org, kind: "workflow" }, workflow_id) : undefined;
  const webhook: Webhook = { url, events, workflow_id: workflow?._id };
  const signing = { scheme: "standard", secret: body.secret } as const;
  const { sealed, generated } = sealSharedSecret(cipher, { org, kind: "webhook", name }, signing, old);
  return { content: { name, body: toJson(webhook), sealed }, generated };
}

export const webhookHandlers: Handlers<typeof webhookRoutes> = {
  ...webhooks.bodiless,

  async create(checked) {
    const { content, generated } = await revise(checked, `webhook-${randomBytes(6).toString("hex")}`);
    return { ...(await webhooks.create(checked, content)), secret: generated };
  },

  async put(checked) {
    let secret: string | undefined;
    const view = await webhooks.put(checked, async (name, old) => {
      const { content, generated } = await revise(checked, name, old);
      secret = generated;
      return content;
    });
    return { ...view, secret };
  },
};
