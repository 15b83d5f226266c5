import type { approvalRoutes } from "../../../shared/api/approval-routes.ts";
import { derivedId } from "../../../shared/ids.ts";
import { parseStored } from "../../../shared/json.ts";
import { brief } from "../../../shared/review/briefing.ts";
import { editableFields } from "../../../shared/review/edits.ts";
import {
  approvalOf,
  asOf,
  decide,
  noSuchApproval,
  onlyPendingApproval,
  wasDecidedWith,
} from "../../../shared/run/commands.ts";
import { splitGlobalId } from "../../../shared/run/entries.ts";
import { statusOf } from "../../../shared/run/state.ts";
import { viewApproval } from "../../../shared/run/views/approval.ts";
import type { ApprovalView } from "../../../shared/run/views/schemas.ts";
import type { Journal } from "../../../shared/runtime/journal.ts";
import type { Bookmark } from "../../../shared/store/page.ts";
import type { Runs } from "../../../shared/store/runs.ts";
import { type Asking, type Handlers, idempotencyKeyOf } from "../handler.ts";
import { briefly, change, findRun, openRun } from "../journals.ts";
import { paginate } from "../paging.ts";

const byNumber = new Intl.Collator("en", { numeric: true });

/** Approvals are stored with their runs, and a page can end in the middle of one run's. */
async function* waitingAfter(
  runs: Runs,
  org: string,
  after: Bookmark | undefined,
  limit: number,
): AsyncGenerator<{ since: number; view: ApprovalView; size: number }> {
  const lastId = after?.[1] ?? "";
  const { runId } = splitGlobalId(lastId);
  // The start of an id sorts just before it, so that run is read again. It may have nothing left.
  const asking = runs.asking(org, after && [after[0], runId.slice(0, -1)], limit + 1);
  for await (const { _id, askedAt = 0, approvals = "[]" } of asking) {
    const views = parseStored<ApprovalView[]>(approvals);
    for (const view of views.filter(({ id }) => _id !== runId || byNumber.compare(id, lastId) > 0))
      yield { since: askedAt, view, size: approvals.length / views.length };
  }
}

/** An approval's id starts with its run's. */
async function openApproval(checked: Asking & { params: { id: string } }): Promise<{ journal: Journal; id: string }> {
  const { context, caller, params, stay } = checked;
  const { runId, id } = splitGlobalId(params.id);
  const journal = await findRun(context, runId, caller.org, { stay });
  if (!journal) throw noSuchApproval();
  return { journal, id };
}

export const approvalHandlers: Handlers<typeof approvalRoutes> = {
  async list({ context, caller, query }) {
    const { rows, next_cursor } = await paginate(
      query,
      (after, limit) => waitingAfter(context.store.runs, caller.org, after, limit),
      ({ since, view }) => [since, view.id],
      ({ size }) => size,
    );
    return { data: rows.map(({ view }) => view), next_cursor };
  },

  async get(checked) {
    const { journal, id } = await openApproval(checked);
    return viewApproval(journal.run, approvalOf(journal.run, id));
  },

  async review(checked) {
    const { journal, id } = await openApproval(checked);
    const { run } = journal;
    const approval = asOf(approvalOf(run, id), Date.now());
    const { title, reasoning, approve, reject, arguments: given } = brief(run, approval);
    return {
      approval: viewApproval(run, approval),
      title,
      reasoning,
      approve,
      reject,
      arguments: given.map(({ isBound, ...rest }) => ({ ...rest, is_bound: isBound })),
      editable: editableFields(run, approval).map(({ isText, ...rest }) => ({ ...rest, is_text: isText })),
    };
  },

  async decide(checked) {
    const { context, caller, body } = checked;
    const { journal, id } = await openApproval(checked);
    const run = await change(context, journal, (found, now) =>
      decide(found, approvalOf(found, id), body, caller.actor, now),
    );
    return viewApproval(run, approvalOf(run, id));
  },

  async resume(checked) {
    const { context, caller, params, request } = checked;
    const { approved, human_input } = checked.body;
    const journal = await openRun(checked, params.id);
    const given = idempotencyKeyOf(request);
    const key = given ? derivedId("idem", given) : undefined;
    if (key && wasDecidedWith(journal.run, key)) return briefly(params.id, statusOf(journal.run));
    // Chosen once: if it loses a race, this decision must not slide on to an approval that its sender has never seen.
    const { runId, id } = splitGlobalId(onlyPendingApproval(journal.run));
    await change(context, runId === params.id ? journal : await openRun(checked, runId), (run, now) => {
      const approval = approvalOf(run, id);
      const words = approval.kind === "question" ? { answer: human_input } : { comment: human_input };
      return { ...decide(run, approval, { approved, ...words }, caller.actor, now), key };
    });
    if (runId !== params.id) await journal.catchUp();
    return briefly(params.id, statusOf(journal.run));
  },
};
