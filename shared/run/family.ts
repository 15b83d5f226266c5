import { keyedRunId } from "../ids.ts";
import { toJson, toText } from "../json.ts";
import { LIMITS } from "../limits.ts";
import { slice } from "../text.ts";
import { isSafeToRepeat } from "../workflow/action-kinds.ts";
import type { Happening, LocalId, Observation } from "./entries.ts";
import { type Call, finalAnswerOf, milestonesAfter, type Run } from "./state.ts";
import { viewApprovalsInList } from "./views/approval.ts";

/** What makes a child's id, so that starting it twice starts it once. */
export const childKey = (run: Run, call: Call): string[] => [run.id, call.id];

export const childId = (run: Run, call: Call): string => keyedRunId(run.org, childKey(run, call));

/** The children that are still at work for a parent, or an item, that no longer waits for them. */
export function orphansOf(run: Run): Call[] {
  const isCancelled = run.outcome?.status === "cancelled";
  return [...run.children].filter((call) => call.phase.is !== "done" && (isCancelled || call.owner.ending));
}

/** What a child has to tell its parent of the entries after `since`, if anything. */
export function reportOf(run: Run, call: LocalId, since: number): Happening | undefined {
  const news = milestonesAfter(run, since);
  const own = new Set(news.flatMap((item) => (item.type === "asked" || item.type === "settled" ? item.approval : [])));
  const below = news.flatMap((item) => (item.type === "relayed" ? [item.approval] : []));
  const approvals = [...viewApprovalsInList(run, [...own]), ...below];
  // Once it has ended, a late entry can still add to its cost.
  if (approvals.length === 0 && !(run.outcome && run.head > since)) return undefined;

  const hadEffects = [...run.calls.values()].some(
    ({ tool, attempts }) => tool && attempts > 0 && (tool.action.kind === "workflow" || !isSafeToRepeat(tool.action)),
  );
  return {
    type: "reported",
    call,
    seq: run.head,
    spend: { ...run.spend },
    approvals: toJson(approvals),
    result: resultOf(run),
    hadEffects,
  };
}

/** How an ended run looks to the call that started it. */
export function resultOf(run: Run): Observation | undefined {
  const { outcome } = run;
  if (!outcome) return undefined;
  if ("cause" in outcome)
    return {
      ok: false,
      output: `Its run ${run.id} ${outcome.status === "failed" ? "failed" : "was cancelled"}. ${outcome.cause.message}`,
      prose: true,
    };
  if (outcome.status === "condition_not_met") return { ok: true, output: toJson({ status: outcome.status }) };

  const answer = finalAnswerOf(run);
  const output = toText(answer);
  if (output.length <= LIMITS.toolReplyBytes) return { ok: true, output, prose: typeof answer === "string" };
  return {
    ok: false,
    output: slice(output, 0, LIMITS.quoteCharacters),
    incomplete: `its answer is over ${LIMITS.toolReplyBytes} characters`,
  };
}
