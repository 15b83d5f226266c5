import type { ReactNode } from "react";
import { Link } from "wouter";
import type { TimelineItem, TimelineView } from "../../../../../shared/run/views/timeline-schema.ts";
import { COMPLETE } from "../../../../../shared/workflow/built-in-tools.ts";
import { Standing } from "../../runs/standing.tsx";
import { Item } from "../../runs/timeline-item.tsx";
import { useTimeline } from "../../runs/use-timeline.ts";
import { StatusBadge } from "../../ui/badge.tsx";
import { counted, formatCost } from "../../ui/format.ts";
import { JsonView } from "../../ui/json-view.tsx";
import { Markdown } from "../../ui/markdown.tsx";
import { Loaded } from "../../ui/states.tsx";
import type { Turn } from "./use-conversation.ts";

/** `tokens` come from the stream that started the run, which alone has the first of them. */
export function TurnView({ turn: { said, runId }, tokens }: { turn: Turn; tokens: string }): ReactNode {
  const { timeline } = useTimeline(runId);
  return (
    <div className="turn">
      {typeof said === "string" ? <p className="said prose">{said}</p> : <JsonView value={said} />}
      <Loaded query={timeline}>{(run) => <Progress run={run} tokens={tokens} />}</Loaded>
    </div>
  );
}

/** The answer stands below the iterations, in full. */
const isAnswer = (item: TimelineItem): boolean =>
  item.item === "iteration" && item.calls.some(({ action }) => action === COMPLETE);

function Progress({ run, tokens }: { run: TimelineView; tokens: string }): ReactNode {
  const { run_id, status, items, total_items } = run;
  return (
    <>
      {items.map((item, position) => (
        <Item key={position} item={item} runId={run_id} expanded={!isAnswer(item)} />
      ))}
      {total_items > items.length && (
        <p className="muted small">The run's page has {total_items - items.length} more.</p>
      )}
      {tokens ? <Markdown>{tokens}</Markdown> : <Standing run={run} />}
      <section className="figures outputs" aria-label="Outputs">
        <StatusBadge status={status} />
        <span>{counted(run.iterations_used, "iteration")}</span>
        <span>{counted(run.total_tokens, "token")}</span>
        {Boolean(run.cost_usd) && <span>{formatCost(run.cost_usd)}</span>}
        <Link to={`/runs/${run_id}`}>Trace</Link>
      </section>
    </>
  );
}
