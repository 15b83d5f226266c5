import { Activity, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { useLocation, useSearchParams } from "wouter";
import { STATUSES } from "../../../../shared/run/state.ts";
import { api } from "../api/client.ts";
import { usePaged, useWorkflowNames } from "../api/lists.ts";
import { Button, ButtonLink } from "../ui/button.tsx";
import { Input, type Option, Select } from "../ui/field.tsx";
import { inWords } from "../ui/format.ts";
import { Page } from "../ui/page.tsx";
import { PERIOD_OPTIONS, periodIn, startOfPeriod } from "../ui/periods.ts";
import { EmptyState } from "../ui/states.tsx";
import { RunTable } from "./run-table.tsx";

const STATUS_OPTIONS = STATUSES.map((status): Option => [status, inWords(status)]);

/** The filters are in the address, so a view can be bookmarked. */
export default function RunList(): ReactNode {
  const [search, setSearch] = useSearchParams();
  const [, navigate] = useLocation();
  const names = useWorkflowNames();
  const given = (name: string): string | undefined => search.get(name) || undefined;
  const paged = usePaged(["runs", "list", `${search}`], ({ query }) => {
    const period = periodIn(search);
    const since = period && startOfPeriod(period);
    const status = STATUSES.find((each) => each === given("status"));
    return api.runs.list({ query: { ...query, status, since, workflow_id: given("workflow_id"), tag: given("tag") } });
  });

  function filter(name: string, value: string): void {
    const others = [...search].filter(([other]) => other !== name);
    setSearch(value ? [...others, [name, value]] : others, { replace: true });
  }
  const choice = (name: string, label: string, none: string, options: Option[]): ReactNode => (
    <Select
      aria-label={label}
      none={none}
      options={options}
      value={given(name) ?? ""}
      onChange={(value) => filter(name, value)}
    />
  );

  const empty =
    search.size > 0 ? (
      <EmptyState
        icon={SearchX}
        title="No run matches"
        action={<Button onClick={() => navigate("/runs")}>Clear the filters</Button>}
      />
    ) : (
      <EmptyState
        icon={Activity}
        title="No runs yet"
        action={
          <ButtonLink variant="primary" to="/workflows">
            Open the workflows
          </ButtonLink>
        }
      >
        A run starts from a workflow's test chat, a trigger or the API, and shows here as it happens.
      </EmptyState>
    );
  return (
    <Page title="Runs">
      <div className="filters">
        {choice("status", "Status", "Any status", STATUS_OPTIONS)}
        {choice("workflow_id", "Workflow", "Any workflow", [...names])}
        {choice("period", "Started", "Any time", PERIOD_OPTIONS)}
        <Input
          aria-label="Tag, or a run's id"
          placeholder="Tag, or a run's id"
          value={given("tag") ?? ""}
          onChange={({ target: { value } }) =>
            /^\s*run_\w{16,}\s*$/.test(value) && !given("tag")
              ? navigate(`/runs/${value.trim()}`)
              : filter("tag", value)
          }
        />
      </div>
      <RunTable paged={paged} empty={empty} />
    </Page>
  );
}
