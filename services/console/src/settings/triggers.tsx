import { Zap } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { TriggerView } from "../../../../shared/api/trigger-routes.ts";
import { triggerSchema } from "../../../../shared/triggers/trigger.ts";
import { api } from "../api/client.ts";
import { useWorkflowNames } from "../api/lists.ts";
import { CopyButton } from "../ui/button.tsx";
import type { Option } from "../ui/field.tsx";
import { Time } from "../ui/time.tsx";
import { Section } from "./section.tsx";

const SCHEMES: Option[] = [
  ["standard", "Standard Webhooks"],
  ["github", "GitHub"],
  ["stripe", "Stripe"],
  ["token", "A plain token"],
];

export function Triggers(): ReactNode {
  const names = useWorkflowNames();
  return (
    <Section<TriggerView>
      noun="trigger"
      icon={Zap}
      purpose="Start a published workflow when a webhook arrives, or on a schedule."
      onceDeleted="It starts no more runs. Those that it has started go on."
      routes={api.triggers}
      nameOf={({ name }) => name}
      schema={triggerSchema}
      main={["type", "name", "workflow_id", "scheme", "secret", "cron", "timezone", "input"]}
      blank={{ type: "webhook", scheme: "standard" }}
      looks={() => ({
        workflow_id: { label: "Workflow", choices: [...names], hint: "Its published version is run." },
        scheme: { label: "Signed as", choices: SCHEMES },
        cron: { placeholder: "0 9 * * 1-5" },
        timezone: { suggestions: Intl.supportedValuesOf("timeZone") },
        condition: { placeholder: '{"equal": ["@input.action", "opened"]}', hint: "If it is false, no run starts." },
      })}
      columns={[
        {
          heading: "Starts",
          is: "detail",
          cell: ({ workflow_id: id }) => <Link to={`/runs?workflow_id=${id}`}>{names.get(id) ?? id}</Link>,
        },
        { heading: "When", is: "main", cell: (trigger) => <When trigger={trigger} /> },
      ]}
    />
  );
}

function When({ trigger }: { trigger: TriggerView }): ReactNode {
  if (trigger.type === "webhook") {
    return (
      <div className="row">
        <code className="muted truncate">{trigger.url}</code>
        <CopyButton text={trigger.url} label="Copy the address" />
      </div>
    );
  }
  const { cron, timezone, next_tick_at, last_tick } = trigger;
  return (
    <span className="muted">
      <code>{cron}</code> {timezone}
      {next_tick_at && (
        <>
          , next <Time at={next_tick_at} />
        </>
      )}
      {last_tick?.error && (
        <p className="toned prose" data-tone="danger">
          The last tick started no run. {last_tick.error.message}
        </p>
      )}
    </span>
  );
}
