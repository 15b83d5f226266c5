import clsx from "clsx";
import { ChevronLeft, ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import type { Paged } from "../api/lists.ts";
import { Button } from "./button.tsx";
import { Loaded } from "./states.tsx";

export interface Column<Row> {
  heading: string;
  /** A link with the class `row-link` takes a click anywhere in its row. */
  cell(row: Row): ReactNode;
  /** `main` takes the spare width. A phone leaves out what is a `detail` or a `number`. */
  is?: "main" | "detail" | "number" | "buttons";
}

export const DESCRIPTION: Column<{ description?: string }> = {
  heading: "Description",
  is: "main",
  cell: ({ description }) => <span className="muted">{description}</span>,
};

interface TableProps<Row> {
  columns: Column<Row>[];
  keyOf(row: Row): string;
  empty: ReactNode;
}

export function Table<Row>({ columns, rows, keyOf, empty }: TableProps<Row> & { rows: Row[] }): ReactNode {
  if (rows.length === 0) return <div className="card">{empty}</div>;
  return (
    <div className="card table">
      <table>
        <thead>
          <tr>
            {columns.map(({ heading, is }) => (
              <th key={heading} className={is}>
                <span className={clsx({ "visually-hidden": is === "buttons" })}>{heading}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(({ heading, cell, is }) => (
                <td key={heading} className={is}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function PagedTable<Row>({ paged, ...table }: TableProps<Row> & { paged: Paged<Row> }): ReactNode {
  const { query, newer, older } = paged;
  return (
    <>
      <Loaded query={query}>{({ data }) => <Table {...table} rows={data} />}</Loaded>
      {(newer || older) && (
        <div className="row">
          <Button icon={ChevronLeft} disabled={!newer} onClick={newer}>
            Newer
          </Button>
          <Button disabled={!older} onClick={older}>
            Older <ChevronRight />
          </Button>
        </div>
      )}
    </>
  );
}
