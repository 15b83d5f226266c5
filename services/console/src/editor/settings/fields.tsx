// The settings that deserve a better control than their schema gives them.
import { type ReactNode, use, useState } from "react";
import { asObject, asString, type Json, type JsonObject, toText } from "../../../../../shared/json.ts";
import { COMPARISONS } from "../../../../../shared/workflow/condition.ts";
import { DEFAULT_PROVIDER, splitModel } from "../../../../../shared/workflow/provider.ts";
import { api } from "../../api/client.ts";
import { useAll } from "../../api/lists.ts";
import { type FieldProps, FormContext, type Looks, useProblem } from "../../forms/context.ts";
import { ScalarField } from "../../forms/scalar-field.tsx";
import { SchemaForm } from "../../forms/schema-form.tsx";
import type { Shape } from "../../forms/shape.ts";
import { Button } from "../../ui/button.tsx";
import { FieldNotes, type Option } from "../../ui/field.tsx";
import { inWords } from "../../ui/format.ts";

/** One line that takes a reference, text, or any other value as JSON. */
const ANY_VALUE: Shape = { type: ["string", "number", "boolean", "object", "array"] };

export function ModelField({ path, value, onChange }: FieldProps): ReactNode {
  const providers = useAll("providers", api.providers.list).data ?? [];
  const { provider, model } = splitModel(asString(value));
  const { aliases, prices } = providers.find(({ name }) => name === provider) ?? {};
  const names = [...new Set([DEFAULT_PROVIDER, ...providers.map(({ name }) => name)])];
  const error = useProblem(path, true);
  function change(next: JsonObject): void {
    const chosen = asString(next.model);
    onChange(next.provider === DEFAULT_PROVIDER ? chosen || undefined : `${next.provider}::${chosen}`);
  }
  return (
    <div className="stack tight side-by-side">
      <SchemaForm
        schema={{ properties: { provider: { type: "string", default: DEFAULT_PROVIDER }, model: { type: "string" } } }}
        value={{ provider, model }}
        onChange={change}
        looks={{
          provider: { choices: names.map((name) => [name, name]) },
          model: {
            placeholder: provider === DEFAULT_PROVIDER ? "The default model" : "Its name",
            suggestions: Object.keys({ ...aliases, ...prices }),
          },
        }}
      />
      <FieldNotes error={error} />
    </div>
  );
}

const COMPARISON: Shape = {
  properties: { left: ANY_VALUE, operator: { type: "string", default: "equal" }, right: ANY_VALUE },
};
const OPERATOR_CHOICES = Object.keys(COMPARISONS).map(
  (name): Option => [name, inWords(name.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`))],
);

/** One comparison has a box for each part. Anything more is written as JSON. */
export function ConditionField(field: FieldProps): ReactNode {
  const { path, value, onChange } = field;
  const [wantsJson, setWantsJson] = useState(false);
  const error = useProblem(path, true);
  const entries = Object.entries(asObject(value ?? { equal: ["", ""] }));
  const [operator = "", operands] = entries[0] ?? [];
  const isSimple =
    entries.length === 1 && Object.hasOwn(COMPARISONS, operator) && Array.isArray(operands) && operands.length === 2;
  if (wantsJson || !isSimple)
    return (
      <div onFocusCapture={() => setWantsJson(true)}>
        <ScalarField {...field} />
      </div>
    );

  const [left = "", right = ""] = operands;
  const unlessBlank = (name: string, operand: Json): JsonObject => (operand === "" ? {} : { [name]: operand });
  function change({ left = "", operator: chosen = "equal", right = "" }: JsonObject): void {
    onChange(left === "" && right === "" && chosen === "equal" ? undefined : { [toText(chosen)]: [left, right] });
  }
  return (
    <fieldset className="fieldset">
      <legend>{field.label}</legend>
      <SchemaForm
        schema={COMPARISON}
        value={{ operator, ...unlessBlank("left", left), ...unlessBlank("right", right) }}
        onChange={change}
        looks={{
          left: { label: "Value", placeholder: "@input.amount" },
          operator: { label: "Test", choices: OPERATOR_CHOICES },
          right: { label: "Compared with", placeholder: "100" },
        }}
      />
      <FieldNotes error={error} />
      <Button small variant="ghost" onClick={() => setWantsJson(true)}>
        Write as JSON, for and, or, not and hasKey
      </Button>
    </fieldset>
  );
}

/** A box for each of the action's parameters, and for any other argument that is there. */
export function ArgumentsField(field: FieldProps & { parameters: JsonObject; hint: string }): ReactNode {
  const { path, label, value, onChange, parameters, hint } = field;
  const given = asObject(value);
  const names = Object.keys({ ...parameters, ...given });
  const shapeAt = (name: string): Shape => ({
    ...ANY_VALUE,
    title: name,
    description: asString(asObject(parameters[name]).description),
  });
  return (
    <fieldset className="fieldset">
      <legend>{label}</legend>
      <FieldNotes hint={hint} error={useProblem(path, true)} />
      <SchemaForm
        schema={{ properties: Object.fromEntries(names.map((name) => [name, shapeAt(name)])) }}
        value={given}
        onChange={(next) => onChange(Object.keys(next).length > 0 ? next : undefined)}
      />
    </fieldset>
  );
}

/** A group's fields among the others, with no heading to open. */
export function FlatGroup({ shape, path, value, onChange, looks }: FieldProps & { looks: Looks }): ReactNode {
  const { problems } = use(FormContext);
  return (
    <div className="abreast">
      <SchemaForm
        schema={shape}
        value={asObject(value)}
        onChange={onChange}
        problems={problems.flatMap(({ field, message }) =>
          field.startsWith(`${path}.`) ? { field: field.slice(path.length + 1), message } : [],
        )}
        looks={looks}
      />
    </div>
  );
}
