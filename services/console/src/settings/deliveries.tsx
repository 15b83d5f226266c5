import { useMutation } from "@tanstack/react-query";
import { RotateCw, Send } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link, useSearchParams } from "wouter";
import { type DeliveryView, deliveryView } from "../../../../shared/run/views/schemas.ts";
import { api } from "../api/client.ts";
import { usePaged } from "../api/lists.ts";
import { refresh } from "../api/queries.ts";
import { useCan } from "../api/session.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { Button, ButtonLink } from "../ui/button.tsx";
import { Select } from "../ui/field.tsx";
import { inWords } from "../ui/format.ts";
import { EmptyState } from "../ui/states.tsx";
import { type Column, PagedTable } from "../ui/table.tsx";
import { Time } from "../ui/time.tsx";

const COLUMNS: Column<DeliveryView>[] = [
  { heading: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
  {
    heading: "To",
    is: "main",
    cell: ({ to, error, next_attempt_at }) => (
      <div className="delivery">
        <p className="truncate">{to}</p>
        {error && (
          <p className="muted small prose">
            {error}{" "}
            {next_attempt_at && (
              <>
                Next try <Time at={next_attempt_at} />.
              </>
            )}
          </p>
        )}
      </div>
    ),
  },
  { heading: "Channel", is: "detail", cell: ({ channel }) => inWords(channel) },
  { heading: "About", is: "detail", cell: ({ run_id, occasion }) => <Link to={`/runs/${run_id}`}>{occasion}</Link> },
  { heading: "Tries", is: "number", cell: ({ attempts }) => attempts },
  { heading: "Created", is: "detail", cell: ({ created_at }) => <Time at={created_at} /> },
  { heading: "Buttons", is: "buttons", cell: (delivery) => <Resend delivery={delivery} /> },
];

export function Deliveries(): ReactNode {
  const webhook_id = useSearchParams()[0].get("webhook_id") || undefined;
  const [status, setStatus] = useState<DeliveryView["status"]>();
  const paged = usePaged(["deliveries", webhook_id, status], ({ query }) =>
    api.deliveries.list({ query: { ...query, webhook_id, status } }),
  );
  const empty = (
    <EmptyState icon={Send} title="No deliveries">
      The emails and Slack messages of approvals show here, as do the events that{" "}
      <Link to="/settings/webhooks">webhooks</Link> send.
    </EmptyState>
  );
  return (
    <>
      <div className="filters">
        <Select
          aria-label="Status"
          none="Any status"
          options={deliveryView.shape.status.options.map((each) => [each, inWords(each)])}
          onChange={(chosen) => setStatus(deliveryView.shape.status.safeParse(chosen).data)}
        />
        {webhook_id && <ButtonLink to="/settings/deliveries">Show all, not only this webhook's</ButtonLink>}
      </div>
      <PagedTable paged={paged} columns={COLUMNS} keyOf={({ id }) => id} empty={empty} />
    </>
  );
}

function Resend({ delivery: { id, status, channel } }: { delivery: DeliveryView }): ReactNode {
  const resend = useMutation({
    mutationFn: () => api.deliveries.retry({ id }),
    onSettled: () => refresh("deliveries"),
  });
  if (!useCan("run") || (status !== "failed" && channel !== "webhook")) return null;
  return (
    <Button small icon={RotateCw} busy={resend.isPending} onClick={() => resend.mutate()}>
      Send again
    </Button>
  );
}
