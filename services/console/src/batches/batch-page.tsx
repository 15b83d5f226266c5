import { useMutation, useQuery } from "@tanstack/react-query";
import { Ban, CircleCheck, Download, RotateCw } from "lucide-react";
import type { ReactNode } from "react";
import type { BatchView } from "../../../../shared/batch/schemas.ts";
import { api } from "../api/client.ts";
import { usePaged, useWorkflowNames } from "../api/lists.ts";
import { refresh } from "../api/queries.ts";
import { useCan } from "../api/session.ts";
import { ApprovalCard } from "../approvals/approval-card.tsx";
import { RunTable } from "../runs/run-table.tsx";
import { nameOf } from "../runs/summary.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { ConfirmButton } from "../ui/confirm-button.tsx";
import { formatCount } from "../ui/format.ts";
import { Page } from "../ui/page.tsx";
import { EmptyState, Loaded } from "../ui/states.tsx";
import { Stats, spending } from "../ui/stats.tsx";
import { Tabs } from "../ui/tabs.tsx";
import { downloadResults, type Kind } from "./download.ts";
import { Progress } from "./progress.tsx";

export default function BatchPage({ id }: { id: string }): ReactNode {
  const query = useQuery({ queryKey: ["batches", id], queryFn: () => api.batches.get({ id }), refetchInterval: 2_000 });
  const names = useWorkflowNames();
  const { data } = query;
  return (
    <Page
      title={data ? `Batch of ${nameOf(data, names)}` : "Batch"}
      back={{ to: "/batches", label: "Batches" }}
      badge={data && <StatusBadge status={data.status} />}
      actions={data && <BatchActions batch={data} />}
    >
      <Loaded query={query}>
        {(batch) => (
          <>
            <Progress batch={batch} />
            <Stats
              stats={[
                { label: "Completed", value: formatCount(batch.counts.completed) },
                { label: "Failed", value: formatCount(batch.counts.failed) },
                { label: "Running", value: formatCount(batch.counts.running) },
                { label: "Paused", value: formatCount(batch.counts.paused), to: "/approvals" },
                ...spending(batch),
              ]}
            />
            {batch.approval_id && <ApprovalCard id={batch.approval_id} />}
            <Tabs
              label="Rows"
              tabs={[
                { id: "failed", label: "Failed rows", content: <Rows id={id} status="failed" /> },
                { id: "all", label: "All rows", content: <Rows id={id} /> },
              ]}
            />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Rows({ id, status }: { id: string; status?: "failed" }): ReactNode {
  const paged = usePaged(["runs", "list", id, status], ({ query }) =>
    api.runs.list({ query: { ...query, batch_id: id, status } }),
  );
  return (
    <div className="stack">
      <RunTable
        paged={paged}
        empty={<EmptyState icon={CircleCheck} title={status ? "No row has failed" : "No rows yet"} />}
      />
    </div>
  );
}

function BatchActions({ batch: { batch_id: id, status, counts } }: { batch: BatchView }): ReactNode {
  const mayRun = useCan("run");
  const reread = (): Promise<void> => refresh("batches", "runs", "approvals");
  const retry = useMutation({ mutationFn: () => api.batches.retry({ id }), onSettled: reread });
  const download = useMutation({ mutationFn: (as: Kind) => downloadResults(id, as) });
  return (
    <>
      {(["CSV", "JSON Lines"] as const).map((kind) => (
        <Button
          key={kind}
          icon={Download}
          busy={download.isPending && download.variables === kind}
          onClick={() => download.mutate(kind)}
        >
          {kind}
        </Button>
      ))}
      {mayRun && counts.failed > 0 && !status.startsWith("cancel") && (
        <Button icon={RotateCw} busy={retry.isPending} onClick={() => retry.mutate()}>
          Retry the failed
        </Button>
      )}
      {mayRun && (status === "running" || status === "held") && (
        <ConfirmButton
          icon={Ban}
          label="Cancel"
          question="Cancel this batch?"
          verb="Cancel the batch"
          act={() => api.batches.cancel({ id }).finally(reread)}
        >
          The rows that have not ended stop for good. The others keep their results.
        </ConfirmButton>
      )}
    </>
  );
}
