import { Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { differences, type JsonObject, withoutGaps } from "../../../../../shared/json.ts";
import { rootOf } from "../../../../../shared/workflow/template.ts";
import { api } from "../../api/client.ts";
import { useAll } from "../../api/lists.ts";
import { SchemaForm } from "../../forms/schema-form.tsx";
import { isAsked, shapeOf } from "../../forms/shape.ts";
import { Button, IconButton } from "../../ui/button.tsx";
import { Notice } from "../../ui/states.tsx";
import type { Card } from "../draft/draft.ts";
import { isFixed, remove, setData } from "../draft/edits.ts";
import { SCHEMAS } from "../draft/schemas.ts";
import { useEditing } from "../editing.ts";
import { KindIcon } from "../kind-icon.tsx";
import { kindOf, titleOf, worded } from "../kinds.ts";
import { Connections } from "./connections.tsx";
import { nameFieldOf, useLooks } from "./looks.tsx";
import { SearchEngineForm } from "./search-engine.tsx";

export function CardSettings({ card }: { card: Card }): ReactNode {
  const { session, draft, mayEdit, ...editing } = useEditing();
  const { id, type, data } = card;
  const { about, main = [] } = kindOf(type);
  const schema = SCHEMAS[draft.format].get(type);
  const looks = useLooks(card);
  const actions = useAll("actions", api.actions.list).data;
  const lacksEngine = type === "web_search" && mayEdit && actions?.every(({ action_name }) => action_name !== type);

  const problems = editing.problems.filter((problem) => problem.card === id);
  const fields = (schema && shapeOf(schema).properties) ?? {};
  const hasControl = (name: string): boolean =>
    Object.hasOwn(fields, name) && isAsked(fields[name] ?? {}) && !looks[name]?.hidden;
  const ofNoControl = problems.filter(
    ({ field, message }) => !hasControl(rootOf(field)) && !(lacksEngine && message.includes(`"${type}"`)),
  );

  function change(next: JsonObject): void {
    session.edit((now) => setData(now, id, next), `${id} ${differences(data, next)[0]?.[0]}`);
  }

  return (
    <div className="stack">
      <div className="panel-head">
        <KindIcon type={type} />
        <div className="grow">
          <h2 className="truncate">{titleOf(card)}</h2>
          <p className="muted small">{about}</p>
        </div>
        {mayEdit && !isFixed(draft, card) && (
          <IconButton icon={Trash2} label="Delete the card" onClick={() => session.edit((now) => remove(now, id))} />
        )}
      </div>
      {ofNoControl.map((problem) => (
        <Notice
          key={worded(problem)}
          tone="warning"
          action={
            mayEdit &&
            Object.hasOwn(data, rootOf(problem.field)) && (
              <Button small onClick={() => change(withoutGaps({ ...data, [rootOf(problem.field)]: undefined }))}>
                Remove
              </Button>
            )
          }
        >
          {worded(problem)}
        </Notice>
      ))}
      {lacksEngine && <SearchEngineForm />}
      {schema && (
        <fieldset disabled={!mayEdit}>
          <SchemaForm
            schema={schema}
            value={data}
            onChange={change}
            problems={problems}
            looks={looks}
            main={[nameFieldOf(card), ...main]}
          />
        </fieldset>
      )}
      <Connections card={card} />
    </div>
  );
}
