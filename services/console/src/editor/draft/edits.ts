// What can be done to a draft. Each gives a new one.
import type { JsonObject } from "../../../../../shared/json.ts";
import { objectionTo } from "../../../../../shared/workflow/wiring.ts";
import { type Card, type Draft, type Edge, ORIGIN, type Point, startOf } from "./draft.ts";
import { freePlace, overlap, PITCH, snapped } from "./layout.ts";
import { Links } from "./links.ts";
import { edgeOf, exitsOf, type Inlet, isOfFlow, type Joint, outletOf } from "./ports.ts";

/** Why these two ports cannot be joined, if they cannot. */
export function objection(links: Links, joint: Joint): string | undefined {
  const { source, outlet, target, inlet } = joint;
  if (isOfFlow(outlet) !== isOfFlow(inlet))
    return "A solid line goes from the bottom of a card to the top of another, and a dashed one from side to side.";
  if (links.leaving(source, outlet).some((edge) => edge.target === target)) return "They are connected already.";
  const mixesRoles = isOfFlow(outlet)
    ? [source, target].some((id) => links.roleOf(id) === "attached")
    : links.roleOf(source) === "flow";
  if (mixesRoles) return "A card is either a step of the flow or a tool: for the other use, add a second card.";
  if (links.leadsTo(target, source)) return "That would make a circle: to repeat something, use a Loop card.";
  const others = [...links.leaving(source), ...links.arriving(target)];
  return objectionTo(edgeOf(joint), others, (id) => links.card(id)?.type ?? "");
}

/** The draft is given back as it is if there is an objection. */
export function connect(draft: Draft, joint: Joint): Draft {
  const links = new Links(draft);
  if (objection(links, joint)) return draft;
  const slots = links.arriving(joint.target, "tools").map(({ targetHandle }) => Number(targetHandle?.split("-")[1]));
  return { ...draft, edges: [...draft.edges, edgeOf(joint, Math.max(0, ...slots) + 1)] };
}

export function disconnect(draft: Draft, edges: Edge[]): Draft {
  return edges.length === 0 ? draft : { ...draft, edges: draft.edges.filter((edge) => !edges.includes(edge)) };
}

export const isFixed = ({ cards }: Draft, card: Card): boolean => card === startOf(cards);

/** The flow closes over a card that had one way on. */
export function remove(draft: Draft, id: string): Draft {
  const links = new Links(draft);
  const card = links.card(id);
  if (!card || isFixed(draft, card)) return draft;
  const next = links.after(card, "next");
  const rest = {
    ...disconnect(draft, [...links.leaving(id), ...links.arriving(id)]),
    cards: draft.cards.filter((each) => each !== card),
  };
  const bridge = (sofar: Draft, edge: Edge): Draft =>
    next ? connect(sofar, { source: edge.source, outlet: outletOf(edge), target: next.id, inlet: "input" }) : sofar;
  return links.arriving(id, "input").reduce(bridge, rest);
}

export function setData(draft: Draft, id: string, data: JsonObject): Draft {
  return { ...draft, cards: draft.cards.map((card) => (card.id === id ? { ...card, data } : card)) };
}

export function move(draft: Draft, positions: ReadonlyMap<string, Point>): Draft {
  const cards = draft.cards.map((card) => {
    const { x, y } = positions.get(card.id) ?? card.position;
    return x === card.position.x && y === card.position.y ? card : { ...card, position: { x, y } };
  });
  return cards.every((card, index) => card === draft.cards[index]) ? draft : { ...draft, cards };
}

export function newCard({ cards }: Draft, type: string): Card {
  const taken = new Set(cards.map(({ id }) => id));
  let number = 1;
  while (taken.has(`${type}-${number}`)) number++;
  return { id: `${type}-${number}`, type, data: {}, position: ORIGIN };
}

export function place(draft: Draft, card: Card, position: Point): Draft {
  return { ...draft, cards: [...draft.cards, { ...card, position: snapped(position) }] };
}

/** Puts a loose card into the flow, between the ends of an edge, if it can stand there. */
export function splice(draft: Draft, { id, type }: Card, edge: Edge): Draft {
  const [outlet] = exitsOf(type);
  if (!outlet || outletOf(edge) === "attach") return draft;
  const led = connect(disconnect(draft, [edge]), {
    source: edge.source,
    outlet: outletOf(edge),
    target: id,
    inlet: "input",
  });
  return connect(led, { source: id, outlet, target: edge.target, inlet: "input" });
}

/** Adds a card with no pointer to say where: attached to `anchor` if it can be, or else after it in the flow. */
export function addBeside(draft: Draft, card: Card, anchor: Card): Draft {
  const { x, y } = anchor.position;
  const at = (wanted: Point): Draft => place(draft, card, freePlace(draft.cards, wanted));
  const sides: [Inlet, number][] = [
    ["tools", PITCH.column],
    ["model", -PITCH.column],
  ];
  for (const [inlet, offset] of sides) {
    const loose = at({ x: x + offset, y });
    const attached = connect(loose, { source: card.id, outlet: "attach", target: anchor.id, inlet });
    if (attached !== loose) return attached;
  }

  const links = new Links(draft);
  const below = { x, y: y + PITCH.flow };
  const exits = exitsOf(anchor.type);
  const outlet = exits.find((exit) => !links.after(anchor, exit));
  if (outlet) {
    const shift = exits.length > 1 ? (exits.indexOf(outlet) - 0.5) * PITCH.column : 0;
    return connect(at({ ...below, x: x + shift }), { source: anchor.id, outlet, target: card.id, inlet: "input" });
  }
  const [onward] = exits.flatMap((exit) => links.leaving(anchor.id, exit));
  if (!onward || exitsOf(card.type).length === 0) return at(below);
  return splice(place(withRoomAt(draft, below), card, below), card, onward);
}

function withRoomAt(draft: Draft, wanted: Point): Draft {
  if (!draft.cards.some(({ position }) => overlap(position, wanted))) return draft;
  const lower = draft.cards.filter(({ position }) => position.y > wanted.y - PITCH.flow / 2);
  return move(draft, new Map(lower.map(({ id, position: { x, y } }) => [id, { x, y: y + PITCH.flow }])));
}
