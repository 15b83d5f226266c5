import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { useLocation } from "wouter";
import { isObject, type JsonObject, parseUnambiguous, tryParse } from "../../../../../shared/json.ts";
import { api, stringifyJson } from "../../api/client.ts";
import { refresh } from "../../api/queries.ts";
import { Button, ButtonLink } from "../../ui/button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Field, Form, Input, Textarea } from "../../ui/field.tsx";
import { Notice } from "../../ui/states.tsx";

const BLANK = { nodes: [{ id: "start", type: "start", position: { x: 0, y: 0 } }], edges: [] };

type Body = Parameters<typeof api.workflows.create>[0]["body"];

/** Creates a draft and opens it, unless there are warnings to read first. */
function useCreation(bodyOf: () => object | Promise<object>) {
  const [, navigate] = useLocation();
  return useMutation({
    mutationFn: async () => api.workflows.create({ body: { ...(await bodyOf()), draft: true } as Body }),
    onSuccess({ id, warnings = [] }) {
      void refresh("workflows");
      if (warnings.length === 0) navigate(`/workflows/${id}`);
    },
    meta: { showsError: true },
  });
}

export function NewDialog({ onClose }: { onClose(): void }): ReactNode {
  const [name, setName] = useState("");
  const { mutate, error, isPending } = useCreation(() => ({ name: name.trim(), definition: BLANK }));
  const footer = (
    <Button type="submit" form="creation" variant="primary" busy={isPending}>
      Create
    </Button>
  );
  return (
    <Dialog title="New workflow" onClose={onClose} footer={footer}>
      <Form id="creation" onSubmit={mutate}>
        <Field label="Name" error={error?.message}>
          <Input
            required
            placeholder="Research assistant"
            value={name}
            onChange={({ target }) => setName(target.value)}
          />
        </Field>
      </Form>
    </Dialog>
  );
}

/** A workflow's whole body, or its definition alone, as JSON or YAML. */
async function bodyIn(text: string): Promise<JsonObject> {
  const value =
    tryParse(text, parseUnambiguous) ??
    parseUnambiguous(stringifyJson((await import("yaml")).parse(text, { intAsBigInt: true })));
  if (!isObject(value))
    throw new Error("This is no workflow: it must hold a definition, or nodes and edges, or actions.");
  return "definition" in value ? value : { definition: value };
}

export function ImportDialog({ onClose }: { onClose(): void }): ReactNode {
  const [text, setText] = useState("");
  const [name, setName] = useState("");
  const [fileName, setFileName] = useState("Imported");
  const { mutate, error, isPending, data } = useCreation(async () => ({
    name: fileName,
    ...(await bodyIn(text)),
    ...(name.trim() && { name: name.trim() }),
  }));
  async function read(file: File | undefined): Promise<void> {
    if (!file) return;
    setText(await file.text());
    setFileName(file.name.replace(/\.\w+$/, ""));
  }

  if (data?.warnings?.length) {
    const footer = (
      <ButtonLink variant="primary" to={`/workflows/${data.id}`}>
        Open it
      </ButtonLink>
    );
    return (
      <Dialog wide title={`${data.name} is imported, but not all of it`} onClose={onClose} footer={footer}>
        <div className="stack tight">
          {[...new Set(data.warnings)].map((warning) => (
            <Notice key={warning} tone="warning">
              {warning}
            </Notice>
          ))}
        </div>
      </Dialog>
    );
  }
  const footer = (
    <Button type="submit" form="creation" variant="primary" busy={isPending}>
      Import as a draft
    </Button>
  );
  return (
    <Dialog wide title="Import a workflow" onClose={onClose} footer={footer}>
      <Form id="creation" className="stack" onSubmit={mutate}>
        <Field label="File" hint="JSON or YAML: Pawl's own, a HINOW graph, Hyphen steps or a ChengOS export.">
          <Input type="file" accept=".json,.yaml,.yml" onChange={({ target }) => read(target.files?.[0])} />
        </Field>
        <Field label="Or paste it">
          <Textarea
            required
            className="mono"
            spellCheck={false}
            value={text}
            onChange={({ target }) => setText(target.value)}
          />
        </Field>
        <Field label="Name" hint="Left empty, it keeps its own.">
          <Input value={name} onChange={({ target }) => setName(target.value)} />
        </Field>
        {error && <Notice tone="danger">{error.message}</Notice>}
      </Form>
    </Dialog>
  );
}
