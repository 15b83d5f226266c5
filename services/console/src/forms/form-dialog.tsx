import { useMutation } from "@tanstack/react-query";
import { type ComponentProps, type ReactNode, useEffect, useId, useState } from "react";
import type { Problem } from "../../../../shared/errors.ts";
import type { JsonObject } from "../../../../shared/json.ts";
import { PawlError } from "../api/client.ts";
import { Button } from "../ui/button.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { Form } from "../ui/field.tsx";
import { Notice } from "../ui/states.tsx";
import type { Looks } from "./context.ts";
import { SchemaForm } from "./schema-form.tsx";

interface Props<Result> extends Pick<ComponentProps<typeof SchemaForm>, "schema" | "main"> {
  title: string;
  intro?: ReactNode;
  verb: string;
  looks?: Looks | ((value: JsonObject) => Looks);
  initial: JsonObject;
  submit(value: JsonObject): Promise<Result>;
  onDone(result: Result): void;
  onClose(): void;
  /** What came of sending it, shown below the fields. Closing the dialog then cancels nothing. */
  children?: ReactNode;
}

function problemsOf(error: Error | null): Problem[] {
  return error instanceof PawlError && Array.isArray(error.details) ? (error.details as Problem[]) : [];
}

/** A form that the API checks. If that fails, for whatever reason, all that was typed is still there. */
export function FormDialog<Result>(props: Props<Result>): ReactNode {
  const { title, intro, verb, schema, main, looks, initial, submit, onDone, onClose, children } = props;
  const id = useId();
  const [value, setValue] = useState(initial);
  const sending = useMutation({ mutationFn: () => submit(value), onSuccess: onDone, meta: { showsError: true } });
  // In a long form, the field at fault may be out of sight.
  useEffect(() => {
    if (sending.error) document.getElementById(id)?.querySelector("[role=alert]")?.scrollIntoView({ block: "center" });
  }, [id, sending.error]);
  const footer = (
    <>
      {sending.error && <Notice tone="danger">{sending.error.message}</Notice>}
      <Button onClick={onClose}>{children ? "Close" : "Cancel"}</Button>
      <Button type="submit" form={id} variant="primary" busy={sending.isPending}>
        {verb}
      </Button>
    </>
  );
  return (
    <Dialog wide title={title} footer={footer} onClose={onClose}>
      <div className="stack">
        {intro && <p className="muted">{intro}</p>}
        <Form id={id} onSubmit={sending.mutate}>
          <SchemaForm
            schema={schema}
            main={main}
            looks={typeof looks === "function" ? looks(value) : looks}
            value={value}
            onChange={setValue}
            problems={problemsOf(sending.error)}
          />
        </Form>
        {children}
      </div>
    </Dialog>
  );
}
