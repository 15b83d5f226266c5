import { z } from "zod";
import type { Problem } from "../errors.ts";
import type { Json, JsonObject } from "../json.ts";
import { LIMITS } from "../limits.ts";
import type { Channel } from "./approval.ts";
import { referencesIn, resolve } from "./references.ts";

/** One place that one message goes to. */
export type Recipient = { type: "email"; to: string } | { type: "slack"; to: string; approvers: string[] | "anyone" };

const FORMS = {
  address: { name: "one plain email address", pattern: z.regexes.html5Email },
  channel: { name: "a Slack channel's id or name", pattern: /^#?[\p{L}\p{N}_.-]{1,80}$/u },
  user: { name: "a Slack user's id", pattern: /^[\w-]{1,64}$/ },
};
export type Form = keyof typeof FORMS;

export const describeForm = (form: Form): string => FORMS[form].name;

export const hasForm = (form: Form, value: Json): boolean =>
  typeof value === "string" && value.length < 255 && FORMS[form].pattern.test(value);

const valuesOf = (written: string, scope: JsonObject): Json[] => [resolve(written, scope) ?? null].flat();

/** Only for channels that `checkRecipients` has passed with this scope. */
export function recipientsOf(channels: Channel[], scope: JsonObject): Recipient[] {
  const expand = (written: string | string[]): string[] =>
    [written].flat().flatMap((text) => valuesOf(text, scope) as string[]);
  const recipients = channels.flatMap((channel): Recipient[] => {
    if (channel.type === "email") return expand(channel.to).map((to) => ({ type: "email", to }));
    const approvers = channel.approvers === "anyone" ? "anyone" : expand(channel.approvers);
    return expand(channel.channel).map((to) => ({ type: "slack", to, approvers }));
  });
  return [...new Map(recipients.map((recipient) => [JSON.stringify(recipient).toLowerCase(), recipient])).values()];
}

/** Whether what the input supplies is fit to be a recipient. */
export function checkRecipients(channels: Channel[], scope: JsonObject): Problem[] {
  const check = (form: Form, written: string | string[]): Problem[] =>
    [written].flat().flatMap((text) => {
      const values = valuesOf(text, scope);
      const fits = (value: Json): boolean => hasForm(form, value);
      if (values.length > 0 && values.length <= LIMITS.recipients && values.every(fits)) return [];
      const message = `says who is asked for approval, so it must be ${describeForm(form)}, or a list of up to ${LIMITS.recipients}`;
      return { field: referencesIn(text)[0] ?? text, message };
    });
  return channels.flatMap((channel) =>
    channel.type === "email"
      ? check("address", channel.to)
      : [
          ...check("channel", channel.channel),
          ...check("user", channel.approvers === "anyone" ? [] : channel.approvers),
        ],
  );
}
