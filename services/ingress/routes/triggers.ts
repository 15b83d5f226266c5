import { randomBytes } from "node:crypto";
import type { TriggerView, triggerRoutes } from "../../../shared/api/trigger-routes.ts";
import { publicUrl } from "../../../shared/config.ts";
import { refuseIfAny } from "../../../shared/errors.ts";
import { parseStored, toJson } from "../../../shared/json.ts";
import { pinWorkflow } from "../../../shared/runtime/pinning.ts";
import type { Content } from "../../../shared/store/definitions.ts";
import type { DefinitionDocument, ScheduleState } from "../../../shared/store/documents.ts";
import { isoTime } from "../../../shared/text.ts";
import { checkTimetable, tickAfter } from "../../../shared/triggers/cron.ts";
import type { ScheduleTrigger, Trigger } from "../../../shared/triggers/trigger.ts";
import { check, name as nameSchema } from "../../../shared/workflow/fields.ts";
import { checkInput } from "../../../shared/workflow/input.ts";
import { scopeOf } from "../../../shared/workflow/references.ts";
import type { Asking, Handlers } from "../handler.ts";
import { sealSharedSecret } from "../shared-secret.ts";
import { Shelves, stamps } from "../shelves.ts";
import { receiveHook } from "./hooks.ts";

function viewTrigger(stored: DefinitionDocument, { context: { config } }: Asking): TriggerView {
  const trigger = { ...stamps(stored), name: stored.name, ...parseStored<Trigger>(stored.body) };
  if (trigger.type === "webhook") return { ...trigger, url: `${publicUrl(config)}/hooks/${stored.org}/${stored._id}` };
  const { dueAt, last } = stored.schedule ?? {};
  return {
    ...trigger,
    next_tick_at: dueAt === undefined ? null : isoTime(dueAt),
    last_tick: last ? { at: isoTime(last.tick), run_id: last.runId, error: last.error } : null,
  };
}

const triggers = new Shelves("trigger", viewTrigger);

/** What to store, and the secret if one had to be generated. */
type Revision = { content: Content; generated?: string };

async function revise(asking: Asking, name: string, given: Trigger, old?: DefinitionDocument): Promise<Revision> {
  const { context, caller } = asking;
  const workflow = await context.store.definitions.get({ org: caller.org, kind: "workflow" }, given.workflow_id);
  const body = toJson({ ...given, workflow_id: workflow._id, name: undefined, secret: undefined });
  if (given.type === "schedule") {
    const schedule = scheduleOf(given, old);
    // Nobody is there to be told at a tick, so an input that can start nothing is refused now.
    const pinned = workflow.published && (await pinWorkflow(context, caller.org, workflow._id, false));
    if (pinned) refuseIfAny(checkInput(pinned.plan, scopeOf({ id: "", input: given.input ?? {} })));
    return { content: { name, body, schedule } };
  }

  const { sealed, generated } = sealSharedSecret(
    context.cipher,
    { org: caller.org, kind: "trigger", name },
    given,
    old,
  );
  return { content: { name, body, sealed }, generated };
}

/** An edit that leaves the times alone keeps the tick that is due, so that saving a schedule cannot skip one. */
function scheduleOf(given: ScheduleTrigger, old: DefinitionDocument | undefined): ScheduleState {
  const now = Date.now();
  refuseIfAny(checkTimetable(given, now));
  if (old?.schedule) {
    const { cron, timezone } = parseStored<ScheduleTrigger>(old.body);
    if (cron === given.cron && timezone === given.timezone) return old.schedule;
  }
  return { ...old?.schedule, dueAt: tickAfter(given, now) };
}

const showing = (view: TriggerView, secret: string | undefined): TriggerView =>
  view.type === "webhook" ? { ...view, secret } : view;

export const triggerHandlers: Handlers<typeof triggerRoutes> = {
  ...triggers.bodiless,
  receive: receiveHook,

  async create(checked) {
    const { body } = checked;
    const name = body.name ?? `${body.type}-${randomBytes(6).toString("hex")}`;
    const { content, generated } = await revise(checked, name, body);
    return showing(await triggers.create(checked, content), generated);
  },

  async put(checked) {
    const { body } = checked;
    let revision: Revision | undefined;
    const view = await triggers.put(checked, async (name, old) => {
      revision = await revise(checked, body.name ?? check(nameSchema, name, "name"), body, old);
      return revision.content;
    });
    return showing(view, revision?.generated);
  },
};
