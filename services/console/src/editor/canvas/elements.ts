// A draft as React Flow wants it.
import { type Connection, getViewportForBounds, MarkerType, type Viewport } from "@xyflow/react";
import { type Card, type Draft, type Edge, startOf } from "../draft/draft.ts";
import { CARD_SIZE } from "../draft/layout.ts";
import type { Links } from "../draft/links.ts";
import { type Inlet, inletOf, type Joint, type Outlet, outletOf } from "../draft/ports.ts";
import { titleOf } from "../kinds.ts";
import { type CardNode, handlesOf } from "./card-node.tsx";
import type { WireEdge } from "./wire-edge.tsx";

const ARROW = { type: MarkerType.ArrowClosed, width: 14, height: 14 };
/** Smaller than this, a card cannot be read. */
const LEAST_OPENING_ZOOM = 0.6;

export const idOf = (edge: Edge): string => `${edge.source} ${outletOf(edge)} ${edge.target} ${inletOf(edge)}`;

export function nodesOf({ cards }: Draft, links: Links, selected: ReadonlySet<string>): CardNode[] {
  return cards.map((card) => ({
    id: card.id,
    type: "card",
    position: card.position,
    data: { card, role: links.roleOf(card.id) },
    selected: selected.has(card.id),
    ariaLabel: titleOf(card),
    ...CARD_SIZE,
    measured: CARD_SIZE,
    handles: handlesOf(card.type),
  }));
}

export function wiresOf({ edges }: Draft, selected: ReadonlySet<string>, deletable: boolean): WireEdge[] {
  return [...new Map(edges.map((edge) => [idOf(edge), edge]))].map(([id, edge]) => ({
    id,
    type: "wire",
    source: edge.source,
    target: edge.target,
    sourceHandle: outletOf(edge),
    targetHandle: inletOf(edge),
    markerEnd: inletOf(edge) === "input" ? ARROW : undefined,
    data: { edge },
    selected: selected.has(id),
    deletable,
  }));
}

export function jointOf({ source, sourceHandle, target, targetHandle }: Connection | WireEdge): Joint {
  return { source, outlet: sourceHandle as Outlet, target, inlet: targetHandle as Inlet };
}

/** The whole canvas if it fits and can still be read, and otherwise its start. Either way there is room to build below. */
export function openingView(cards: Card[], width: number, height: number): Viewport {
  const start = startOf(cards) ?? cards[0];
  if (!start) return { x: width / 2, y: 0, zoom: 1 };
  const [xs, ys] = [cards.map(({ position }) => position.x), cards.map(({ position }) => position.y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  const bounds = { x, y, width: Math.max(...xs) - x + CARD_SIZE.width, height: Math.max(...ys) - y + CARD_SIZE.height };
  const whole = getViewportForBounds(bounds, width, height, 0, 1, "32px");
  if (whole.zoom >= LEAST_OPENING_ZOOM) return { ...whole, y: Math.min(whole.y, height / 6 - y * whole.zoom) };
  const zoom = 0.8;
  return { x: width / 2 - (start.position.x + CARD_SIZE.width / 2) * zoom, y: 48 - start.position.y * zoom, zoom };
}
