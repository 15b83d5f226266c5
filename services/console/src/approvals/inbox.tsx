import "./approvals.css";
import { skipToken, useQuery } from "@tanstack/react-query";
import { ChevronLeft, Inbox as InboxIcon } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { Link, useLocation } from "wouter";
import { asObject, toText } from "../../../../shared/json.ts";
import type { ApprovalView } from "../../../../shared/run/views/schemas.ts";
import { visible } from "../../../../shared/text.ts";
import { api } from "../api/client.ts";
import { useWorkflowNames } from "../api/lists.ts";
import { useCan } from "../api/session.ts";
import { IterationGroup } from "../runs/iteration-group.tsx";
import { nameOf } from "../runs/summary.ts";
import { Badge, type Tone } from "../ui/badge.tsx";
import { Disclosure } from "../ui/disclosure.tsx";
import { inWords } from "../ui/format.ts";
import { JsonView } from "../ui/json-view.tsx";
import { Page } from "../ui/page.tsx";
import { useShortcuts } from "../ui/shortcuts.ts";
import { EmptyState, Loaded } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import { toast } from "../ui/toast.tsx";
import { ApprovalCard } from "./approval-card.tsx";
import { pendingApprovals } from "./pending.ts";

const KINDS: Record<ApprovalView["kind"], [label: string, tone: Tone]> = {
  tool: ["Tool call", "neutral"],
  step: ["Step", "neutral"],
  question: ["Question", "accent"],
  stuck: ["Stuck", "warning"],
  budget: ["Budget", "warning"],
  unknown_outcome: ["Unknown outcome", "danger"],
};

/** The address names the open approval, so a change in the list never puts another under the reviewer's hand. */
export default function Inbox({ id }: { id?: string }): ReactNode {
  const pending = useQuery(pendingApprovals);
  const [, navigate] = useLocation();
  // The list may lag behind a decision.
  const [decidedIds, setDecidedIds] = useState<string[]>([]);
  const rows = pending.data?.data.filter((row) => !decidedIds.includes(row.id)) ?? [];
  const at = rows.findIndex((row) => row.id === id);
  const open = (row: ApprovalView | undefined): void => navigate(`/approvals/${row?.id ?? ""}`, { replace: true });
  useShortcuts({ j: () => rows[at + 1] && open(rows[at + 1]), k: () => rows[at - 1] && open(rows[at - 1]) });
  useEffect(() => {
    const hasRoom = matchMedia("(width > 1000px)").matches;
    if (!id && hasRoom && rows[0] && !pending.isFetching) open(rows[0]);
  });

  function moveOn(decided: ApprovalView): void {
    toast.success(`${inWords(decided.status)}${decided.action ? `: ${decided.action}` : ""}`);
    setDecidedIds((ids) => [...ids, decided.id]);
    open(rows[at + 1] ?? rows.find((row) => row.id !== decided.id));
  }

  return (
    <Page
      title="Approvals"
      description="What agents are waiting on, oldest first."
      actions={rows.length > 0 && <Keys />}
    >
      <Loaded query={pending}>
        {({ next_cursor }) =>
          rows.length === 0 && !id ? (
            <div className="card">
              <EmptyState icon={InboxIcon} title="Nothing is waiting">
                To have a person check a call first, turn on its approval in{" "}
                <Link to="/settings/actions">the action's settings</Link>. An agent's own questions come here too.
              </EmptyState>
            </div>
          ) : (
            <div className="inbox" data-open={Boolean(id)}>
              <nav className="card" aria-label="Waiting approvals">
                {rows.map((row) => (
                  <Entry key={row.id} approval={row} isOpen={row.id === id} />
                ))}
                {rows.length === 0 && <p className="muted">Nothing is waiting.</p>}
                {next_cursor && <p className="muted small">Newer ones follow as these are decided.</p>}
              </nav>
              {id && (
                <div key={id} className="stack">
                  <Link className="back" to="/approvals">
                    <ChevronLeft /> All that wait
                  </Link>
                  <ApprovalCard id={id} shortcuts onDecided={moveOn} />
                  <Context runId={rows[at]?.run_id} />
                </div>
              )}
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function Entry({ approval, isOpen }: { approval: ApprovalView; isOpen: boolean }): ReactNode {
  const { id, kind, action, action_input, question, created_at } = approval;
  const [label, tone] = KINDS[kind];
  return (
    <Link to={`/approvals/${id}`} aria-current={isOpen || undefined} ref={isOpen ? reveal : undefined}>
      <span className="row">
        <b className="grow truncate">{action ?? visible(question)}</b>
        <span className="muted small">
          <Time at={created_at} />
        </span>
      </span>
      <span className="row">
        <Badge tone={tone}>{label}</Badge>
        <span className="muted small truncate">
          {visible(Object.values(asObject(action_input)).map(toText).join(" · ").slice(0, 200))}
        </span>
      </span>
    </Link>
  );
}

const reveal = (link: HTMLElement | null): void => void link?.scrollIntoView({ block: "nearest" });

function Keys(): ReactNode {
  return (
    <p className="keys muted small">
      <kbd>J</kbd> <kbd>K</kbd> move
      {useCan("approve") && (
        <>
          <kbd>Shift A</kbd> approve <kbd>Shift R</kbd> reject <kbd>E</kbd> edit
        </>
      )}
    </p>
  );
}

/** The run's input and its last few iterations. */
function Context({ runId }: { runId?: string }): ReactNode {
  const names = useWorkflowNames();
  const { data: run } = useQuery({
    queryKey: ["runs", runId, "tail"],
    queryFn: runId ? () => api.runs.timeline({ id: runId, query: { from: -4 } }) : skipToken,
  });
  if (!run) return null;
  return (
    <section className="stack tight" aria-label="What led here">
      <div className="row">
        <h2 className="grow truncate">What led here, in {nameOf(run, names)}</h2>
        <Link to={`/runs/${runId}`}>Open the run</Link>
      </div>
      <Disclosure summary="Input">
        <JsonView value={run.input} />
      </Disclosure>
      {run.items.map((item) => item.item === "iteration" && <IterationGroup key={item.iteration} iteration={item} />)}
    </section>
  );
}
