import { Handle, type Node, type NodeHandle, type NodeProps, Position } from "@xyflow/react";
import { createContext, memo, type ReactNode, use } from "react";
import { counted } from "../../ui/format.ts";
import type { Card, CardProblem } from "../draft/draft.ts";
import { CARD_SIZE } from "../draft/layout.ts";
import type { Role } from "../draft/links.ts";
import { exitsOf, isInlet, isOfFlow, type Port, portsOf } from "../draft/ports.ts";
import { KindIcon } from "../kind-icon.tsx";
import { kindOf, PORT_NAMES, summaryOf, titleOf, worded } from "../kinds.ts";

export type CardNode = Node<{ card: Card; role: Role }, "card">;

/** What changes more often than the cards do. */
export const Marks = createContext<{ problems: CardProblem[]; active: string[] }>({ problems: [], active: [] });

const HANDLE = 12;
const CAPTIONS: Partial<Record<Port, string>> = {
  true: "true",
  false: "false",
  each: "each",
  tools: "tools",
  model: "model",
};

/** Known without measuring, so that a card out of sight need not be drawn for its edges to be. */
export function handlesOf(type: string): (NodeHandle & { id: Port })[] {
  const { width, height } = CARD_SIZE;
  const exits: Port[] = exitsOf(type);
  return portsOf(type).map((id) => {
    const isOnRight = id === "tools" || (id === "attach" && type === "model");
    const [position, x, y] =
      id === "input"
        ? [Position.Top, width / 2, 0]
        : exits.includes(id)
          ? [Position.Bottom, (width * (exits.indexOf(id) + 0.5)) / exits.length, height]
          : [isOnRight ? Position.Right : Position.Left, isOnRight ? width : 0, height / 2];
    const box = { x: x - HANDLE / 2, y: y - HANDLE / 2, width: HANDLE, height: HANDLE };
    return { id, type: isInlet(id) ? "target" : "source", position, ...box };
  });
}

export const isOffered = (port: Port, role: Role): boolean =>
  role === "attached" ? !isOfFlow(port) : role === "loose" || port !== "attach";

export const CardView = memo(function CardView({
  data: { card, role },
  isConnectable,
}: NodeProps<CardNode>): ReactNode {
  const marks = use(Marks);
  const problems = marks.problems.filter((problem) => problem.card === card.id);
  return (
    <div
      className="flow-card"
      data-family={kindOf(card.type).family}
      data-role={role}
      data-active={marks.active.includes(card.id) || undefined}
      data-faulty={problems.length > 0 || undefined}
    >
      <KindIcon type={card.type} />
      <div className="grow">
        <div className="flow-card-title truncate">{titleOf(card)}</div>
        <div className="muted small truncate">{summaryOf(card)}</div>
      </div>
      {problems.length > 0 && (
        <span
          className="flow-card-problems"
          role="img"
          aria-label={counted(problems.length, "problem")}
          title={problems.map(worded).join("\n")}
        >
          {problems.length}
        </span>
      )}
      {handlesOf(card.type).map(({ id, type, position, x, y }) => (
        <Handle
          key={id}
          {...{ id, type, position, isConnectable }}
          title={PORT_NAMES[id]}
          data-unused={!isOffered(id, role) || undefined}
          data-flow={isOfFlow(id) || undefined}
          style={{ left: x, top: y, width: HANDLE, height: HANDLE }}
        >
          <span>{id === "next" && card.type === "foreach" ? "then" : CAPTIONS[id]}</span>
        </Handle>
      ))}
    </div>
  );
});
