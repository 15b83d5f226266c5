import { useInfiniteQuery, useMutation } from "@tanstack/react-query";
import { History } from "lucide-react";
import type { ReactNode } from "react";
import { api } from "../api/client.ts";
import { Badge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { EmptyState, Loaded } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import { toast } from "../ui/toast.tsx";
import { draftOf } from "./draft/formats.ts";
import { useEditing } from "./editing.ts";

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
    <Dialog title="Versions" onClose={onClose}>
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
