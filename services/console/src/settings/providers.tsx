import { Cpu } from "lucide-react";
import type { ReactNode } from "react";
import { DEFAULT_PROVIDER, providerSchema } from "../../../../shared/workflow/provider.ts";
import { api, type Reply } from "../api/client.ts";
import type { Option } from "../ui/field.tsx";
import { Section } from "./section.tsx";
import { keepingKey, keyLook } from "./stored-key.tsx";
import { TRIAL_TAG, TrialButton, TrialDialog } from "./trial.tsx";

type Provider = Reply<typeof api.providers.get>;

const APIS: Option[] = Object.entries({
  chat: "Chat Completions",
  responses: "Responses",
  script: "A script of replies, with no network",
} satisfies Record<NonNullable<Provider["api"]>, string>);

export function Providers(): ReactNode {
  return (
    <Section<Provider>
      noun="provider"
      icon={Cpu}
      purpose={
        <>
          Any OpenAI-compatible endpoint. An agent names its model as <code>provider::model</code>, and a bare name goes
          to <code>{DEFAULT_PROVIDER}</code>.
        </>
      }
      onceDeleted="Runs that use its models fail until it is defined again."
      routes={{ ...api.providers, put: keepingKey(api.providers.put) }}
      nameOf={({ name }) => name}
      schema={providerSchema}
      main={["name", "api", "base_url", "api_key", "replies"]}
      looks={(value, row) => {
        // A field of the other kind stays in view while it has a value, so that it can be cleared.
        const onlyIf = (isScript: boolean, name: string): boolean =>
          (value.api === "script") !== isScript && !value[name];
        return {
          api: { choices: APIS, placeholder: "Responses for OpenAI, otherwise Chat Completions" },
          base_url: { hidden: onlyIf(false, "base_url"), placeholder: "https://api.openai.com/v1" },
          api_key: { ...keyLook(row), hidden: onlyIf(false, "api_key") },
          replies: { hidden: onlyIf(true, "replies") },
        };
      }}
      columns={[
        {
          heading: "Address",
          is: "main",
          cell: ({ base_url }) => <span className="muted">{base_url ?? "Scripted replies"}</span>,
        },
        { heading: "Key", is: "detail", cell: ({ has_api_key }) => (has_api_key ? "Stored" : "None") },
      ]}
      buttons={(provider) => (
        <TrialButton label="Test a model" of={provider.name}>
          {(close) => <ModelTest provider={provider} onClose={close} />}
        </TrialButton>
      )}
    />
  );
}

const TEST = { properties: { model: { type: "string" }, message: { type: "string" } }, required: ["model", "message"] };

function ModelTest({ provider, onClose }: { provider: Provider; onClose(): void }): ReactNode {
  const suggestions = Object.keys({ ...provider.aliases, ...provider.prices });
  return (
    <TrialDialog
      title={`Test a model of ${provider.name}`}
      intro="This starts a real run of an agent with no tools, which the provider charges for."
      schema={TEST}
      looks={{ model: { suggestions, placeholder: "The provider's name for it" } }}
      initial={{ model: suggestions[0] ?? "", message: "Say hello in five words." }}
      start={async ({ model, message }) => {
        if (!model) throw new Error("Name the model to test.");
        const config = { model: `${provider.name}::${model}`, max_iterations: 3 };
        return api.execute.agent({
          query: { async: true, tag: TRIAL_TAG },
          body: { objective: message as string, config },
        });
      }}
      onClose={onClose}
    />
  );
}
