import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api } from "../api/client.ts";
import { Dialog } from "../ui/dialog.tsx";
import { JsonView } from "../ui/json-view.tsx";
import { Loaded } from "../ui/states.tsx";
import { Tabs } from "../ui/tabs.tsx";

/** What the model was sent in one iteration, and what it said. */
export function ExchangeDialog(props: { runId: string; iteration: number; onClose(): void }): ReactNode {
  const { runId, iteration, onClose } = props;
  const exchange = useQuery({
    queryKey: ["exchanges", runId, iteration],
    queryFn: () => api.runs.iteration({ id: runId, n: `${iteration}` }),
  });
  return (
    <Dialog wide title={`Iteration ${iteration}`} onClose={onClose}>
      <Loaded query={exchange}>
        {({ request, reply, usage }) => (
          <Tabs
            label="The exchange with the model"
            tabs={[
              { id: "request", label: "Request", content: <JsonView value={request} /> },
              { id: "reply", label: "Reply", content: <JsonView value={reply} /> },
              { id: "usage", label: "Usage", content: <JsonView value={usage} /> },
            ]}
          />
        )}
      </Loaded>
    </Dialog>
  );
}
