import type { Canvas, Card, Edge } from "./draft.ts";
import { type Inlet, inletOf, type Outlet, outletOf } from "./ports.ts";

/** A step of the flow, a tool or a model of another card, or not connected yet. */
export type Role = "flow" | "attached" | "loose";

/** A canvas's edges, to look up by card. An edge that names a missing card leads nowhere. */
export class Links {
  readonly #cards: Map<string, Card>;
  readonly #leaving = new Map<string, Edge[]>();
  readonly #arriving = new Map<string, Edge[]>();

  constructor({ cards, edges }: Canvas) {
    this.#cards = new Map(cards.map((card) => [card.id, card]));
    for (const edge of edges) {
      this.#leaving.set(edge.source, [...this.leaving(edge.source), edge]);
      this.#arriving.set(edge.target, [...this.arriving(edge.target), edge]);
    }
  }

  card(id: string): Card | undefined {
    return this.#cards.get(id);
  }

  leaving(id: string, outlet?: Outlet): Edge[] {
    return (this.#leaving.get(id) ?? []).filter((edge) => !outlet || outletOf(edge) === outlet);
  }

  arriving(id: string, inlet?: Inlet): Edge[] {
    return (this.#arriving.get(id) ?? []).filter((edge) => !inlet || inletOf(edge) === inlet);
  }

  after({ id }: Card, outlet: Outlet): Card | undefined {
    const [edge] = this.leaving(id, outlet);
    return edge && this.card(edge.target);
  }

  before({ id }: Card, inlet: Inlet): Card[] {
    return this.arriving(id, inlet).flatMap(({ source }) => this.card(source) ?? []);
  }

  roleOf(id: string): Role {
    if (this.leaving(id, "attach").length > 0) return "attached";
    return this.leaving(id).length + this.arriving(id, "input").length > 0 ? "flow" : "loose";
  }

  leadsTo(from: string, to: string): boolean {
    const reached = new Set([from]);
    for (const id of reached) for (const { target } of this.leaving(id)) reached.add(target);
    return reached.has(to);
  }
}
