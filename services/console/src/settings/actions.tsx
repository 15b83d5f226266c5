import { useQuery } from "@tanstack/react-query";
import { Wrench } from "lucide-react";
import type { ReactNode } from "react";
import { actionSchema } from "../../../../shared/workflow/action.ts";
import { api, type Reply } from "../api/client.ts";
import { useAll } from "../api/lists.ts";
import type { Looks } from "../forms/context.ts";
import { labelOf, type Shape } from "../forms/shape.ts";
import { Badge } from "../ui/badge.tsx";
import { Notice } from "../ui/states.tsx";
import { type Column, DESCRIPTION, Table } from "../ui/table.tsx";
import { Section } from "./section.tsx";
import { keepingKey, keyLook } from "./stored-key.tsx";
import { TRIAL_TAG, TrialButton, TrialDialog } from "./trial.tsx";

type Action = Reply<typeof api.actions.get>;

const MAIN =
  "action_name kind description engine http_method url headers template model api_key operations folder approval";

const LOOKS: Looks = {
  action_name: { label: "Name", placeholder: "get_order" },
  description: { multiline: true, hint: "The model reads this to decide when to call it." },
  template: { multiline: true, hint: "The prompt. Each {{placeholder}} becomes an argument." },
  headers: { hint: "Keep a key out of sight by naming a secret: Bearer orgconfig:KEY." },
  body: { hint: "JSON or text, with {{placeholders}}. Left out, it holds the arguments that the URL does not use." },
  passthrough: { label: "Show the model the reply's body, and not only its status" },
  approval: { label: "Ask a person before it runs" },
  "approval.when": { placeholder: '{"greaterThan": ["@args.usd", 100]}', hint: "Left out, every call asks." },
  on_unknown: {
    label: "If a call's outcome is unknown",
    choices: [
      ["ask", "Ask a person"],
      ["report", "Tell the model"],
      ["retry", "Send it again"],
    ],
  },
};

const HTTP_LOOKS: Looks = {
  url: { placeholder: "https://shop.example/orders/{{order_id}}", hint: "Each {{placeholder}} becomes an argument." },
};

const COLUMNS: Column<Pick<Action, "description" | "approval">>[] = [
  DESCRIPTION,
  { heading: "Gate", is: "detail", cell: ({ approval }) => approval && <Badge tone="warning">Asks first</Badge> },
];

export function Actions(): ReactNode {
  return (
    <>
      <Section<Action>
        noun="action"
        icon={Wrench}
        purpose="What agents and steps can call: an HTTP request, a prompt, a web search, files or an MCP server."
        onceDeleted="Runs that have started keep it. A workflow that uses it can start no new run."
        routes={{ ...api.actions, put: keepingKey(api.actions.put) }}
        nameOf={({ action_name }) => action_name}
        schema={actionSchema}
        main={MAIN.split(" ")}
        blank={{ kind: "http", http_method: "GET" }}
        looks={({ kind }, row) => ({ ...LOOKS, ...(kind === "http" && HTTP_LOOKS), api_key: keyLook(row) })}
        columns={[{ heading: "Kind", is: "detail", cell: ({ kind }) => labelOf(kind) }, ...COLUMNS]}
        buttons={(action) => (
          <TrialButton label="Try it" of={action.action_name}>
            {(close) => <ActionTrial action={action} onClose={close} />}
          </TrialButton>
        )}
      />
      <CodeTools />
    </>
  );
}

const MCP_CALL: Shape = { properties: { tool: { type: "string" }, arguments: { type: "object" } }, required: ["tool"] };

function ActionTrial({ action: { id, action_name, kind }, onClose }: { action: Action; onClose(): void }): ReactNode {
  const { data, error } = useQuery({ queryKey: ["actions", id], queryFn: () => api.actions.parameters({ id }) });
  return (
    <TrialDialog
      title={`Try ${action_name}`}
      intro={error?.message ?? "This is a real call, with real effects. If the action has a gate, it asks first."}
      schema={kind === "mcp" ? MCP_CALL : ((data as Shape) ?? {})}
      initial={{}}
      start={(body) => api.execute.action({ id, query: { tag: TRIAL_TAG }, body })}
      onClose={onClose}
    />
  );
}

function CodeTools(): ReactNode {
  const { data: tools = [], error } = useAll("tools", api.tools.list);
  if (error) return <Notice tone="danger">{error.message}</Notice>;
  if (tools.length === 0) return null;
  const name: Column<(typeof tools)[number]> = {
    heading: "Name",
    cell: (tool) => (
      <div className="row">
        <b className="setting-name truncate">{tool.name}</b>
        {tool.shadowed && <Badge>Hidden by your action</Badge>}
      </div>
    ),
  };
  return (
    <section className="stack tight">
      <h2>In the operator's code</h2>
      <Table<(typeof tools)[number]>
        columns={[name, ...COLUMNS]}
        rows={tools}
        keyOf={(tool) => tool.name}
        empty={null}
      />
    </section>
  );
}
