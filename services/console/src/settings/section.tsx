import { Eye, type LucideIcon, Pencil, Plus, Trash2 } from "lucide-react";
import { type ComponentProps, type ReactNode, useState } from "react";
import { differences, type JsonObject } from "../../../../shared/json.ts";
import { isStale } from "../api/client.ts";
import { type List, useAll } from "../api/lists.ts";
import { refresh } from "../api/queries.ts";
import { useCan } from "../api/session.ts";
import type { Looks } from "../forms/context.ts";
import { FormDialog } from "../forms/form-dialog.tsx";
import { formsOf, shapeOf } from "../forms/shape.ts";
import { Button, IconButton } from "../ui/button.tsx";
import { ConfirmButton } from "../ui/confirm-button.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { CodeBlock, JsonView } from "../ui/json-view.tsx";
import { EmptyState, Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { toast } from "../ui/toast.tsx";

type Stored = { id: string; revision: number; secret?: string };

interface SectionProps<Row> extends Pick<ComponentProps<typeof FormDialog>, "schema" | "main"> {
  noun: string;
  icon: LucideIcon;
  /** What this kind of definition is for. */
  purpose: ReactNode;
  /** What deleting one does to whatever uses it. */
  onceDeleted: string;
  /** Its routes. A form's value is of no known type until the API has checked it. */
  routes: {
    list: List<Row>;
    get(given: { id: string }): Promise<Row>;
    create(given: { body: never }): Promise<Row>;
    put(given: { id: string; query: { revision: number }; body: never }): Promise<Row>;
    remove(given: { id: string }): Promise<unknown>;
  };
  nameOf(row: Row): string;
  /** After the name. */
  columns: Column<Row>[];
  looks?(value: JsonObject, row: Row | undefined): Looks;
  blank?: JsonObject;
  buttons?(row: Row): ReactNode;
  /** What to do with a secret that Pawl has generated. */
  aboutSecret?(row: Row): ReactNode;
}

/** The list of one kind of definition, with the means to add, edit and delete. */
export function Section<Row extends Stored>(props: SectionProps<Row>): ReactNode {
  const { noun, icon, purpose, onceDeleted, routes, nameOf, schema, main, looks, blank = {}, buttons } = props;
  const group = `${noun}s`;
  const rows = useAll(group, routes.list);
  const mayChange = useCan("admin");
  const [open, setOpen] = useState<{ row?: Row }>();
  const [made, setMade] = useState<Row>();
  const close = (): void => setOpen(undefined);
  const dismiss = (): void => setMade(undefined);
  const row = open?.row;

  const add = mayChange && (
    <Button variant="primary" icon={Plus} onClick={() => setOpen({})}>
      New {noun}
    </Button>
  );
  const columns: Column<Row>[] = [
    { heading: "Name", cell: (each) => <b className="setting-name truncate">{nameOf(each)}</b> },
    ...props.columns,
    {
      heading: "Buttons",
      is: "buttons",
      cell: (each) => (
        <div className="row">
          {buttons?.(each)}
          <IconButton
            icon={mayChange ? Pencil : Eye}
            label={`${mayChange ? "Edit" : "View"} ${nameOf(each)}`}
            onClick={() => setOpen({ row: each })}
          />
          {mayChange && (
            <ConfirmButton
              compact
              icon={Trash2}
              label={`Delete ${nameOf(each)}`}
              question={`Delete ${nameOf(each)}?`}
              verb="Delete"
              act={() => routes.remove({ id: each.id }).then(() => refresh(group))}
            >
              {onceDeleted}
            </ConfirmButton>
          )}
        </div>
      ),
    },
  ];

  async function save(body: JsonObject): Promise<Row> {
    if (!row) return routes.create({ body: body as never });
    try {
      // A save replaces the whole definition, and would undo what was changed meanwhile, such as a new gate.
      return await routes.put({ id: row.id, query: { revision: row.revision }, body: body as never });
    } catch (error) {
      if (!isStale(error)) throw error;
      const changed = differences(writable(row, schema), writable(await routes.get({ id: row.id }), schema));
      const fields = changed.length > 0 ? ` (${[...new Set(changed.map(([field]) => field))].join(", ")})` : "";
      throw new Error(`Someone else has changed this ${noun}${fields}. Close the form, and edit it as it is now.`);
    }
  }

  function saved(result: Row): void {
    close();
    if (result.secret) setMade(result);
    else toast.success(`Saved ${nameOf(result)}`);
  }

  const empty = (
    <EmptyState icon={icon} title={`No ${group} yet`} action={add}>
      {purpose}
    </EmptyState>
  );
  return (
    <>
      {Boolean(rows.data?.length) && (
        <div className="row">
          <p className="muted grow">{purpose}</p>
          {add}
        </div>
      )}
      <Loaded query={rows}>
        {(data) => <Table columns={columns} rows={data} keyOf={({ id }) => id} empty={empty} />}
      </Loaded>
      {open && mayChange && (
        <FormDialog
          title={row ? `Edit ${nameOf(row)}` : `New ${noun}`}
          verb="Save"
          schema={schema}
          main={main}
          looks={(value) => looks?.(value, row) ?? {}}
          initial={row ? writable(row, schema) : blank}
          submit={(body) => save(body).finally(() => refresh(group))}
          onDone={saved}
          onClose={close}
        />
      )}
      {row && !mayChange && (
        <Dialog wide title={nameOf(row)} onClose={close}>
          <JsonView value={row} />
        </Dialog>
      )}
      {made?.secret && (
        <Dialog title="Copy the secret now" footer={<Button onClick={dismiss}>Done</Button>} onClose={dismiss}>
          <div className="stack">
            <p>Pawl made this secret for {nameOf(made)}. It is not shown again.</p>
            <CodeBlock text={made.secret} label="the secret" />
            {props.aboutSecret?.(made)}
          </div>
        </Dialog>
      )}
    </>
  );
}

/** A definition as it was read, less what only Pawl writes. */
function writable(row: object, schema: SectionProps<never>["schema"]): JsonObject {
  const names = formsOf(shapeOf(schema)).flatMap(({ properties = {} }) => Object.keys(properties));
  return Object.fromEntries(Object.entries(row).filter(([name]) => names.includes(name)));
}
