import { KeyRound } from "lucide-react";
import type { ReactNode } from "react";
import { secretBody } from "../../../../shared/api/definition-routes.ts";
import { api, type Reply } from "../api/client.ts";
import { Time } from "../ui/time.tsx";
import { Section } from "./section.tsx";

/** The route would otherwise replace a secret of that name, whose value nobody could then get back. */
const create: typeof api.secrets.create = (given) => api.secrets.create({ ...given, query: { revision: 0 } });

export function Secrets(): ReactNode {
  return (
    <Section<Reply<typeof api.secrets.get>>
      noun="secret"
      icon={KeyRound}
      purpose="Keys and tokens for actions and providers. A value is encrypted, and can be replaced but never read."
      onceDeleted="Calls that need it fail until it is stored again."
      routes={{ ...api.secrets, create }}
      nameOf={({ key }) => key}
      schema={secretBody}
      looks={(_, row) => ({
        key: { placeholder: "stripe:api_key", disabled: Boolean(row) },
        value: { label: row ? "New value" : "Value" },
      })}
      columns={[
        { heading: "Used as", is: "main", cell: ({ key }) => <code className="muted">orgconfig:{key}</code> },
        { heading: "Changed", is: "detail", cell: ({ updated_at }) => <Time at={updated_at} /> },
      ]}
    />
  );
}
