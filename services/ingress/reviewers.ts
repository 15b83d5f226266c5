// What the link's page and Slack have in common: a person who was sent a notice decides through it.
import { approvalRoutes } from "../../shared/api/approval-routes.ts";
import { decide, type Reply } from "../../shared/run/commands.ts";
import { splitGlobalId } from "../../shared/run/entries.ts";
import { type Notice, referenceTo } from "../../shared/run/state.ts";
import type { Journal } from "../../shared/runtime/journal.ts";
import type { Runtime } from "../../shared/runtime/runtime.ts";
import { check } from "../../shared/workflow/fields.ts";
import { change, findRun } from "./journals.ts";

export interface Invitation {
  journal: Journal;
  notice: Notice;
}

/** `org` may be left out only if `reference` came with Pawl's own signature. */
export async function findInvitation(
  runtime: Runtime,
  reference: string,
  org: string | undefined,
): Promise<Invitation | undefined> {
  const { runId } = splitGlobalId(reference);
  const journal = await findRun(runtime, runId, org);
  const notice = journal?.run.notices.find((each) => referenceTo(runId, each) === reference);
  return journal && notice && { journal, notice };
}

/** Held to the same rules as a decision through the API. Throws the Refusal if it does not stand. */
export async function decideAs(
  runtime: Runtime,
  { journal, notice }: Invitation,
  by: string,
  reply: Reply,
): Promise<void> {
  const checked = check(approvalRoutes.decide.body, reply, "form");
  const actor = { by, channel: notice.recipient.type };
  await change(runtime, journal, (run, now) => decide(run, notice.approval, checked, actor, now));
}

/** A box that was left empty says nothing. */
export const wordsIn = (text: string | null | undefined): string | undefined =>
  text?.replace(/\r\n?/g, "\n").trim() || undefined;
