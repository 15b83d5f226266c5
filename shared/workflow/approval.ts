import { z } from "zod";
import { isObject, type JsonObject } from "../json.ts";
import { LIMITS } from "../limits.ts";
import { conditionOver, evaluate } from "./condition.ts";
import { unknownKind } from "./fields.ts";
import { describeForm, type Form, hasForm } from "./recipients.ts";
import { referencesIn, SCOPE_ROOTS } from "./references.ts";
import { rootOf } from "./template.ts";

/** A recipient as it is written, or a reference. The model never chooses who is asked. */
function recipient(form: Form): z.ZodString {
  return z.string().superRefine((text, context) => {
    const paths = referencesIn(text);
    if (paths.some((path) => rootOf(path) === "args"))
      context.addIssue("may refer to @input or to an earlier plain step, never to what a model says");
    else if (paths.length === 0 && !hasForm(form, text)) context.addIssue(`must be ${describeForm(form)}`);
  });
}

/** One reference may stand for the whole list. */
function recipients(form: Form): z.ZodType<string | string[]> {
  const one = recipient(form);
  return z.union([z.array(one).min(1).max(LIMITS.recipients), one], `must be a list, each ${describeForm(form)}`);
}

const channel = z.discriminatedUnion(
  "type",
  [
    z.strictObject({ type: z.literal("email"), to: recipients("address") }),
    z.strictObject({
      type: z.literal("slack"),
      channel: recipient("channel"),
      approvers: z.union([z.literal("anyone"), recipients("user")], 'must be a list of Slack user ids, or "anyone"'),
    }),
  ],
  unknownKind,
);

const channels = z.array(channel).max(LIMITS.channels);
const seconds = z
  .number()
  .positive()
  .max(LIMITS.approvalDays * 86_400);

/** Who is asked, and for how long. */
const delivery = {
  notify: channels.optional(),
  timeout_seconds: seconds.optional().describe("A week unless set."),
  on_timeout: z.enum(["reject", "fail"]).optional(),
  remind_after_seconds: seconds.optional(),
  escalate: z.strictObject({ after_seconds: seconds, notify: channels.min(1) }).optional(),
};

const GATE_ROOTS = ["args", ...SCOPE_ROOTS];

const when = conditionOver(GATE_ROOTS, "an argument is @args.NAME");

/** On an action. `true` gates every call. */
export const gateSchema = z.union(
  [z.strictObject({ when: when.optional(), ...delivery }), z.boolean()],
  "must be true or an object",
);

export type Gate = Exclude<z.output<typeof gateSchema>, boolean>;

export function gateOf({ approval }: { approval?: Gate | boolean }): Gate | undefined {
  return approval === true ? {} : approval || undefined;
}

/** Only a condition that is known to be false lets a gated call through. */
export const asksFor = ({ when }: Gate, scope: JsonObject): boolean => !when || evaluate(when, scope) !== false;

const NOT_HERE = "an approval on a ReAct step gates nothing: put the gate on the action that needs it";

/** On a ReAct step. */
export const pauseSchema = z.strictObject(
  { ...delivery, when: z.never(NOT_HERE).optional() },
  { error: ({ input }) => (isObject(input) ? undefined : NOT_HERE) },
);

export type Channel = z.output<typeof channel>;
export type DeliverySettings = Omit<z.output<typeof pauseSchema>, "when">;

/** Delivery settings with the defaults filled in. */
export interface Policy {
  notify: Channel[];
  timeoutMs: number;
  onTimeout: "reject" | "fail";
  remindAfterMs?: number;
  escalation?: { afterMs: number; notify: Channel[] };
}

const toMs = (seconds: number): number => Math.ceil(seconds * 1000);

export function policyOf(settings: DeliverySettings): Policy {
  const { notify = [], timeout_seconds = 604_800, on_timeout = "reject", remind_after_seconds, escalate } = settings;
  return {
    notify,
    timeoutMs: toMs(timeout_seconds),
    onTimeout: on_timeout,
    remindAfterMs: remind_after_seconds && toMs(remind_after_seconds),
    escalation: escalate && { afterMs: toMs(escalate.after_seconds), notify: escalate.notify },
  };
}

export const channelsOf = ({ notify, escalation }: Policy): Channel[] => [...notify, ...(escalation?.notify ?? [])];

export function checkDelivery(settings: DeliverySettings | undefined, canEmail: boolean): string | undefined {
  const policy = policyOf(settings ?? {});
  if (!canEmail && channelsOf(policy).some(({ type }) => type === "email")) {
    return "asks for email, which this Pawl cannot send: its operator must set SMTP_URL";
  }
  const latest = Math.max(policy.remindAfterMs ?? 0, policy.escalation?.afterMs ?? 0);
  const isTooLate = settings?.timeout_seconds !== undefined && latest >= policy.timeoutMs;
  return isTooLate ? "would expire before its reminder or escalation: make timeout_seconds the longest" : undefined;
}
