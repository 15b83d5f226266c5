import { Webhook } from "lucide-react";
import type { ReactNode } from "react";
import { webhookSchema } from "../../../../shared/workflow/webhook.ts";
import { api, type Reply } from "../api/client.ts";
import { useWorkflowNames } from "../api/lists.ts";
import { ButtonLink } from "../ui/button.tsx";
import { counted } from "../ui/format.ts";
import { Section } from "./section.tsx";

export function Webhooks(): ReactNode {
  const names = useWorkflowNames();
  return (
    <Section<Reply<typeof api.webhooks.get>>
      noun="webhook"
      icon={Webhook}
      purpose="Tell your own systems when a run ends or an approval opens. Each message is signed, and retried for a day."
      onceDeleted="Its address is told of nothing more."
      routes={api.webhooks}
      nameOf={({ name }) => name}
      schema={webhookSchema}
      blank={{ events: ["run.completed", "run.failed"] }}
      looks={() => ({
        url: { placeholder: "https://app.example/hooks/pawl" },
        workflow_id: { label: "Workflow", choices: [...names], placeholder: "Every workflow", hint: "" },
      })}
      columns={[
        { heading: "Address", is: "main", cell: ({ url }) => <span className="muted">{url}</span> },
        {
          heading: "Events",
          is: "detail",
          cell: ({ events }) => <span title={events.join(", ")}>{counted(events.length, "event")}</span>,
        },
      ]}
      aboutSecret={() => (
        <p>Your receiver checks each message's signature with it, by any Standard Webhooks library.</p>
      )}
      buttons={({ id }) => (
        <ButtonLink small to={`/settings/deliveries?webhook_id=${id}`}>
          Deliveries
        </ButtonLink>
      )}
    />
  );
}
