// Turns a workflow that ChengOS exported into the body of one of Pawl's.
import { z } from "zod";
import { invalid, refuseIfAny } from "../../errors.ts";
import { asObject, isObject, type Json, type JsonObject } from "../../json.ts";
import { LIMITS } from "../../limits.ts";
import { check, jsonObject, unsupported } from "../fields.ts";
import type { CardType } from "../graph.ts";
import { dataOf, isOff, NODE_TYPES } from "./nodes.ts";

const node = z.object({
  nodeId: z.string().min(1),
  nodeType: z.string(),
  name: z.string().nullish(),
  position: z.object({ x: z.number(), y: z.number() }).nullish(),
  config: jsonObject.nullish(),
});
const edge = z.object({ sourceNode: z.string(), targetNode: z.string(), targetPort: z.string().nullish() });
const exported = z.object({
  definition: z.object({ nodes: z.array(node).max(LIMITS.steps), edges: z.array(edge).max(LIMITS.edges) }),
});

type Node = z.output<typeof node>;
type Edge = z.output<typeof edge>;
type Warn = (message: string) => void;

/** `data` is missing for a node that is left out. */
interface Card {
  id: string;
  type: CardType;
  data: JsonObject | undefined;
  node: Node;
}

interface Link {
  source: Card;
  target: Card;
  role: "flow" | "tool" | "model";
}

/** Of an export's envelope, only these mean the same to Pawl. */
const KEPT = ["name", "description", "draft", "concurrency"];
const TOOL_PORT = /^(tools|tool_\d+)$/;

export function isChengos(body: unknown): body is JsonObject {
  const nodes = isObject(body) && asObject(body.definition).nodes;
  return Array.isArray(nodes) && nodes.some((one) => isObject(one) && "nodeType" in one);
}

/** Throws a Refusal for a node or an edge that Pawl has no counterpart of. `warnings` name whatever else is lost. */
export function importChengos(
  body: JsonObject,
  providers: ReadonlySet<string>,
): { body: JsonObject; warnings: string[] } {
  const { nodes, edges } = check(exported, body, "body").definition;
  const warnings: string[] = [];
  const warn: Warn = (message) => void warnings.push(`${message}.`);
  for (const [name, value] of Object.entries(asObject(body.definition))) {
    if (name !== "nodes" && name !== "edges" && !isOff(value)) warn(`definition.${name} was not carried over`);
  }

  const byNodeId = cardsOf(nodes, providers, warn);
  const links = withoutShortcuts(edges.flatMap((one, index) => linkOf(one, index, byNodeId, warn) ?? []));
  const cards = [...byNodeId.values()].filter((card) => {
    const isUsed = servesAnAgent(card, links);
    if (card.data && !isUsed) warn(`${titleOf(card.node)}: it was left out, since no agent uses it`);
    return card.data && isUsed;
  });
  const definition = {
    nodes: nodesOf(cards),
    edges: edgesOf(links.filter(({ source, target }) => cards.includes(source) && cards.includes(target))),
  };
  const envelope = Object.entries(body).filter(([name, value]) => KEPT.includes(name) && value !== null);
  return { body: { ...Object.fromEntries(envelope), definition }, warnings };
}

const titleOf = ({ nodeId, nodeType, name }: Node): string => `The ${nodeType} node "${name || nodeId}"`;

function cardsOf(nodes: Node[], providers: ReadonlySet<string>, warn: Warn): Map<string, Card> {
  refuseIfAny(
    nodes.flatMap(({ nodeType }, index) =>
      Object.hasOwn(NODE_TYPES, nodeType)
        ? []
        : { field: `definition.nodes.${index}.nodeType`, message: unsupported(nodeType, Object.keys(NODE_TYPES)) },
    ),
  );
  const cards = new Map<string, Card>();
  const ids = new Set<string>();
  for (const [index, node] of nodes.entries()) {
    const place = `definition.nodes.${index}`;
    if (cards.has(node.nodeId)) throw invalid({ field: `${place}.nodeId`, message: "is also another node's" });
    const type = NODE_TYPES[node.nodeType] as (typeof NODE_TYPES)[string];
    const circumstances = { providers, warn: (message: string) => warn(`${titleOf(node)}: ${message}`) };
    const data = dataOf(type, node.config ?? {}, `${place}.config`, circumstances);
    cards.set(node.nodeId, {
      id: unused(node.nodeId.replace(/[^\w-]/g, "_").slice(0, 60), ids),
      type: type.card,
      data,
      node,
    });
  }
  return cards;
}

