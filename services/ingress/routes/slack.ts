import type { WebClient } from "@slack/web-api";
import type { reviewerRoutes } from "../../../shared/api/approval-routes.ts";
import { invalid, Refusal } from "../../../shared/errors.ts";
import type { JsonObject } from "../../../shared/json.ts";
import { slackClient } from "../../../shared/net/slack.ts";
import { argumentsFrom } from "../../../shared/review/boxes.ts";
import { brief } from "../../../shared/review/briefing.ts";
import { editableFields } from "../../../shared/review/edits.ts";
import { ACTIONS, composeModal, fit, type ModalField } from "../../../shared/review/slack-blocks.ts";
import { parseArguments } from "../../../shared/run/arguments.ts";
import { asOf, type Reply } from "../../../shared/run/commands.ts";
import { viewApproval } from "../../../shared/run/views/approval.ts";
import type { Runtime } from "../../../shared/runtime/runtime.ts";
import { messageOf, quote } from "../../../shared/text.ts";
import type { Handler } from "../handler.ts";
import { decideAs, findInvitation, type Invitation, wordsIn } from "../reviewers.ts";
import { type Click, readInteraction, type Submission, verifySlack } from "../slack-request.ts";

const TIMEOUT_MS = 2_500;

/** Calls Slack without making the reply wait for it, since Slack allows that three seconds. */
type CallSlack = (call: (client: WebClient) => Promise<unknown>) => void;

/** A decision is committed before it is acknowledged, because Slack does not send a click twice. */
export const takeInteraction: Handler<typeof reviewerRoutes.slack> = async ({
  context,
  params: { org },
  body,
  request,
}) => {
  const vault = await verifySlack(context, org, request, body);
  context.rates.count("Slack app", `slack ${org}`);
  const interaction = readInteraction(body);
  if (!interaction) return undefined;

  const callSlack: CallSlack = (call) =>
    void Promise.resolve()
      .then(() => call(slackClient(context.config.SLACK_API_URL, vault, TIMEOUT_MS)))
      .catch((error) => context.log.warn({ org }, `A reply to Slack failed: ${vault.redact(messageOf(error))}`));
  const user = interaction.user.id;

  try {
    if (interaction.type === "block_actions") await takeClick(context, org, interaction, callSlack);
    else await takeSubmission(context, org, interaction);
    return undefined;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (interaction.type === "view_submission") return modalError(interaction, error);
    const channel = interaction.channel?.id ?? user;
    callSlack(({ chat }) => chat.postEphemeral({ channel, user, text: fit(error.message, 1_000), parse: "none" }));
    return undefined;
  }
};

/** A signature says that Slack sent it, and nothing about whether this user may decide. */
async function admit(context: Runtime, org: string, reference: string, user: string): Promise<Invitation> {
  const invitation = await findInvitation(context, reference, org);
  const recipient = invitation?.notice.recipient;
  if (!invitation || recipient?.type !== "slack") throw new Refusal("not_found", "Pawl does not know this approval.");
  if (recipient.approvers !== "anyone" && !recipient.approvers.includes(user)) {
    throw new Refusal("forbidden", "You are not one of the approvers of this request, so nothing was decided.");
  }
  const approval = asOf(invitation.notice.approval, Date.now());
  const outcome = approval.settled && brief(invitation.journal.run, approval).outcome;
  if (outcome) throw new Refusal("already_decided", `This was already settled. ${outcome.headline}`);
  return invitation;
}

async function takeClick(context: Runtime, org: string, click: Click, callSlack: CallSlack): Promise<void> {
  const [{ action_id: action, value: reference }] = click.actions;
  const invitation = await admit(context, org, reference, click.user.id);
  if (action === ACTIONS.respond) {
    const { run } = invitation.journal;
    const { approval } = invitation.notice;
    const fields = editableFields(run, approval);
    const view = composeModal(brief(run, approval), reference, fields.length > 0 ? argumentsFrom(fields) : undefined);
    return callSlack(({ views }) => views.open({ trigger_id: click.trigger_id, view }));
  }
  const answer = action.startsWith(ACTIONS.option)
    ? optionAt(invitation, action.slice(ACTIONS.option.length))
    : undefined;
  if (action === ACTIONS.approve || action === ACTIONS.reject || answer !== undefined) {
    await decideAs(context, invitation, click.user.id, { approved: action !== ACTIONS.reject, answer });
  }
}

async function takeSubmission(context: Runtime, org: string, { user, view }: Submission): Promise<void> {
  const invitation = await admit(context, org, view.private_metadata, user.id);
  const entered = (name: ModalField): string | undefined => {
    const field = view.state.values[name]?.[name];
    return wordsIn(field?.selected_option?.value ?? field?.value);
  };
  const decision = entered("decision");
  if (decision !== "approve" && decision !== "reject") throw invalid({ field: "decision", message: "choose one" });

  const reply: Reply = { approved: decision === "approve", comment: entered("comment") };
  reply.answer = entered("answer") ?? optionAt(invitation, entered("option"));
  if (reply.approved && view.state.values.action_input) reply.action_input = editIn(entered("action_input"));
  await decideAs(context, invitation, user.id, reply);
}

function optionAt({ journal, notice }: Invitation, index: string | undefined): string | undefined {
  return index ? viewApproval(journal.run, notice.approval).options?.[Number(index)] : undefined;
}

/** Read like a model's arguments. An emptied box is an error, since it must not approve what it no longer shows. */
function editIn(text: string | undefined): JsonObject {
  const edit = text ? parseArguments({ arguments: text }) : "they must be a JSON object";
  if (typeof edit === "string") throw invalid({ field: "action_input", message: edit });
  return edit;
}

/** Keeps the modal open, with the reason under the input that it is about. */
function modalError({ view }: Submission, { message }: Refusal): JsonObject {
  const block: ModalField =
    message.startsWith("action_input") && view.state.values.action_input ? "action_input" : "decision";
  return { response_action: "errors", errors: { [block]: quote(message, 1_000) } };
}
