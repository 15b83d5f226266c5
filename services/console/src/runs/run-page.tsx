import "./runs.css";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { TimelineView } from "../../../../shared/run/views/timeline-schema.ts";
import { useWorkflowNames } from "../api/lists.ts";
import { Badge, StatusBadge } from "../ui/badge.tsx";
import { CopyButton } from "../ui/button.tsx";
import { formatCount, inWords } from "../ui/format.ts";
import { JsonView } from "../ui/json-view.tsx";
import { Page } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { Stats, spending } from "../ui/stats.tsx";
import { Time } from "../ui/time.tsx";
import { RunActions } from "./run-actions.tsx";
import { Standing } from "./standing.tsx";
import { durationOf, nameOf } from "./summary.ts";
import { Timeline } from "./timeline.tsx";
import { useTimeline } from "./use-timeline.ts";

export default function RunPage({ id }: { id: string }): ReactNode {
  const { timeline, tokens } = useTimeline(id);
  const names = useWorkflowNames();
  const run = timeline.data;
  return (
    <Page
      title={run ? nameOf(run, names) : "Run"}
      back={{ to: "/runs", label: "Runs" }}
      badge={run && <StatusBadge status={run.status} />}
      actions={run && <RunActions run={run} />}
    >
      <Loaded query={timeline}>
        {(data) => (
          <div className="run">
            <div className="stack">
              <Stats
                stats={[
                  { label: "Iterations", value: formatCount(data.iterations_used) },
                  ...spending(data),
                  { label: "Took", value: durationOf(data) },
                ]}
              />
              <Standing run={data} />
              <Timeline run={data} tokens={tokens} />
            </div>
            <Details run={data} />
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function Details({ run }: { run: TimelineView }): ReactNode {
  const { run_id, workflow_id, workflow_version, parent_run_id, previous_run_id, tags, deliveries } = run;
  const facts = {
    Run: (
      <div className="row">
        <code className="truncate">{run_id}</code>
        <CopyButton text={run_id} label="Copy the run's id" />
      </div>
    ),
    Workflow: workflow_id && (
      <Link to={`/workflows/${workflow_id}`}>
        {workflow_version === null ? "Draft" : `Version ${workflow_version}`}
      </Link>
    ),
    Started: <Time at={run.created_at} />,
    Batch: run.batch_id && <Link to={`/batches/${run.batch_id}`}>Row {(run.batch_row ?? 0) + 1}</Link>,
    "Child of": parent_run_id && <Link to={`/runs/${parent_run_id}`}>The parent run</Link>,
    Continues: previous_run_id && <Link to={`/runs/${previous_run_id}`}>The run before</Link>,
    Tags: tags && (
      <div className="row wrap">
        {tags.map((tag) => (
          <Badge key={tag}>{tag}</Badge>
        ))}
      </div>
    ),
  };
  return (
    <aside className="stack" aria-label="Details">
      <dl className="facts card padded">
        {Object.entries(facts).map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
      <section className="stack tight">
        <h2 className="caption">Input</h2>
        <JsonView value={run.input} label="the input" />
      </section>
      {deliveries.length > 0 && (
        <section className="stack tight">
          <h2 className="caption">Messages</h2>
          {deliveries.map(({ id, to, occasion, status, error }) => (
            <div key={id} className="small">
              <div className="row">
                <span className="grow truncate" title={to}>
                  {inWords(occasion)} to {to}
                </span>
                <StatusBadge status={status} />
              </div>
              {error && <p className="muted prose">{error}</p>}
            </div>
          ))}
        </section>
      )}
    </aside>
  );
}
