import { useMutation } from "@tanstack/react-query";
import { Activity, ChevronRight, CircleAlert, Download, History, Rocket, SquareTerminal } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { Button, ButtonLink, IconButton } from "../ui/button.tsx";
import { counted } from "../ui/format.ts";
import { CallDialog } from "./call-dialog.tsx";
import { useEditing } from "./editing.ts";
import { PublishedBadge } from "./published-badge.tsx";
import { exportDraft, SaveStatus } from "./saving.tsx";
import { VersionsDialog } from "./versions-dialog.tsx";

export function TopBar(): ReactNode {
  const { session, draft, problems, mayEdit, show } = useEditing();
  const { stored } = session.state();
  const [dialog, setDialog] = useState<"call" | "versions">();
  const close = (): void => setDialog(undefined);
  const publish = useMutation({
    mutationFn: () => session.publish(),
    onSuccess: (published) => (published ? setDialog("call") : show()),
    onError: () => show(),
  });
  return (
    <div className="editor-bar">
      <title>{`${draft.about.name} · Pawl`}</title>
      <Link to="/workflows" className="muted">
        Workflows
      </Link>
      <ChevronRight className="muted" />
      <h1>
        <button type="button" className="truncate" title="The workflow's settings" onClick={() => show()}>
          {draft.about.name || "Untitled"}
        </button>
      </h1>
      <PublishedBadge workflow={stored} />
      <SaveStatus />
      <span className="grow" />
      {problems.length > 0 && (
        <Button variant="ghost" className="problem-count" icon={CircleAlert} onClick={() => show()}>
          {counted(problems.length, "problem")}
        </Button>
      )}
      <ButtonLink variant="ghost" icon={Activity} to={`/runs?workflow_id=${stored.id}`}>
        Runs
      </ButtonLink>
      <IconButton icon={History} label="Versions" onClick={() => setDialog("versions")} />
      <IconButton icon={Download} label="Export" onClick={() => exportDraft(draft)} />
      {stored.version !== null && (
        <IconButton icon={SquareTerminal} label="Call it from the API" onClick={() => setDialog("call")} />
      )}
      {mayEdit && (
        <Button variant="primary" icon={Rocket} busy={publish.isPending} onClick={() => publish.mutate()}>
          Publish
        </Button>
      )}
      {dialog === "call" && <CallDialog onClose={close} />}
      {dialog === "versions" && <VersionsDialog onClose={close} />}
    </div>
  );
}
