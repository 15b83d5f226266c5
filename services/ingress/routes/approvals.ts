import type { approvalRoutes } from "../../../shared/api/run-routes.ts";
import { parseStored } from "../../../shared/json.ts";
import { approvalOf, decide, onlyPendingApproval } from "../../../shared/run/commands.ts";
import { splitGlobalId } from "../../../shared/run/entries.ts";
import { type Approval, statusOf } from "../../../shared/run/state.ts";
import { viewApproval } from "../../../shared/run/views/approval.ts";
import type { ApprovalView } from "../../../shared/run/views/schemas.ts";
import type { Handlers } from "../handler.ts";
import { briefly, changeRun, openRun } from "../journals.ts";
import { paginate } from "../paging.ts";

export const approvalHandlers: Handlers<typeof approvalRoutes> = {
  async list({ context, caller, query }) {
    const { rows, next_cursor } = await paginate(
      query,
      (after, limit) => context.store.runs.asking(caller.org, after, limit),
      (row) => [row.askedAt ?? 0, row._id],
    );
    return { data: rows.flatMap((row) => parseStored<ApprovalView[]>(row.approvals ?? "[]")), next_cursor };
  },

  async get({ context, caller, params }) {
    const { runId, id } = splitGlobalId(params.id);
    const { run } = await openRun(context, caller, runId);
    return viewApproval(run, approvalOf(run, id));
  },

  async decide({ context, caller, params, body }) {
    const { runId, id } = splitGlobalId(params.id);
    const run = await changeRun(context, caller, runId, (found, now) =>
      decide(found, approvalOf(found, id), body, caller.actor, now),
    );
    return viewApproval(run, approvalOf(run, id));
  },

  async resume({ context, caller, params, body: { approved, human_input } }) {
    let meant: Approval | undefined;
    const run = await changeRun(context, caller, params.id, (found, now) => {
      // If it loses a race, this decision must not slide on to an approval that its sender has never seen.
      meant ??= onlyPendingApproval(found);
      const words = meant.kind === "question" ? { answer: human_input } : { comment: human_input };
      return decide(found, meant, { approved, ...words }, caller.actor, now);
    });
    return briefly(run.id, statusOf(run));
  },
};
