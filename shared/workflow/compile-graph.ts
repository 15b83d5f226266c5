import type { Builder, Site, ToolUse } from "./builder.ts";
import type { CardOf, Edge, Node } from "./graph.ts";
import type { Flow, Step } from "./plan.ts";
import { ALWAYS, type Exit, nodePlace, type Wired, wire } from "./wiring.ts";

/** What an agent's card is asked unless it says otherwise: the chat route's message. */
const MESSAGE = "{{input.message}}";

type ToolCard = CardOf<"action" | "workflow" | "web_search">;

export function compileGraph(builder: Builder, nodes: Node[], edges: Edge[]): Flow {
  const cards = wire(builder, nodes, edges);
  const [start, another] = cards.filter(({ type }) => type === "start");
  if (!start || another) {
    builder.report("definition.nodes", "must hold exactly one start card");
    return { steps: [] };
  }

  const walk = new Walk(builder);
  const flow = walk.flowFrom(start, "next");
  const used = new Set([start, ...[...walk.reached].flatMap((card) => [card, ...card.tools])]);
  for (const { id } of cards.filter((card) => !used.has(card))) {
    builder.report(nodePlace(id), "is unreachable: connect it to the flow or to an agent's slot, or remove it");
  }
  return flow;
}

/** Follows a graph's flow edges, and makes a step of each card on the way. */
class Walk {
  readonly reached = new Set<Wired>();
  readonly #builder: Builder;
  /** The cards that led to the one in hand. */
  readonly #trail: Wired[] = [];

  constructor(builder: Builder) {
    this.#builder = builder;
  }

  /** The flow behind one exit: the start card's, or a loop's `each`. */
  flowFrom(source: Wired, exit: Exit): Flow {
    const steps: Step[] = [];
    const members = new Set<Wired>();

    const visit = (card: Wired | undefined): string | undefined => {
      if (!card) return undefined;
      if (card.card?.type === "end" && card.card.data.status === "success") return void this.reached.add(card);
      const problem = this.#trail.includes(card)
        ? `is in a cycle (${[...this.#trail.slice(this.#trail.indexOf(card)), card].map(({ id }) => id).join(" → ")}): to repeat, use a foreach card`
        : this.reached.has(card) && !members.has(card) && "is both inside a loop and outside it";
      if (problem) return void this.#builder.report(nodePlace(card.id), problem);
      if (members.has(card)) return card.id;

      members.add(card);
      this.reached.add(card);
      this.#trail.push(card);
      // Added after all that it leads to, and so in front of them.
      steps.unshift(...this.#stepsOf(card, (way) => visit(card.exits.get(way))));
      this.#trail.pop();
      return card.id;
    };

    if (!visit(source.exits.get(exit)) && steps.length === 0) {
      this.#builder.report(
        nodePlace(source.id),
        exit === "each" ? 'needs an edge from its "each" handle to a step' : "must lead to a step",
      );
    }
    return { steps };
  }

  /** `follow` makes the steps behind one of the card's exits, and gives the id of the first. */
  #stepsOf(wired: Wired, follow: (way: Exit) => string | undefined): Step[] {
    const { id, card, key } = wired;
    const builder = this.#builder;
    const site: Site = { id, place: `${nodePlace(id)}.data.` };
    const linked = (step: Step): Step[] => [{ ...step, outputKey: key, next: follow("next") }];

    switch (card?.type) {
      case "agent":
        return linked(this.#agent(site, card, wired.tools));
      case "action":
      case "workflow":
      case "web_search":
        this.#refuse(card, ["bind", "max_calls"], "is for a card in a slot: in the flow, give arguments");
        return linked(builder.call({ id, place: `${site.place}arguments.` }, useOf(card), card.data.arguments ?? {}));
      case "approval":
        return linked(builder.approval(site, card.data));
      case "foreach":
        return linked(builder.loop(site, card.data, this.flowFrom(wired, "each")));
      case "condition": {
        const { condition } = card.data;
        return [
          { type: "branch", id: builder.locate(site), condition, next: follow("true"), otherwise: follow("false") },
        ];
      }
      case "end":
        return [
          { type: "branch", id, condition: ALWAYS, next: `${id}.end`, otherwise: `${id}.end`, isImplied: true },
          { type: "end", id: `${id}.end`, status: "failed", message: card.data.label },
        ];
      default:
        // Its plan is refused. This only leads on, so that the rest is checked too.
        return [
          {
            type: "branch",
            id,
            condition: ALWAYS,
            outputKey: key,
            next: follow("next") ?? follow("true"),
            otherwise: follow("false"),
          },
        ];
    }
  }

  /** Reports those of the fields that the card has. */
  #refuse({ id, data }: ToolCard, fields: (keyof ToolCard["data"])[], why: string): void {
    for (const field of fields) if (data[field]) this.#builder.report(`${nodePlace(id)}.data.${field}`, why);
  }

  #agent(site: Site, { data }: CardOf<"agent">, slots: Wired[]): Step {
    const uses = slots.flatMap(({ card }) => {
      if (card?.type !== "action" && card?.type !== "workflow" && card?.type !== "web_search") return [];
      this.#refuse(card, ["arguments", "result_key"], "is for a card in the flow: in a slot, use bind");
      return useOf(card);
    });
    const { temperature, max_tokens, max_tool_loops: max_iterations } = data.config;
    const objective = data.objective ?? this.#defaultObjective();
    return {
      ...this.#builder.agent(site, { ...data, objective, temperature, max_tokens, max_iterations }, uses),
      chats: true,
    };
  }

  /** An agent that comes straight after another is told what that one said, if no other way leads to it. */
  #defaultObjective(): string {
    const before = this.#trail.at(-2);
    const key = before?.type === "agent" && this.#trail.at(-1)?.entries === 1 && before.key;
    return key ? `${MESSAGE}\n\nThe agent before you answered:\n{{${key}.answer}}` : MESSAGE;
  }
}

function useOf(card: ToolCard): ToolUse {
  const { bind, max_calls } = card.data;
  const use = { bind, max_calls, at: nodePlace(card.id), place: `${nodePlace(card.id)}.data.` };
  if (card.type === "workflow") return { ...use, type: "workflow", name: card.data.workflow };
  if (card.type === "action") return { ...use, type: "action", name: card.data.action };
  return { ...use, type: "action", name: card.type, settings: card.data.config };
}
