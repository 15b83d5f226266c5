import { Plus, Trash2, Upload, Workflow as WorkflowIcon } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { api } from "../../api/client.ts";
import { useAll } from "../../api/lists.ts";
import { refresh } from "../../api/queries.ts";
import { useCan } from "../../api/session.ts";
import { Templates } from "../../settings/templates.tsx";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/confirm-button.tsx";
import { Input } from "../../ui/field.tsx";
import { Page } from "../../ui/page.tsx";
import { EmptyState, Loaded } from "../../ui/states.tsx";
import { type Column, DESCRIPTION, Table } from "../../ui/table.tsx";
import { Time } from "../../ui/time.tsx";
import { PublishedBadge } from "../published-badge.tsx";
import type { Workflow } from "../session.ts";
import { ImportDialog, NewDialog } from "./creating.tsx";

const COLUMNS: Column<Workflow>[] = [
  {
    heading: "Name",
    cell: ({ id, name }) => (
      <Link className="row-link" to={`/workflows/${id}`}>
        {name}
      </Link>
    ),
  },
  DESCRIPTION,
  { heading: "State", cell: (workflow) => <PublishedBadge workflow={workflow} /> },
  { heading: "Changed", is: "detail", cell: ({ updated_at }) => <Time at={updated_at} /> },
];

const DELETING: Column<Workflow> = {
  heading: "Delete",
  is: "buttons",
  cell: ({ id, name }) => (
    <div className="row">
      <ConfirmButton
        compact
        icon={Trash2}
        label={`Delete ${name}`}
        question={`Delete ${name}?`}
        verb="Delete"
        act={() => api.workflows.remove({ id }).then(() => refresh("workflows"))}
      >
        Its draft and all its versions go, and nothing can start it any more. Runs that have begun go on.
      </ConfirmButton>
    </div>
  ),
};

const SHOWN_ROWS = 200;

export default function WorkflowsPage(): ReactNode {
  const mayEdit = useCan("admin");
  const list = useAll("workflows", api.workflows.list);
  const [sought, setSought] = useState("");
  const [dialog, setDialog] = useState<"new" | "import">();
  const close = (): void => setDialog(undefined);
  const found = (list.data ?? []).filter(({ name, description = "" }) =>
    `${name} ${description}`.toLowerCase().includes(sought.toLowerCase()),
  );
  const actions = (
    <>
      <Button icon={Upload} onClick={() => setDialog("import")}>
        Import
      </Button>
      <Button variant="primary" icon={Plus} onClick={() => setDialog("new")}>
        New workflow
      </Button>
    </>
  );
  const empty = (
    <EmptyState icon={WorkflowIcon} title={sought ? "No workflow matches" : "No workflows yet"}>
      {mayEdit
        ? "Begin with a blank canvas, import a file, or install a template."
        : "A key with the scope admin can create one."}
    </EmptyState>
  );
  return (
    <Page
      title="Workflows"
      description="Build an agent on a canvas, try it in a chat, and publish it."
      actions={mayEdit && actions}
    >
      {Boolean(list.data?.length) && (
        <div className="filters">
          <Input
            type="search"
            aria-label="Search the workflows"
            placeholder="Search"
            value={sought}
            onChange={({ target }) => setSought(target.value)}
          />
        </div>
      )}
      <Loaded query={list}>
        {() => (
          <Table
            columns={mayEdit ? [...COLUMNS, DELETING] : COLUMNS}
            rows={found.slice(0, SHOWN_ROWS)}
            keyOf={({ id }) => id}
            empty={empty}
          />
        )}
      </Loaded>
      {found.length > SHOWN_ROWS && <p className="muted">Search to find the other {found.length - SHOWN_ROWS}.</p>}
      <section className="stack" aria-label="Templates">
        <h2>Templates</h2>
        <Templates />
      </section>
      {dialog === "new" && <NewDialog onClose={close} />}
      {dialog === "import" && <ImportDialog onClose={close} />}
    </Page>
  );
}
