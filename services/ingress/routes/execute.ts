import type { Request, Response } from "express";
import type { ResponseOf } from "../../../shared/api/route.ts";
import type { executeRoutes } from "../../../shared/api/run-routes.ts";
import { invalid, Refusal, refuseIfAny } from "../../../shared/errors.ts";
import { derivedId, newId } from "../../../shared/ids.ts";
import { type Json, type JsonObject, sameJson, toJson } from "../../../shared/json.ts";
import { FORMAT } from "../../../shared/run/entries.ts";
import { statusOf } from "../../../shared/run/state.ts";
import type { RunDocument } from "../../../shared/store/models.ts";
import { checkInput } from "../../../shared/workflow/plan.ts";
import { scopeOf } from "../../../shared/workflow/references.ts";
import type { Caller } from "../auth.ts";
import type { Handlers, IngressContext } from "../handler.ts";
import { briefly, inFull, openRun } from "../journals.ts";
import { type Pinned, pinAgent, pinWorkflow } from "../pinning.ts";

type Accepted = ResponseOf<typeof executeRoutes.workflow>;

interface Submission {
  context: IngressContext;
  caller: Caller;
  query: { tag?: string };
  request: Request;
  response: Response;
}

export const executeHandlers: Handlers<typeof executeRoutes> = {
  async workflow(checked) {
    const { context, caller, params, query, body } = checked;
    const pinned = await pinWorkflow(context, caller.org, params.id, query.draft);
    return start(checked, pinned, body, query.wait);
  },

  async agent(checked) {
    const { context, caller, query, body, written, response } = checked;
    const tools = [...(body.tools ?? []), ...body.config.tools];
    const pinned = await pinAgent(context, caller.org, { ...body.config, tools });
    // The whole request is the input, so that an Idempotency-Key covers the tools and the settings too.
    const result = await start(checked, pinned, written as JsonObject, query.async ? 0 : query.wait);
    if (query.async || result.status === "running") response.status(202);
    return result;
  },
};

async function start(
  submission: Submission,
  pinned: Pinned,
  input: JsonObject,
  waitSeconds: number,
): Promise<Accepted> {
  const { context, caller, response } = submission;
  const { id, isNew } = await accept(submission, pinned, input);
  if (isNew && waitSeconds === 0) return briefly(id, "running");

  const journal = await openRun(context, caller, id);
  if (waitSeconds === 0) return briefly(id, statusOf(journal.run));
  for await (const _ of context.watchers.follow(journal, response, Date.now() + waitSeconds * 1000)) {
    if (statusOf(journal.run) !== "running") break;
  }
  return inFull(context, journal.run);
}

/** Makes the one durable write after which the run cannot be lost. With an Idempotency-Key, it is also the de-duplication. */
async function accept(
  { context, caller, query, request }: Submission,
  pinned: Pinned,
  input: JsonObject,
): Promise<{ id: string; isNew: boolean }> {
  const { store, queue, log } = context;
  const key = idempotencyKeyOf(request);
  const id = key === undefined ? newId("run") : derivedId("run", caller.org, pinned.workflow?.id ?? "", key);
  const run = newRun(id, caller.org, pinned, input, query.tag);

  const problems = checkInput(pinned.plan, scopeOf({ id, input, createdAt: run.createdAt }));
  if (problems.length === 0 && (await store.runs.insert(run))) {
    // If the job is never added, the sweeper finds the run overdue.
    void queue.wake(id, 0);
    log.info({ run_id: id, org: caller.org, workflow_id: pinned.workflow?.id }, "run accepted");
    return { id, isNew: true };
  }

  // A repeat gets its run back even if the workflow has since come to need another input.
  const first = key === undefined ? undefined : await store.runs.get(id);
  if (!first) refuseIfAny(problems);
  if (first && !sameJson(first.input, run.input)) {
    throw new Refusal(
      "idempotency_conflict",
      "This Idempotency-Key was used with another body: use a new key for a new run.",
      { run_id: id },
    );
  }
  return { id, isNew: false };
}

function idempotencyKeyOf(request: Request): string | undefined {
  const key = request.get("idempotency-key");
  if (key === "") throw invalid({ field: "Idempotency-Key", message: "is empty: give it a value, or leave it out" });
  return key;
}

function newRun(
  id: string,
  org: string,
  { planId, workflow }: Pinned,
  input: Json,
  tag: string | undefined,
): RunDocument {
  const now = Date.now();
  const start = { _id: id, format: FORMAT, org, plan: planId, workflow, input: toJson(input), tag, createdAt: now };
  const spend = { input: 0, output: 0, usd: 0 };
  return { ...start, status: "running", seq: 0, iterations: 0, spend, updatedAt: now, dueAt: now };
}
