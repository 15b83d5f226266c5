import type { runRoutes } from "../../../shared/api/run-routes.ts";
import { Refusal } from "../../../shared/errors.ts";
import { cancel, retry } from "../../../shared/run/commands.ts";
import type { Entry } from "../../../shared/run/entries.ts";
import { apply } from "../../../shared/run/fold.ts";
import { forkPointOf } from "../../../shared/run/fork.ts";
import { statusOf } from "../../../shared/run/state.ts";
import { viewIteration } from "../../../shared/run/views/iteration.ts";
import type { StatusView } from "../../../shared/run/views/schemas.ts";
import { viewStanding, viewSummary } from "../../../shared/run/views/status.ts";
import { Timeline } from "../../../shared/run/views/timeline.ts";
import { viewSteps, viewTrace } from "../../../shared/run/views/trace.ts";
import { recall } from "../../../shared/runtime/conversation.ts";
import { bury, erase } from "../../../shared/runtime/erasure.ts";
import { acceptFork, earlierFork } from "../../../shared/runtime/fork.ts";
import { quote } from "../../../shared/text.ts";
import { EventStream } from "../event-stream.ts";
import { type Checked, type Handlers, idempotencyKeyOf } from "../handler.ts";
import { briefly, change, followUp, inFull, openRun, viewAsOfNow } from "../journals.ts";
import { paginate } from "../paging.ts";

async function status(checked: Checked<typeof runRoutes.status>): Promise<StatusView> {
  return inFull(checked.context, (await openRun(checked, checked.params.id)).run);
}

export const runHandlers: Handlers<typeof runRoutes> = {
  status,
  agentStatus: status,
  events: (checked) => new EventStream(checked).tell(checked.params.id),

  async trace(checked) {
    const { run } = await openRun(checked, checked.params.id);
    return { run_id: run.id, agent_run_id: run.id, reasoning_trace: viewTrace(run), steps: viewSteps(run) };
  },

  async timeline(checked) {
    const { context, params, query } = checked;
    const timeline = new Timeline();
    const { run } = await openRun(checked, params.id, { fold: timeline.fold });
    return { ...(await viewAsOfNow(context, run, viewStanding)), ...timeline.page(run, query.from, query.limit) };
  },

  async iteration(checked) {
    const { context, params } = checked;
    const { run } = await openRun(checked, params.id);
    const turn = run.turns.find(({ iteration }) => `${iteration}` === params.n);
    if (turn) return recall(context, run, turn.agent).then(() => viewIteration(run, turn));
    throw new Refusal(
      "not_found",
      `There is no iteration ${quote(params.n, 20)}: they count from 1, and the run has had ${run.turns.length}.`,
    );
  },

  async list({ context: { store }, caller: { org }, query }) {
    const { status, tag, since, until, workflow_id, batch_id: batchId } = query;
    const workflowId = workflow_id && (await store.definitions.idOf({ org, kind: "workflow" }, workflow_id));
    const { rows, next_cursor } = await paginate(
      query,
      (after, limit) => store.runs.list({ org, status, workflowId, batchId, tag, since, until }, after, limit),
      (row) => [row.createdAt, row._id],
    );
    return { data: rows.map((row) => viewSummary({ ...row, id: row._id }, row)), next_cursor };
  },

  async cancel(checked) {
    const { context, caller, params } = checked;
    const run = await change(context, await openRun(checked, params.id), (found) => cancel(found, caller.actor));
    return briefly(run.id, statusOf(run));
  },

  async fork(checked) {
    const { context, caller, params, body, request } = checked;
    const asked = {
      ...body,
      org: caller.org,
      actor: caller.actor,
      sourceId: params.id,
      key: idempotencyKeyOf(request),
    };
    const first = await earlierFork(context, asked);
    if (first) return briefly(first, statusOf((await openRun(checked, first)).run));

    const entries: Entry[] = [];
    const { run: source } = await openRun(checked, params.id, {
      fold(run, entry) {
        entries.push(entry);
        apply(run, entry);
      },
    });
    const point = forkPointOf(source, entries, body.iteration);
    if (point.followsApproval && !caller.scopes.includes("approve")) {
      throw new Refusal(
        "forbidden",
        "This fork would go on from an approval step without asking again, which takes a key with the approve scope too.",
      );
    }
    return briefly(await acceptFork(context, { ...asked, ...point, source, entries }), "running");
  },

  async remove(checked) {
    const { context, caller, params } = checked;
    const tombstone = await bury(context, await openRun(checked, params.id), caller.actor);
    context.log.info({ run_id: params.id, org: caller.org, by: caller.actor.by }, "run deleted");
    // The tombstone leads a worker to finish this.
    if (tombstone) await followUp(context, params.id, erase(context, tombstone));
    return { run_id: params.id, deleted: true };
  },

  async retry(checked) {
    const { context, caller, params } = checked;
    const run = await change(context, await openRun(checked, params.id), (found) => retry(found, caller.actor));
    return briefly(run.id, statusOf(run));
  },
};
