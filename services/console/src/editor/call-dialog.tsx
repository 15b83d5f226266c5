import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, stringifyJson } from "../api/client.ts";
import { type Caller, useCaller } from "../api/session.ts";
import { Dialog } from "../ui/dialog.tsx";
import { CodeBlock } from "../ui/json-view.tsx";
import { Loaded } from "../ui/states.tsx";
import { useEditing } from "./editing.ts";
import { blankInput, takesMessage } from "./inputs.ts";

const forShell = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

function curlFor(id: string, inputs: string[], { org, key_id }: Caller): string {
  const isChat = takesMessage(inputs);
  return [
    `curl -N -X POST ${forShell(location.origin + (isChat ? `/v1/agents/${id}/run` : `/workflows/${id}/execute?wait=60`))}`,
    key_id ? '-H "Authorization: Bearer $PAWL_API_KEY"' : `-H 'X-Org-Id: ${org}'`,
    "-H 'Content-Type: application/json'",
    `-d ${forShell(stringifyJson(isChat ? { message: "Hello" } : blankInput(inputs)))}`,
  ].join(" \\\n  ");
}

export function CallDialog({ onClose }: { onClose(): void }): ReactNode {
  const { id, version } = useEditing().session.state().stored;
  const caller = useCaller();
  // The draft may have gone on to other inputs.
  const published = useQuery({
    queryKey: ["workflows", id, "inputs", version],
    async queryFn() {
      const { definition } = await api.workflows.version({ id, n: `${version}` });
      return api.workflows.check({ body: { definition } });
    },
  });
  return (
    <Dialog wide title={`Version ${version} is published`} onClose={onClose}>
      <div className="stack">
        <p className="muted">
          The API and triggers run this version. Further edits stay in the draft until you publish again.
        </p>
        <Loaded query={published}>
          {({ inputs }) => <CodeBlock text={curlFor(id, inputs, caller)} label="the command" />}
        </Loaded>
      </div>
    </Dialog>
  );
}
