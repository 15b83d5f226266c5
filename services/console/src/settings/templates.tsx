import "./templates.css";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Download } from "lucide-react";
import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { api, type Reply } from "../api/client.ts";
import { refresh } from "../api/queries.ts";
import { useCan } from "../api/session.ts";
import { Badge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { Loaded } from "../ui/states.tsx";
import { toast } from "../ui/toast.tsx";

export function Templates(): ReactNode {
  const templates = useQuery({ queryKey: ["templates"], queryFn: () => api.templates.list() });
  return (
    <>
      <p className="muted">
        Ready examples. Installing one publishes its workflow with its actions, and replaces nothing.
      </p>
      <div className="templates">
        <Loaded query={templates}>
          {({ data }) => data.map((each) => <Template key={each.name} template={each} />)}
        </Loaded>
      </div>
    </>
  );
}

function Template({ template }: { template: Reply<typeof api.templates.list>["data"][number] }): ReactNode {
  const { name, description, actions, secrets } = template;
  const [, navigate] = useLocation();
  const install = useMutation({
    mutationFn: () => api.templates.install({ name }),
    onSuccess({ id, missing_secrets: missing }) {
      if (missing.length > 0) toast.error(`Installed. Before it runs, store these secrets: ${missing.join(", ")}`);
      void refresh("workflows", "actions");
      navigate(`/workflows/${id}`);
    },
  });
  return (
    <section className="card padded stack">
      <h2>{name}</h2>
      <p className="muted grow">{description}</p>
      {actions.length > 0 && (
        <div className="row wrap">
          {actions.map((action) => (
            <Badge key={action}>{action}</Badge>
          ))}
        </div>
      )}
      {secrets.length > 0 && (
        <p className="muted small">
          Needs the secrets <code>{secrets.join(", ")}</code>
        </p>
      )}
      {useCan("admin") && (
        <Button
          icon={Download}
          aria-label={`Install ${name}`}
          busy={install.isPending}
          onClick={() => install.mutate()}
        >
          Install
        </Button>
      )}
    </section>
  );
}
