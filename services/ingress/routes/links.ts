import type { Response } from "express";
import type { reviewerRoutes } from "../../../shared/api/approval-routes.ts";
import { HTTP_STATUS, invalid, Refusal } from "../../../shared/errors.ts";
import { argumentsFrom } from "../../../shared/review/boxes.ts";
import { brief } from "../../../shared/review/briefing.ts";
import { editableFields } from "../../../shared/review/edits.ts";
import type { Html } from "../../../shared/review/html.ts";
import { asOf, type Reply } from "../../../shared/run/commands.ts";
import { viewApproval } from "../../../shared/run/views/approval.ts";
import { visible } from "../../../shared/text.ts";
import type { Handlers, IngressContext } from "../handler.ts";
import { approvalPage, fieldName } from "../pages/approval.ts";
import { messagePage } from "../pages/layout.ts";
import { decideAs, findInvitation, type Invitation, wordsIn } from "../reviewers.ts";

const GONE = 410;

export const linkHandlers: Handlers<Pick<typeof reviewerRoutes, "show" | "submit">> = {
  /** Scanners fetch every link in an email, so this changes nothing. */
  show: async ({ context, params, response }) => render(await follow(context, params.token), response),

  async submit({ context, params, body, response }) {
    const invitation = await follow(context, params.token);
    const { recipient } = invitation.notice;
    // Everyone in a channel can see a card's link, and not all of them are its approvers.
    if (recipient.type !== "email")
      throw new Refusal("forbidden", "This link only shows. Decide with the buttons in Slack.");

    const sent = new URLSearchParams(body);
    try {
      await decideAs(context, invitation, recipient.to, replyIn(sent, invitation));
      return render(invitation, response);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      response.status(HTTP_STATUS[error.code]);
      // A second press of the button ends here too, so this must not sound as if the first had failed.
      const problem =
        error.code === "already_decided"
          ? ["This was already settled, so nothing has changed."]
          : ["Nothing is decided yet.", visible(error.message.replace(/action_input(\.|: )/g, ""))];
      return render(invitation, response, sent, problem);
    }
  },
};

async function follow(context: IngressContext, token: string): Promise<Invitation> {
  const reference = context.links.referenceIn(token);
  if (reference) context.rates.count("link", reference);
  const invitation = reference && (await findInvitation(context, reference, undefined));
  if (!invitation)
    throw new Refusal("not_found", "This link is not valid. If you copied it, check that you have all of it.");
  return invitation;
}

function replyIn(sent: URLSearchParams, { journal, notice }: Invitation): Reply {
  const decision = sent.get("decision");
  if (decision !== "approve" && decision !== "reject")
    throw invalid({ field: "decision", message: "must be approve or reject" });
  const fields = decision === "approve" ? editableFields(journal.run, notice.approval) : [];
  // The form holds an option as the page shows it, and the model is to get it back as it wrote it.
  const picked = wordsIn(sent.get("answer"));
  const { options = [] } = viewApproval(journal.run, notice.approval);
  const option = options.find((one) => picked !== undefined && wordsIn(visible(one)) === picked);
  return {
    approved: decision === "approve",
    answer: wordsIn(sent.get("own_answer")) ?? option ?? picked,
    comment: wordsIn(sent.get("comment")),
    action_input:
      fields.length > 0 ? argumentsFrom(fields, (name) => sent.get(fieldName(name)) ?? undefined) : undefined,
  };
}

function render(
  { journal: { run }, notice }: Invitation,
  response: Response,
  sent = new URLSearchParams(),
  problem?: string[],
): Html {
  const { approval, recipient } = notice;
  const now = Date.now();
  const briefing = brief(run, asOf(approval, now));
  // An old email must not stay a way into the run.
  if (approval.expiresAt <= now) {
    response.status(GONE);
    return messagePage("This link has expired", briefing.outcome?.headline ?? "");
  }
  const form =
    recipient.type === "email" ? { reviewer: recipient.to, fields: editableFields(run, approval), sent } : undefined;
  return approvalPage(briefing, form, problem);
}
