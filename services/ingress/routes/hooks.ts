import type { triggerRoutes } from "../../../shared/api/trigger-routes.ts";
import { Refusal } from "../../../shared/errors.ts";
import { ORG_ID } from "../../../shared/ids.ts";
import { parseStored } from "../../../shared/json.ts";
import { acceptRun } from "../../../shared/runtime/accept.ts";
import { pinOfRepeat, pinWorkflow } from "../../../shared/runtime/pinning.ts";
import type { Runtime } from "../../../shared/runtime/runtime.ts";
import { isDefinitionId, ownerOf } from "../../../shared/store/definitions.ts";
import { type Arrival, SCHEMES } from "../../../shared/triggers/schemes.ts";
import type { Trigger, WebhookTrigger } from "../../../shared/triggers/trigger.ts";
import { evaluate } from "../../../shared/workflow/condition.ts";
import type { Handler } from "../handler.ts";

export const receiveHook: Handler<typeof triggerRoutes.receive> = async (checked) => {
  const { context, params, query, body, request, response } = checked;
  const { org, id } = params;
  const { trigger, secret } = await openHook(context, org, id);
  const scheme = SCHEMES[trigger.scheme];
  const arrival: Arrival = { bytes: body, header: (name) => request.get(name) ?? "", queryToken: query.token };
  if (!scheme.isGenuine(arrival, secret, Date.now())) throw new Refusal("unauthorized", scheme.refusal);
  context.rates.count("trigger", id);

  // What starts no run is still a success, or the sender would try it again for days.
  response.status(200);
  const event = scheme.read(arrival);
  if (event === "ping") return { ignored: "ping" };
  const { input } = event;
  const isWanted = !trigger.condition || evaluate(trigger.condition, { input });
  if (!isWanted) return { ignored: isWanted === false ? "condition_false" : "condition_unknown" };

  const key = event.key === undefined ? undefined : [id, event.key];
  const pinned = await pinWorkflow(context, org, trigger.workflow_id, false).catch((error) =>
    pinOfRepeat(context, org, key, error),
  );
  const run = await acceptRun(context, { org, pinned, input, tags: trigger.tags, key });
  response.status(202);
  return { run_id: run.id };
};

const noHook = (): Refusal =>
  new Refusal("not_found", "There is no webhook trigger at this address. GET /triggers gives each one's url.");

/** By id alone, so that a stranger cannot try names. */
function openHook(
  { catalog, store, cipher }: Runtime,
  org: string,
  id: string,
): Promise<{ trigger: WebhookTrigger; secret: string }> {
  if (!ORG_ID.test(org) || !isDefinitionId(id)) throw noHook();
  return catalog.cached(org, `hook ${id}`, async () => {
    const stored = await store.definitions.find({ org, kind: "trigger" }, id);
    const trigger = stored && parseStored<Trigger>(stored.body);
    if (!stored || trigger?.type !== "webhook") throw noHook();
    const secret = cipher.open(stored.sealed ?? "", ownerOf(stored));
    if (secret !== undefined) return { trigger, secret };
    throw new Refusal(
      "unavailable",
      "The trigger's secret was stored under another PAWL_SECRET: set that one as PAWL_SECRET_PREVIOUS, or store it again.",
    );
  });
}
