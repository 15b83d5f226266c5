import { useInfiniteQuery, useMutation, useQuery } from "@tanstack/react-query";
import { History } from "lucide-react";
import type { ReactNode } from "react";
import { api, stringifyJson } from "../api/client.ts";
import { type Caller, useCaller } from "../api/session.ts";
import { Badge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { CodeBlock } from "../ui/json-view.tsx";
import { EmptyState, Loaded } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import { toast } from "../ui/toast.tsx";
import { blankInput, takesMessage } from "./chat/test-chat.tsx";
import { draftOf } from "./draft/formats.ts";
import { useEditing } from "./editing.ts";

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
    <Dialog open wide title={`Version ${version} is published`} onClose={onClose}>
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

export function VersionsDialog({ onClose }: { onClose(): void }): ReactNode {
  const { session, mayEdit } = useEditing();
  const { id, version: live } = session.state().stored;
  const versions = useInfiniteQuery({
    queryKey: ["workflows", id, "versions", live],
    queryFn: ({ pageParam }) => api.workflows.versions({ id, query: { cursor: pageParam } }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ next_cursor }) => next_cursor,
  });
  const restore = useMutation({
    mutationFn: (version: number) => api.workflows.version({ id, n: `${version}` }),
    onSuccess(earlier) {
      session.edit(({ about }) => draftOf({ ...earlier, name: about.name }));
      toast.success(`The draft is now as version ${earlier.version} was. Publish it to go back, or undo.`);
      onClose();
    },
  });
  return (
    <Dialog open title="Versions" onClose={onClose}>
      {live === null && (
        <EmptyState icon={History} title="Nothing is published yet">
          Each time you publish, that version is kept here.
        </EmptyState>
      )}
      <Loaded query={versions}>
        {({ pages }) =>
          pages
            .flatMap(({ data }) => data)
            .map(({ version, published_at }) => (
              <div key={version} className="version row">
                <strong>Version {version}</strong>
                {version === live && <Badge tone="success">Live</Badge>}
                <span className="muted grow">
                  <Time at={published_at} />
                </span>
                {mayEdit && (
                  <Button small aria-label={`Restore version ${version}`} onClick={() => restore.mutate(version)}>
                    Restore
                  </Button>
                )}
              </div>
            ))
        }
      </Loaded>
      {versions.hasNextPage && (
        <Button small onClick={() => versions.fetchNextPage()}>
          Show older
        </Button>
      )}
    </Dialog>
  );
}
