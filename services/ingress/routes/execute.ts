import type { executeRoutes } from "../../../shared/api/execute-routes.ts";
import type { ResponseOf } from "../../../shared/api/route.ts";
import { Refusal } from "../../../shared/errors.ts";
import { type JsonObject, sameJson, toJson } from "../../../shared/json.ts";
import { statusOf } from "../../../shared/run/state.ts";
import { acceptRun, keyWasUsed } from "../../../shared/runtime/accept.ts";
import { pinAction } from "../../../shared/runtime/pin-action.ts";
import { type Pinned, pinAgent, pinOfRepeat, pinWorkflow } from "../../../shared/runtime/pinning.ts";
import type { RunDocument } from "../../../shared/store/documents.ts";
import { EventStream } from "../event-stream.ts";
import { type Asking, type Handlers, idempotencyKeyOf } from "../handler.ts";
import { briefly, inFull, openRun } from "../journals.ts";

type Accepted = ResponseOf<typeof executeRoutes.workflow>;

interface Submission extends Asking {
  query: { tag?: string; priority?: "normal" | "low"; previous_run_id?: string };
  /** What its Idempotency-Key is unique in, if it has no workflow. */
  keyScope?: string;
}

export const executeHandlers: Handlers<typeof executeRoutes> = {
  async workflow(checked) {
    const { params, query, body } = checked;
    const pinned = await pinOrRecall(checked, params.id, query.draft);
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

  async action(checked) {
    const { context, params, query, body } = checked;
    const { org } = checked.caller;
    const { _id, name } = await context.store.definitions.get({ org, kind: "action" }, params.id);
    return start({ ...checked, keyScope: _id }, await pinAction(context, org, name, body), body, query.wait);
  },

  async chat(checked) {
    const { params, query, body } = checked;
    const stream = new EventStream(checked);
    const pinned = await pinOrRecall(checked, params.workflow_id, query.draft);
    const submission = { ...checked, query: { ...query, previous_run_id: body.previous_run_id } };
    const { id } = await accept(submission, pinned, { message: body.message }, (runId) =>
      stream.listenFromStart(runId),
    );
    return stream.tell(id);
  },
};

function pinOrRecall(
  { context, caller: { org }, request }: Submission,
  idOrName: string,
  draft: boolean,
): Promise<Pinned> {
  return pinWorkflow(context, org, idOrName, draft).catch(async (error) => {
    const key = request.get("idempotency-key");
    if (!key || !(error instanceof Refusal)) throw error;
    const id = await context.store.definitions.idOf({ org, kind: "workflow" }, idOrName);
    return pinOfRepeat(context, org, [id, key], error);
  });
}

async function start(
  submission: Submission,
  pinned: Pinned,
  input: JsonObject,
  waitSeconds: number,
): Promise<Accepted> {
  const { context } = submission;
  const place = waitSeconds > 0 && context.watchers.takePlace(submission);
  const { id, isNew } = await accept(submission, pinned, input);
  if (isNew && !place) return briefly(id, "running");

  // A place has room for the run already.
  const journal = await openRun(submission, id, place ? { stay: undefined } : {});
  if (!place) return briefly(id, statusOf(journal.run));
  for await (const _ of context.watchers.follow(journal, place, Date.now() + waitSeconds * 1000)) {
    if (statusOf(journal.run) !== "running") break;
  }
  return inFull(context, journal.run);
}

/** Accepts the run, or finds the one that its Idempotency-Key already made. */
async function accept(
  { context, caller, query, request, keyScope = "" }: Submission,
  pinned: Pinned,
  input: JsonObject,
  beforeWake?: (runId: string) => Promise<void>,
): Promise<{ id: string; isNew: boolean }> {
  const key = idempotencyKeyOf(request);
  const { id, repeats } = await acceptRun(context, {
    org: caller.org,
    pinned,
    input,
    tags: query.tag === undefined ? undefined : [query.tag],
    priority: query.priority === "low" ? "low" : undefined,
    key: key === undefined ? undefined : [pinned.workflow?.id ?? keyScope, key],
    previousRunId: query.previous_run_id,
    beforeWake,
  });
  const isSame = ({ input: first, earlier, workflow }: RunDocument): boolean =>
    sameJson(first, toJson(input)) &&
    earlier?.at(-1)?.runId === query.previous_run_id &&
    (workflow?.version === null) === (pinned.workflow?.version === null);
  if (repeats && !isSame(repeats)) throw keyWasUsed(id);
  return { id, isNew: !repeats };
}
