import type { Json, JsonObject } from "../../../../../shared/json.ts";
import type { Edge, Node } from "../../../../../shared/workflow/graph.ts";

export type { Edge };
export type Point = { x: number; y: number };

export interface Card extends Node {
  position: Point;
  /** In a workflow of steps: how the step or tool was written, so that it is saved in the same spelling. */
  written?: Json;
}

export interface Canvas {
  cards: Card[];
  edges: Edge[];
}

/** A workflow while it is being edited. It is saved in the format that it came in. */
export interface Draft extends Canvas {
  about: About;
  format: "graph" | "steps";
  condition?: Json;
}

/** What the API stores of a workflow. */
export type Content = About & { definition: JsonObject };
export type About = { name: string; description?: string; concurrency?: JsonObject };

/** Where a card went in the definition: the path of its settings, and its id in a run's events. */
export type Place = { card: string; path: string; stepId?: string };

/** `field` is a path in the card's data, or empty if the card as a whole is at fault. */
export type CardProblem = { card?: string; field: string; message: string };

export const ORIGIN: Point = { x: 0, y: 0 };

export const startOf = (cards: Card[]): Card | undefined => cards.find(({ type }) => type === "start");
