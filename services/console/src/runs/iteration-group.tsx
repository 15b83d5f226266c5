import "./runs.css";
import { Braces, CircleCheck, CircleDashed, CircleX, Sparkles } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { asObject, toJson } from "../../../../shared/json.ts";
import type { TimelineItem } from "../../../../shared/run/views/timeline-schema.ts";
import { quote } from "../../../../shared/text.ts";
import { COMPLETE, PAUSE } from "../../../../shared/workflow/built-in-tools.ts";
import { Decision } from "../approvals/decision.tsx";
import { Badge } from "../ui/badge.tsx";
import { IconButton } from "../ui/button.tsx";
import { Captioned } from "../ui/captioned.tsx";
import { Disclosure } from "../ui/disclosure.tsx";
import { counted, formatCost, formatDuration } from "../ui/format.ts";
import { JsonView, TextOrJson } from "../ui/json-view.tsx";
import { Markdown } from "../ui/markdown.tsx";
import { Notice } from "../ui/states.tsx";
import { ExchangeDialog } from "./exchange-dialog.tsx";

type Iteration = Extract<TimelineItem, { item: "iteration" }>;

interface GroupProps {
  iteration: Iteration;
  /** With it, the exact model request is offered. */
  runId?: string;
  /** More buttons for its heading. */
  actions?: ReactNode;
  /** Opens each call, with its arguments and result. */
  expanded?: boolean;
}

export function IterationGroup({ iteration: data, runId, actions, expanded }: GroupProps): ReactNode {
  const { iteration, thought, calls, model, model_ms, total_tokens, cost_usd, timestamp } = data;
  const [showsRequest, setShowsRequest] = useState(false);
  return (
    <article className="iteration card" aria-label={`Iteration ${iteration}`}>
      <div className="iteration-head">
        <Sparkles />
        <h3>Iteration {iteration}</h3>
        <span className="muted small truncate grow">{model}</span>
        <span className="figures">
          {timestamp && (
            <time className="clock" dateTime={timestamp}>
              {new Date(timestamp).toLocaleTimeString("en-GB")}
            </time>
          )}
          {model_ms !== undefined && <span>{formatDuration(model_ms)}</span>}
          {Boolean(total_tokens) && <span>{counted(total_tokens ?? 0, "token")}</span>}
          {Boolean(cost_usd) && <span>{formatCost(cost_usd ?? null)}</span>}
        </span>
        {runId && <IconButton small icon={Braces} label="Model request" onClick={() => setShowsRequest(true)} />}
        {actions}
      </div>
      {thought && <Markdown>{thought}</Markdown>}
      {calls.map((call, position) => (
        <CallRow key={position} call={call} expanded={expanded} />
      ))}
      {runId && showsRequest && (
        <ExchangeDialog runId={runId} iteration={iteration} onClose={() => setShowsRequest(false)} />
      )}
    </article>
  );
}

const BUILT_IN = new Map([
  [COMPLETE, "Answer"],
  [PAUSE, "Ask a person"],
]);

export function CallRow({ call, expanded }: { call: Iteration["calls"][number]; expanded?: boolean }): ReactNode {
  const { action, action_input, observation, success, attempts, duration_ms, child_run_id, evaluation } = call;
  const [Icon, tone, state] =
    success === undefined
      ? [CircleDashed, "neutral", "No result"]
      : success
        ? [CircleCheck, "success", "Succeeded"]
        : [CircleX, "danger", "Failed"];
  const answer = action === COMPLETE && success ? asObject(action_input).answer : undefined;
  const summary = (
    <>
      <Icon className="toned" data-tone={tone} role="img" aria-label={state} aria-hidden={false} />
      <span className="call-name truncate">
        {action === null ? "No call or answer" : (BUILT_IN.get(action) ?? action)}
      </span>
      <span className="mono muted truncate grow">{action !== null && quote(toJson(answer ?? action_input), 200)}</span>
      {attempts && <Badge tone="warning">{attempts} attempts</Badge>}
      {duration_ms !== undefined && <span className="figures">{formatDuration(duration_ms)}</span>}
    </>
  );
  return (
    <div className="call">
      <Disclosure summary={summary} opens={expanded}>
        <div className="call-details">
          {answer !== undefined && (
            <Captioned caption="Answer">
              <TextOrJson value={answer} />
            </Captioned>
          )}
          {answer === undefined && action !== null && (
            <Captioned caption="Arguments">
              <JsonView value={action_input} />
            </Captioned>
          )}
          {answer === undefined && observation !== undefined && (
            <Captioned caption="Result">
              <JsonView value={observation} />
            </Captioned>
          )}
        </div>
      </Disclosure>
      {child_run_id && (
        <Link className="small" to={`/runs/${child_run_id}`}>
          Open the child run
        </Link>
      )}
      {call.decisions?.map((approval) => (
        <Decision key={approval.id} approval={approval} />
      ))}
      {evaluation && (
        <Notice tone={evaluation.approved ? "success" : "warning"}>
          The review {evaluation.approved ? "passed" : "sent back"} this answer. {evaluation.feedback}
        </Notice>
      )}
    </div>
  );
}
