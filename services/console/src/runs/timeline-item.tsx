import { Info } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";
import type { TimelineItem } from "../../../../shared/run/views/timeline-schema.ts";
import { Decision } from "../approvals/decision.tsx";
import { StatusBadge } from "../ui/badge.tsx";
import { formatCount } from "../ui/format.ts";
import { CallRow, IterationGroup } from "./iteration-group.tsx";

type ItemProps = { item: TimelineItem } & Omit<ComponentProps<typeof IterationGroup>, "iteration">;

export function Item({ item, ...group }: ItemProps): ReactNode {
  if (item.item === "step") return <Step step={item} />;
  if (item.item === "iteration") return <IterationGroup iteration={item} {...group} />;
  if (item.item === "decision") {
    return (
      <div className="card padded stack tight">
        <p className="prose">{item.approval.question}</p>
        <Decision approval={item.approval} />
      </div>
    );
  }
  return (
    <div className="remark note muted small">
      <Info />
      <p className="prose">{item.text}</p>
    </div>
  );
}

const STEP_NAMES = { agent: "Agent", call: "Action", approval: "Approval", foreach: "Loop", branch: "Condition" };

function Step({ step }: { step: Extract<TimelineItem, { item: "step" }> }): ReactNode {
  const { type, status, action, action_input = null, items, observation, decisions, error } = step;
  return (
    <div className="step stack tight">
      <div className="row">
        <h3>{STEP_NAMES[type]}</h3>
        <code className="muted truncate">{step.step}</code>
        {type === "branch" && observation !== undefined && <span>{observation ? "held" : "did not hold"}</span>}
        {items && (
          <span className="muted">
            {formatCount(items.finished)} of {formatCount(items.total)} items
            {items.failed > 0 && `, ${formatCount(items.failed)} failed`}
          </span>
        )}
        {status !== "completed" && status !== "running" && <StatusBadge status={status} />}
      </div>
      {action ? (
        <CallRow call={{ ...step, action, action_input }} />
      ) : (
        decisions?.map((approval) => <Decision key={approval.id} approval={approval} />)
      )}
      {error && <p className="muted small prose">{error.message}</p>}
    </div>
  );
}
