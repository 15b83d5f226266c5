// A provider's or an action's key never comes back.
// In a form it is text to replace it, absent to keep it, or null to remove it.
import type { ReactNode } from "react";
import type { JsonObject } from "../../../../shared/json.ts";
import type { FieldProps, Look } from "../forms/context.ts";
import { ScalarField } from "../forms/scalar-field.tsx";
import { Checkbox } from "../ui/field.tsx";

export function keyLook(stored: { has_api_key?: boolean } | undefined): Look {
  const hint = "Encrypted, and never shown again. It may name a secret, as orgconfig:KEY.";
  if (!stored?.has_api_key) return { hint };
  return { hint, placeholder: "Stored. Leave this empty to keep it.", render: (field) => <StoredKey {...field} /> };
}

function StoredKey(field: FieldProps): ReactNode {
  const isRemoved = field.value === null;
  return (
    <div className="stack tight">
      {!isRemoved && <ScalarField {...field} />}
      <Checkbox
        label="Remove the stored key"
        checked={isRemoved}
        onChange={(isOn) => field.onChange(isOn ? null : undefined)}
      />
    </div>
  );
}

type Put<Query, Body, Row> = (given: { id: string; query: { revision: number } & Query; body: Body }) => Promise<Row>;

export function keepingKey<Row>(put: Put<{ keep_api_key: boolean }, never, Row>): Put<object, JsonObject, Row> {
  return ({ id, query, body }) =>
    put({
      id,
      query: { ...query, keep_api_key: body.api_key !== null },
      body: { ...body, api_key: body.api_key ?? undefined } as never,
    });
}
