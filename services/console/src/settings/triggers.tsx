import { Zap } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { TriggerView } from "../../../../shared/api/trigger-routes.ts";
import { triggerSchema, type WebhookTrigger } from "../../../../shared/triggers/trigger.ts";
import { api } from "../api/client.ts";
import { useAll } from "../api/lists.ts";
import { CopyButton } from "../ui/button.tsx";
import { CodeBlock } from "../ui/json-view.tsx";
import { Time } from "../ui/time.tsx";
import { Section } from "./section.tsx";

const SCHEMES: Record<WebhookTrigger["scheme"], { name: string; setUp: string }> = {
  standard: { name: "Standard Webhooks", setUp: "The sender signs with it, and posts to this address." },
  github: { name: "GitHub", setUp: "Give it to GitHub as the webhook's secret, with this as its payload URL." },
  stripe: {
    name: "Stripe",
    setUp:
      "Stripe signs with a secret of its own. Give Stripe this address, then edit the trigger and paste that secret.",
  },
  token: { name: "A plain token", setUp: "The sender puts it in the header X-Pawl-Token, and posts to this address." },
};

export function Triggers(): ReactNode {
  const workflows = useAll("workflows", api.workflows.list).data ?? [];
  // Until its workflow is published, a trigger can start nothing.
  const names = new Map(workflows.map(({ id, name, version }) => [id, version ? name : `${name} (not published)`]));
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
        scheme: { label: "Signed as", choices: Object.entries(SCHEMES).map(([scheme, { name }]) => [scheme, name]) },
        cron: { placeholder: "0 9 * * 1-5", hint: "Minute, hour, day of the month, month and day of the week." },
        input: { hint: "What each run is started with, as a JSON object." },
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
      aboutSecret={(trigger) =>
        trigger.type === "webhook" && (
          <>
            <p>{SCHEMES[trigger.scheme].setUp}</p>
            <CodeBlock text={trigger.url} label="the address" />
          </>
        )
      }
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
