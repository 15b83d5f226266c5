import type { Builder } from "./builder.ts";
import { problemsWith } from "./fields.ts";
import { CARDS, type Card, type CardType, type Edge, type Node } from "./graph.ts";

/** The ways out of a card: a condition's two, a loop's `each`, and the ordinary one. */
export type Exit = "next" | "true" | "false" | "each";

/** A node with its edges. `card` is missing if its type or data is wrong, which has been reported. */
export interface Wired {
  id: string;
  type: string;
  card?: Card;
  exits: Map<Exit, Wired>;
  /** How many flow edges lead to it. */
  entries: number;
  /** The cards in its slots. */
  tools: Wired[];
}

export const nodePlace = (id: string): string => `definition.nodes.${id}`;

const TOOL_CARDS = ["action", "workflow", "web_search"];
const SLOT = /^slot-\d+$/;

/** Reads each card and connects them, reporting every one and every edge that makes no sense. */
export function wire(builder: Builder, nodes: Node[], edges: Edge[]): Wired[] {
  const byId = new Map<string, Wired>();
  for (const node of nodes) {
    if (byId.has(node.id)) builder.report(nodePlace(node.id), "shares its id with another card");
    else
      byId.set(node.id, {
        id: node.id,
        type: node.type,
        card: readCard(builder, node),
        exits: new Map(),
        entries: 0,
        tools: [],
      });
  }
  for (const [index, edge] of edges.entries()) {
    const [source, target] = [byId.get(edge.source), byId.get(edge.target)];
    const problem =
      source && target ? connect(source, target, edge) : `there is no card "${source ? edge.target : edge.source}"`;
    builder.report(`definition.edges.${index}`, problem);
  }
  return [...byId.values()];
}

function readCard(builder: Builder, { id, type, data }: Node): Card | undefined {
  if (!Object.hasOwn(CARDS, type)) {
    const known = Object.keys(CARDS).join(", ");
    return void builder.report(
      `${nodePlace(id)}.type`,
      `"${type}" is not supported by this version of Pawl: use one of ${known}`,
    );
  }
  const read = problemsWith<unknown>(CARDS[type as CardType], data, "");
  if ("value" in read) return { id, type, data: read.value } as Card;
  for (const { field, message } of read.problems) builder.report(`${nodePlace(id)}.data.${field}`, message);
  return undefined;
}

function connect(source: Wired, target: Wired, { sourceHandle, targetHandle }: Edge): string | undefined {
  if (SLOT.test(targetHandle ?? "")) {
    target.tools.push(source);
    if (target.type !== "agent") return `"${target.id}" has no slots: only an agent takes tools`;
    const isTool = TOOL_CARDS.includes(source.type) || !source.card;
    return isTool ? undefined : `"${source.id}" cannot be a tool: only ${TOOL_CARDS.join(", ")} cards can`;
  }
  const exit = exitOf(source, sourceHandle);
  if (!exit) return `an edge from the condition "${source.id}" needs the sourceHandle "true" or "false"`;
  if (source.type === "end") return `nothing can follow the end card "${source.id}"`;
  if (target.type === "start") return "nothing can lead to the start card";
  if ((source.exits.get(exit) ?? target) !== target)
    return `"${source.id}" already leads somewhere: to choose a way, use a condition card`;
  source.exits.set(exit, target);
  target.entries++;
  return undefined;
}

function exitOf({ type }: Wired, handle: Edge["sourceHandle"]): Exit | undefined {
  if (type === "condition") return handle === "true" || handle === "false" ? handle : undefined;
  return type === "foreach" && handle === "each" ? handle : "next";
}
