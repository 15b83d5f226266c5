import { asString, isObject } from "../../../../../shared/json.ts";
import type { Action } from "../../../../../shared/workflow/action.ts";
import { parametersOf } from "../../../../../shared/workflow/action-kinds.ts";
import { api } from "../../api/client.ts";
import { useAll } from "../../api/lists.ts";
import type { Look, Looks } from "../../forms/context.ts";
import type { Card } from "../draft/draft.ts";
import { useEditing } from "../editing.ts";
import { kindOf } from "../kinds.ts";
import { ArgumentsField, ConditionField, FlatGroup, ModelField } from "./fields.tsx";

const REFERENCES = "Text may hold {{input.name}}, and @input.name is the value itself.";
const BOUND = "What you fill in is fixed, and hidden from the model.";

const CONFIG_LOOKS: Looks = {
  max_tool_loops: { label: "Max iterations" },
  num_results: { label: "Number of results", placeholder: "As the action has it" },
};

export const CONDITION_LOOK: Look = { render: (field) => <ConditionField {...field} /> };

/** The one field that names the card, of the two that its data may have. */
export const nameFieldOf = ({ type, data }: Card): string =>
  "label" in data || (!("name" in data) && type !== "agent") ? "label" : "name";

/** How a card's settings are shown. A setting that has no use where the card stands is hidden, unless it is set. */
export function useLooks(card: Card): Looks {
  const { id, type, data } = card;
  const { links, draft } = useEditing();
  const actions = useAll("actions", api.actions.list).data;
  const workflows = useAll("workflows", api.workflows.list, type === "workflow").data;
  const skills = useAll("skills", api.skills.list).data;
  const role = links.roleOf(id);
  const hiddenIf = (isUseless: boolean, field: string): Look => ({ hidden: isUseless && !(field in data) });
  const choicesOf = (names: string[] = []): Look => ({ choices: names.map((name) => [name, name]) });
  const nameLook = (field: string): Look => ({
    label: "Name",
    placeholder: kindOf(type).name,
    ...hiddenIf(field !== nameFieldOf(card), field),
  });

  const action = actions?.find(({ action_name }) => action_name === asString(data.action));
  const parameters = action ? parametersOf(action as Action).properties : type === "web_search" ? { query: {} } : {};
  function argumentsLook(field: string, hint: string, isUseless: boolean): Look {
    const hasBoxes = Object.keys(parameters).length > 0 && isObject(data[field] ?? {});
    const render: Look["render"] = (props) => <ArgumentsField {...props} parameters={parameters} hint={hint} />;
    return { hint, render: hasBoxes ? render : undefined, ...hiddenIf(isUseless, field) };
  }

  const output = {
    label: "Output key",
    hint: "Later cards refer to its output by this name.",
    placeholder: draft.format === "graph" ? id : undefined,
  };
  return {
    name: nameLook("name"),
    label: nameLook("label"),
    variables: { hidden: true },
    model: {
      render: (field) => <ModelField {...field} />,
      ...hiddenIf(links.arriving(id, "model").length > 0, "model"),
    },
    system_prompt: { multiline: true, placeholder: "Who it is, and when to use which tool." },
    objective: { multiline: true, placeholder: "{{input.message}}", hint: REFERENCES },
    comment: { label: "Question", multiline: true },
    config: {
      render: (field) => <FlatGroup {...field} looks={CONFIG_LOOKS} />,
    },
    task_run_mode: {
      placeholder: "Short",
      hint: "With its iterations spent, a short agent asks for more. A long one goes on while it gets somewhere.",
    },
    condition: CONDITION_LOOK,
    items_path: { label: "List", placeholder: "@input.orders" },
    action: choicesOf(
      actions?.filter(({ kind }) => type !== "mcp" || kind === type).map(({ action_name }) => action_name),
    ),
    workflow: choicesOf(workflows?.flatMap(({ name, version }) => (version && name !== draft.about.name ? name : []))),
    skill: choicesOf(skills?.map(({ name }) => name)),
    arguments: argumentsLook("arguments", REFERENCES, role !== "flow"),
    bind: { label: "Fixed arguments", ...argumentsLook("bind", BOUND, role !== "attached" || type === "web_search") },
    max_calls: hiddenIf(role === "flow", "max_calls"),
    result_key: { ...output, ...hiddenIf(role === "attached", "result_key") },
    outputKey: { ...output, ...hiddenIf(role === "attached" || type === "agent" || type === "foreach", "outputKey") },
  };
}
