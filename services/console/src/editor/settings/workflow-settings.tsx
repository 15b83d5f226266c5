import { CircleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { asString, differences, type JsonObject, withoutGaps } from "../../../../../shared/json.ts";
import { conditionSchema } from "../../../../../shared/workflow/condition.ts";
import { problemsWith } from "../../../../../shared/workflow/fields.ts";
import { SchemaForm } from "../../forms/schema-form.tsx";
import { counted } from "../../ui/format.ts";
import { Notice } from "../../ui/states.tsx";
import { ABOUT } from "../draft/formats.ts";
import { useEditing } from "../editing.ts";
import { titleOf, worded } from "../kinds.ts";
import { CONDITION_LOOK } from "./looks.tsx";

const SETTINGS = ABOUT.extend({ condition: conditionSchema.optional() });
const LOOKS = {
  description: { multiline: true, hint: "An agent that has this workflow as a tool reads it." },
  condition: { ...CONDITION_LOOK, label: "Run only if" },
};
const SHOWN_PROBLEMS = 50;

export function WorkflowSettings(): ReactNode {
  const { session, draft, mayEdit } = useEditing();
  const value = withoutGaps({ ...draft.about, condition: draft.condition });
  const read = problemsWith(SETTINGS, value, "");
  function change(next: JsonObject): void {
    const { name, condition, ...rest } = next;
    session.edit(
      (now) => ({ ...now, about: { name: asString(name), ...rest }, condition }),
      `workflow ${differences(value, next)[0]?.[0]}`,
    );
  }
  return (
    <div className="stack">
      <div>
        <h2>Workflow</h2>
        <p className="muted small">Select a card to see its settings.</p>
      </div>
      <Problems />
      {draft.format === "steps" && (
        <Notice>
          This workflow is written as steps, and is saved as steps. They keep no positions, so it is laid out each time
          it opens.
        </Notice>
      )}
      <fieldset disabled={!mayEdit}>
        <SchemaForm
          schema={SETTINGS}
          value={value}
          onChange={change}
          problems={"problems" in read ? read.problems : []}
          looks={LOOKS}
          main={["name", "description", ...(draft.condition ? ["condition"] : [])]}
        />
      </fieldset>
    </div>
  );
}

function Problems(): ReactNode {
  const { problems, links, show } = useEditing();
  if (problems.length === 0) return null;
  return (
    <section className="problems" aria-label="Problems">
      <h3 className="caption">{counted(problems.length, "problem")} to mend before it can run</h3>
      {problems.slice(0, SHOWN_PROBLEMS).map((problem) => {
        const card = links.card(problem.card ?? "");
        return (
          <button key={`${problem.card} ${worded(problem)}`} type="button" onClick={() => show(card?.id)}>
            <CircleAlert />
            <span>
              {card && <strong>{titleOf(card)}</strong>}
              {worded(problem)}
            </span>
          </button>
        );
      })}
    </section>
  );
}