/** The name, or if it is taken the first with a number that is not. */
function unused(name: string, taken: Set<string>): string {
  let free = name;
  for (let n = 2; taken.has(free); n++) free = `${name}_${n}`;
  taken.add(free);
  return free;
}

function linkOf(edge: Edge, index: number, cards: Map<string, Card>, warn: Warn): Link | undefined {
  const field = `definition.edges.${index}`;
  const [source, target] = [cards.get(edge.sourceNode), cards.get(edge.targetNode)];
  if (!source || !target)
    throw invalid({ field, message: `there is no node "${source ? edge.targetNode : edge.sourceNode}"` });
  const port = edge.targetPort ?? "";

  switch (`${source.type} ${target.type}`) {
    case "start agent":
    case "start end":
    case "agent end":
      return { source, target, role: "flow" };
    case "agent agent":
      if (!TOOL_PORT.test(port)) return { source, target, role: "flow" };
      break;
    case "tool_hub agent":
    case "files agent":
      if (TOOL_PORT.test(port)) return { source, target, role: "tool" };
      break;
    // The file hub is behind the tool hub, whichever way the arrow is drawn.
    case "files tool_hub":
      return { source, target, role: "tool" };
    case "tool_hub files":
      return { source: target, target: source, role: "tool" };
    case "model agent":
      if (port !== "reviewer_llm_config") return { source, target, role: "model" };
      return void warn(
        `${titleOf(target.node)}: its ${port} was not carried over, so its own model reviews its answers`,
      );
    case "start model":
      return void warn(`${titleOf(target.node)}: the edge into its port "${port}" was not carried over`);
  }
  throw invalid({
    field,
    message: `an edge from ${source.node.nodeType} into the port "${port}" of ${target.node.nodeType} is not supported by this version of Pawl: a tool goes into an agent's port "tools" or "tool_N"`,
  });
}

/** ChengOS draws an edge for each value that is passed. In Pawl one says what comes next, and every card sees the input. */
function withoutShortcuts(links: Link[]): Link[] {
  const distinct = [...new Map(links.map((link) => [`${link.source.id} ${link.target.id}`, link])).values()];
  const afterAgents = new Set(distinct.filter(({ source }) => source.type === "agent").map(({ target }) => target));
  return distinct.filter(({ source, target }) => source.type !== "start" || !afterAgents.has(target));
}

function servesAnAgent(card: Card, links: Link[]): boolean {
  if (card.type === "start" || card.type === "agent" || card.type === "end") return true;
  return links.some(({ source, target }) => source === card && servesAnAgent(target, links));
}

function nodesOf(cards: Card[]): Json[] {
  const functions = new Set<string>();
  return cards.map(({ id, type, data, node: { name, position } }) => ({
    id,
    type,
    data: { ...(name && { label: name }), ...(type === "files" && { action_name: unused(type, functions) }), ...data },
    ...(position && { position }),
  }));
}

function edgesOf(links: Link[]): Json[] {
  const slots = new Map<Card, number>();
  return links.map(({ source, target, role }) => {
    const ends: JsonObject = { source: source.id, target: target.id };
    if (role === "tool") slots.set(target, (slots.get(target) ?? 0) + 1);
    return role === "flow" ? ends : { ...ends, targetHandle: role === "model" ? role : `slot-${slots.get(target)}` };
  });
}

/** For a route's schema: a ChengOS export is judged by what it becomes. */
export function orChengos<Schema extends z.ZodType>(schema: Schema): z.ZodType<z.output<Schema>, z.input<Schema>> {
  return z.preprocess(
    (body: z.input<Schema>) => (isChengos(body) ? importChengos(body, new Set()).body : body),
    schema,
  );
}
