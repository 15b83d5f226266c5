// A list of steps as cards. A filter becomes a condition card in front of its step, and each tool a card in a slot.
import { asObject, asString, type Json, type JsonObject, withoutGaps } from "../../../../../shared/json.ts";
import { type Canvas, ORIGIN } from "./draft.ts";
import { slotNamed } from "./ports.ts";

/** An exit that has yet to be led to whatever comes next. */
type OpenEnd = { source: string; sourceHandle?: string };

export function canvasOfSteps(steps: Json[]): Canvas {
  const canvas: Canvas = { cards: [], edges: [] };

  function add(id: string, type: string, data: object, from: OpenEnd[], written?: Json): void {
    canvas.cards.push({ id, type, data: withoutGaps(data), position: ORIGIN, written });
    canvas.edges.push(...from.map((end) => ({ ...end, target: id })));
  }

  function addList(list: Json | undefined, prefix: string, first: OpenEnd): void {
    listIn(list).reduce<OpenEnd[]>(
      (ends, step, index) => addFiltered(asObject(step), `${prefix}${index + 1}`, ends),
      [first],
    );
  }

  function addFiltered(step: JsonObject, id: string, from: OpenEnd[]): OpenEnd[] {
    if (!step.filter && !step.onFalse) return addStep(step, id, from);
    const source = `${id}-filter`;
    add(source, "condition", asObject(step.filter), from);
    const otherwise = [{ source, sourceHandle: "false" }];
    return [
      ...addStep(step, id, [{ source, sourceHandle: "true" }]),
      ...(step.onFalse ? addFiltered(asObject(step.onFalse), `${id}-else`, otherwise) : otherwise),
    ];
  }

  function addStep(step: JsonObject, id: string, from: OpenEnd[]): OpenEnd[] {
    const { type, properties, outputKey } = step;
    const { mode, tools, actions_to_execute, ...settings } = asObject(properties);
    if (type === "loop") {
      add(id, mode === "react" ? "agent" : "foreach", { ...settings, outputKey }, from, tools);
      for (const [index, tool] of listIn(tools).entries()) addTool(tool, id, index + 1);
      addList(actions_to_execute, `${id}-`, { source: id, sourceHandle: "each" });
    } else if (type === "PbotApproval") add(id, "approval", { ...settings, outputKey }, from);
    else if (type === "workflow")
      add(id, type, { workflow: settings.name, arguments: settings.input, outputKey }, from);
    else add(id, "action", { action: type, arguments: properties, outputKey }, from);
    return [{ source: id }];
  }

  function addTool(tool: Json, agent: string, slot: number): void {
    const { type, name, ...settings }: JsonObject =
      typeof tool === "string" ? { type: "action", name: tool } : asObject(tool);
    const id = `${agent}-tool-${slot}`;
    add(id, asString(type), { [asString(type)]: name, ...settings }, [], tool);
    canvas.edges.push({ source: id, target: agent, targetHandle: slotNamed(slot) });
  }

  add("start", "start", {}, []);
  addList(steps, "step-", { source: "start" });
  return canvas;
}

const listIn = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);
