import { Graph, layout } from "@dagrejs/dagre";
import type { Canvas, Card, Point } from "./draft.ts";
import { Links } from "./links.ts";
import { inletOf, outletOf } from "./ports.ts";

export const CARD_SIZE = { width: 200, height: 60 };
export const GRID = 10;
/** From a card to the next one beside it, below it in a column of tools, and below it in the flow. */
export const PITCH = { column: CARD_SIZE.width + 70, tool: CARD_SIZE.height + 20, flow: CARD_SIZE.height + 60 };

/** A card of the flow with its model on the left and its tools on the right, each by its offset from that card. */
type Cluster = { members: [Card, Point][]; width: number; height: number };

/** The flow runs down the middle. Dagre ranks its cards, each as one box with all that is attached to it. */
export function laidOut(canvas: Canvas): Card[] {
  const links = new Links(canvas);
  const clusters = clustersOf(canvas, links);
  const graph = new Graph().setGraph({ nodesep: 40, ranksep: PITCH.flow - CARD_SIZE.height });
  for (const [id, { width, height }] of clusters) graph.setNode(id, { width, height });

  const flow = canvas.edges.filter(
    (edge) => inletOf(edge) === "input" && clusters.has(edge.source) && clusters.has(edge.target),
  );
  // Ways go from left to right in the order in which they are set, which must be that of their ports.
  const onTheRight = flow.filter((edge) => ["false", "each"].includes(outletOf(edge)));
  for (const { source, target } of new Set([...flow.filter((edge) => !onTheRight.includes(edge)), ...onTheRight]))
    graph.setEdge(source, target, {});
  layout(graph, { disableOptimalOrderHeuristic: true });

  const positions = new Map<Card, Point>();
  for (const [id, { members }] of clusters) {
    const { x, y } = graph.node(id);
    for (const [card, offset] of members) positions.set(card, snapped({ x: x + offset.x, y: y + offset.y }));
  }
  return canvas.cards.map((card) => ({ ...card, position: positions.get(card) ?? card.position }));
}

function clustersOf({ cards }: Canvas, links: Links): Map<string, Cluster> {
  const placed = new Set<Card>();
  const isFree = (card: Card): boolean => !placed.has(card) && Boolean(placed.add(card));

  /** The card and the tree of its tools, centred on it. One that serves several cards stays with the first. */
  function treeOf(card: Card): Omit<Cluster, "width"> {
    const branches = links.before(card, "tools").filter(isFree).map(treeOf);
    const height = Math.max(
      PITCH.tool,
      branches.reduce((sum, branch) => sum + branch.height, 0),
    );
    const members: Cluster["members"] = [[card, { x: 0, y: 0 }]];
    let top = -height / 2;
    for (const branch of branches) {
      for (const [tool, { x, y }] of branch.members)
        members.push([tool, { x: x + PITCH.column, y: y + top + branch.height / 2 }]);
      top += branch.height;
    }
    return { members, height };
  }

  const clusters = new Map<string, Cluster>();
  for (const card of [...cards.filter(({ id }) => links.roleOf(id) !== "attached"), ...cards]) {
    if (!isFree(card)) continue;
    const { members, height } = treeOf(card);
    for (const model of links.before(card, "model").slice(0, 1).filter(isFree))
      members.push([model, { x: -PITCH.column, y: 0 }]);
    const reach = Math.max(...members.map(([, { x }]) => Math.abs(x)));
    clusters.set(card.id, {
      members,
      width: CARD_SIZE.width + 2 * reach,
      height: height - PITCH.tool + CARD_SIZE.height,
    });
  }
  return clusters;
}

export const snapped = ({ x, y }: Point): Point => ({ x: Math.round(x / GRID) * GRID, y: Math.round(y / GRID) * GRID });

export const overlap = (one: Point, other: Point): boolean =>
  Math.abs(one.x - other.x) < CARD_SIZE.width && Math.abs(one.y - other.y) < CARD_SIZE.height;

/** That place, or the first below it that no card takes. */
export function freePlace(cards: Card[], wanted: Point): Point {
  const place = snapped(wanted);
  while (cards.some(({ position }) => overlap(position, place))) place.y += PITCH.tool;
  return place;
}
