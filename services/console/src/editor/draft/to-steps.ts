// Cards as a list of steps: the way back from `canvasOfSteps`.
import { type Json, type JsonObject, withoutGaps } from "../../../../../shared/json.ts";
import { type Canvas, type Card, type CardProblem, type Place, startOf } from "./draft.ts";
import { Links } from "./links.ts";

const UNEVEN = "In a workflow of steps, a condition guards one step: both its ways must meet again straight after it.";
const LOOSE = "A workflow of steps cannot hold a loose card: connect it, or delete it.";

/** A canvas can show what steps cannot say. Then there are `misfits`, and the steps must not be saved. */
export function stepsOfCanvas(canvas: Canvas): { steps: Json[]; places: Place[]; misfits: CardProblem[] } {
  const links = new Links(canvas);
  const places: Place[] = [];
  const misfits: CardProblem[] = [];
  const seen = new Set<Card>();
  const refuse = ({ id }: Card, message: string): undefined => void misfits.push({ card: id, field: "", message });

  function claim(card: Card, path: string, stepId?: string): boolean {
    if (seen.has(card)) return refuse(card, "In a workflow of steps, a card has one place in the order.") ?? false;
    seen.add(card);
    places.push({ card: card.id, path, stepId });
    return true;
  }

  function listFrom(first: Card | undefined, path: string, prefix: string): Json[] {
    const steps: Json[] = [];
    for (let card = first; card; ) {
      const folded = filtered(card, `${path}.${steps.length}`, `${prefix}${steps.length + 1}`);
      if (folded) steps.push(folded.step);
      card = folded?.next;
    }
    return steps;
  }

  function filtered(card: Card, path: string, id: string): { step: JsonObject; next?: Card } | undefined {
    if (card.type !== "condition")
      return claim(card, path, id) ? { step: stepOf(card, path, id), next: links.after(card, "next") } : undefined;
    if (!claim(card, `${path}.filter`, `${id}-filter`)) return undefined;

    const [guarded, other] = [links.after(card, "true"), links.after(card, "false")];
    if (!guarded || guarded.type === "condition" || guarded === other) return refuse(card, UNEVEN);
    const main = filtered(guarded, path, id);
    if (!main) return undefined;
    const otherwise = other && other !== main.next ? filtered(other, `${path}.onFalse`, `${id}-else`) : undefined;
    if ((otherwise ? otherwise.next : other) !== main.next) refuse(card, UNEVEN);
    // With neither a condition nor another way, the step would be saved as one that always runs.
    const filter = card.data.condition === undefined && otherwise ? undefined : card.data;
    return { ...main, step: withoutGaps({ ...main.step, filter, onFalse: otherwise?.step }) };
  }

  function stepOf(card: Card, path: string, id: string): JsonObject {
    const { outputKey, ...data } = card.data;
    const step = (type: Json | undefined, properties: unknown): JsonObject =>
      withoutGaps({ type, properties, outputKey });
    switch (card.type) {
      case "agent": {
        const tools = links
          .before(card, "tools")
          .map((tool, index) => toolOf(tool, `${path}.properties.tools.${index}`));
        return step("loop", { mode: "react", ...data, ...((tools.length > 0 || card.written) && { tools }) });
      }
      case "foreach": {
        const body = listFrom(links.after(card, "each"), `${path}.properties.actions_to_execute`, `${id}-`);
        return step("loop", { mode: "foreach", ...data, actions_to_execute: body });
      }
      case "approval":
        return step("PbotApproval", data);
      case "workflow":
        return step("workflow", withoutGaps({ name: data.workflow, input: data.arguments }));
      default:
        return step(data.action, data.arguments);
    }
  }

  function toolOf(card: Card, path: string): Json {
    // One card may serve several agents.
    seen.add(card);
    places.push({ card: card.id, path });
    const { [card.type]: name, ...settings } = card.data;
    const staysBare = typeof card.written === "string" && Object.keys(settings).length === 0;
    return staysBare && name ? name : withoutGaps({ type: card.type, name, ...settings });
  }

  const start = startOf(canvas.cards);
  const steps = listFrom(start && links.after(start, "next"), "definition.actions", "step-");
  if (misfits.length === 0) for (const card of canvas.cards) if (card !== start && !seen.has(card)) refuse(card, LOOSE);
  return { steps, places, misfits };
}
