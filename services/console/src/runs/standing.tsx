import type { ReactNode } from "react";
import type { TimelineView } from "../../../../shared/run/views/timeline-schema.ts";
import { ApprovalCard } from "../approvals/approval-card.tsx";
import { ButtonLink } from "../ui/button.tsx";
import { counted } from "../ui/format.ts";
import { TextOrJson } from "../ui/json-view.tsx";
import { Notice } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";

const SHOWN_APPROVALS = 5;

const WAITS: Record<string, string> = {
  concurrency: "Waiting for its turn: an earlier run with the same concurrency key has not ended.",
  rate_limit: "Waiting for its turn under the provider's rate limit.",
  budget: "Held, since a budget is spent.",
  queue: "Waiting for a worker. If this lasts, check that one is running.",
  model: "The model is thinking.",
  tool: "Waiting for a tool to answer.",
  child: "Waiting for a child run.",
};

/** What a run has come to: its answer, why it ended without one, or what it waits for. */
export function Standing({ run }: { run: TimelineView }): ReactNode {
  const { status, error, waiting_on, backoff, pending_approvals: pending } = run;
  if (error) {
    return (
      <Notice tone={status === "failed" ? "danger" : "neutral"}>
        <p className="prose">{error.message}</p>
        {status === "failed" && <code className="muted">{error.code}</code>}
      </Notice>
    );
  }
  if (status === "condition_not_met") return <Notice>A step's condition did not hold, so the run ended there.</Notice>;
  if (status === "completed") {
    return (
      <section className="card padded stack tight" aria-label="Answer">
        <h2 className="caption">Answer</h2>
        <TextOrJson value={run.final_answer} />
      </section>
    );
  }
  if (backoff) {
    return (
      <Notice tone="warning">
        Backing off after {counted(backoff.tries, "try", "tries")}, and trying again <Time at={backoff.until} />.{" "}
        {backoff.cause.message}
      </Notice>
    );
  }
  if (waiting_on && waiting_on !== "approval") return <Notice tone="accent">{WAITS[waiting_on]}</Notice>;
  return (
    <>
      {pending.slice(0, SHOWN_APPROVALS).map((approval, position) => (
        <ApprovalCard key={approval.id} id={approval.id} position={position} />
      ))}
      {pending.length > SHOWN_APPROVALS && (
        <Notice
          action={
            <ButtonLink small to="/approvals">
              Inbox
            </ButtonLink>
          }
        >
          It waits on {counted(pending.length - SHOWN_APPROVALS, "more approval")}.
        </Notice>
      )}
    </>
  );
}
