// From what the API stores to a draft, and back.
import { workflowBody } from "../../../../../shared/api/workflow-routes.ts";
import type { Problem } from "../../../../../shared/errors.ts";
import { type Json, withoutGaps } from "../../../../../shared/json.ts";
import type { Node } from "../../../../../shared/workflow/graph.ts";
import {
  type Canvas,
  type Card,
  type CardProblem,
  type Content,
  type Draft,
  type Edge,
  ORIGIN,
  type Place,
} from "./draft.ts";
import { canvasOfSteps } from "./from-steps.ts";
import { freePlace, laidOut } from "./layout.ts";
import { stepsOfCanvas } from "./to-steps.ts";

/** A save replaces the whole body, so a field that is left out here would be lost. */
export const ABOUT = workflowBody.omit({ definition: true, draft: true });

/** A workflow's body, without the rest of a reply that holds it. */
export function contentOf(view: Content): Content {
  return Object.fromEntries(
    Object.entries(view).filter(([field]) => field === "definition" || field in ABOUT.shape),
  ) as Content;
}

export function draftOf(view: Content): Draft {
  const { definition, ...about } = contentOf(view);
  const { actions, nodes, edges, condition } = definition as {
    actions?: Json[];
    nodes?: Node[];
    edges?: Edge[];
    condition?: Json;
  };
  if (!actions) return { about, condition, format: "graph", ...canvasOfGraph(nodes ?? [], edges ?? []) };
  const canvas = canvasOfSteps(actions);
  return { about, condition, format: "steps", ...canvas, cards: laidOut(canvas) };
}

/** A card that has a position keeps it. */
function canvasOfGraph(nodes: Node[], edges: Edge[]): Canvas {
  const cards = nodes.map((node) => ({ ...node, data: node.data ?? {}, position: node.position ?? ORIGIN }));
  if (nodes.every(({ position }) => position)) return { cards, edges };
  const fixed = cards.filter((_, index) => nodes[index]?.position);
  const placed = (card: Card, index: number): Card => {
    if (nodes[index]?.position) return cards[index] ?? card;
    const moved = { ...card, position: freePlace(fixed, card.position) };
    if (fixed.length > 0) fixed.push(moved);
    return moved;
  };
  return { cards: laidOut({ cards, edges }).map(placed), edges };
}

export interface Written {
  content: Content;
  /** Of a workflow of steps. In a graph, a card goes by its own id everywhere. */
  places: Place[];
  /** What the format cannot say. While there are any, `content` is not the whole draft. */
  misfits: CardProblem[];
}

export function written(draft: Draft): Written {
  const { about, condition, cards, edges } = draft;
  const around = (body: object): Content => ({ ...about, definition: withoutGaps({ ...body, condition }) });
  if (draft.format === "graph") return { content: around({ nodes: cards, edges }), places: [], misfits: [] };
  const { steps, ...rest } = stepsOfCanvas(draft);
  return { content: around({ actions: steps }), ...rest };
}

/** A problem that the API found, with its field named as the card's settings name it. */
export function onItsCard({ card, field, message }: Problem & { card?: string }, { places }: Written): CardProblem {
  if (card) return { card, field: /^definition\.nodes\.[^.]+\.data\.(.*)/.exec(field)?.[1] ?? "", message };
  // A step's place comes before those inside it.
  const place = places.findLast(({ path }) => `${field}.`.startsWith(`${path}.`));
  if (!place) return { field: field.replace(/^definition\.?(nodes$|actions$)?/, ""), message };
  return { card: place.card, field: field.slice(place.path.length + 1).replace(/^properties\.?/, ""), message };
}

export const cardOfStep = (stepId: string, { places }: Written): string =>
  places.find((place) => place.stepId === stepId)?.card ?? stepId;
