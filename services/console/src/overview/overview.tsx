import "./overview.css";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Rocket } from "lucide-react";
import { lazy, type ReactNode, Suspense } from "react";
import { useSearchParams } from "wouter";
import { api, type Reply } from "../api/client.ts";
import { ButtonLink } from "../ui/button.tsx";
import { Select } from "../ui/field.tsx";
import { counted, formatCost, formatCount } from "../ui/format.ts";
import { Page } from "../ui/page.tsx";
import { PERIOD_OPTIONS, type Period, periodIn } from "../ui/periods.ts";
import { EmptyState, Loaded, Loading, Notice } from "../ui/states.tsx";
import { Stats } from "../ui/stats.tsx";

const Charts = lazy(() => import("./charts.tsx"));

export default function Overview(): ReactNode {
  const [search, setSearch] = useSearchParams();
  const period = periodIn(search) ?? "24h";
  const overview = useQuery({
    queryKey: ["overview", period],
    queryFn: () => api.overview.get({ query: { range: period } }),
    placeholderData: keepPreviousData,
    refetchInterval: 10_000,
  });
  const periods = (
    <Select
      aria-label="Period"
      options={PERIOD_OPTIONS}
      value={period}
      onChange={(chosen) => setSearch({ period: chosen })}
    />
  );
  return (
    <Page title="Overview" actions={periods}>
      <Loaded query={overview}>{(data) => <Figures overview={data} period={period} />}</Loaded>
    </Page>
  );
}

function Figures({ overview, period }: { overview: Reply<typeof api.overview.get>; period: Period }): ReactNode {
  const { totals, running, paused, points } = overview;
  const { started, completed, failed, cancelled, condition_not_met, tokens, unpriced_tokens } = totals;
  const ended = completed + failed + cancelled + condition_not_met;
  if (started + ended + running + paused === 0) return <FirstSteps />;
  const share = ended > 0 && `${Number(((100 * failed) / ended).toFixed(1))}% of those that ended`;
  return (
    <>
      {paused > 0 && (
        <Notice
          tone="warning"
          action={
            <ButtonLink small to="/approvals">
              Review
            </ButtonLink>
          }
        >
          {counted(paused, "run is", "runs are")} waiting for a person.
        </Notice>
      )}
      <Stats
        stats={[
          {
            label: "Runs started",
            value: formatCount(started),
            note: `${formatCount(completed)} completed`,
            to: `/runs?period=${period}`,
          },
          { label: "Failed", value: formatCount(failed), note: share, to: "/runs?status=failed" },
          {
            label: "Cost",
            value: tokens > 0 && unpriced_tokens === tokens ? "No price" : formatCost(totals.cost_usd),
            note: `${counted(tokens, "token")}${unpriced_tokens > 0 ? `, ${formatCount(unpriced_tokens)} with no price` : ""}`,
          },
          {
            label: "Running now",
            value: formatCount(running),
            note: `${formatCount(paused)} more paused`,
            to: "/runs?status=running",
          },
        ]}
      />
      <Suspense fallback={<Loading />}>
        <Charts points={points} stepSeconds={overview.step_seconds} />
      </Suspense>
    </>
  );
}

function FirstSteps(): ReactNode {
  const steps = (
    <>
      <ButtonLink variant="primary" to="/workflows">
        Build a workflow
      </ButtonLink>
      <ButtonLink to="/settings/templates">Start from a template</ButtonLink>
      <ButtonLink to="/settings/providers">Add a model</ButtonLink>
    </>
  );
  return (
    <div className="card">
      <EmptyState icon={Rocket} title="Nothing has run in this period" action={steps}>
        Runs, failures, cost and backlog are charted here once an agent is at work.
      </EmptyState>
    </div>
  );
}
