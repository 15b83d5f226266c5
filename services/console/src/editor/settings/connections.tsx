import { X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button, IconButton } from "../../ui/button.tsx";
import { Select } from "../../ui/field.tsx";
import { isOffered } from "../canvas/card-node.tsx";
import { idOf } from "../canvas/elements.ts";
import type { Card, Edge } from "../draft/draft.ts";
import { connect, disconnect, objection } from "../draft/edits.ts";
import { exitsOf, INLETS, inletOf, isInlet, type Joint, outletOf, type Port, portsOf } from "../draft/ports.ts";
import { useEditing } from "../editing.ts";
import { PORT_NAMES, titleOf } from "../kinds.ts";

/** A card's edges as a list, by which a keyboard follows, removes and draws them. */
export function Connections({ card }: { card: Card }): ReactNode {
  const { links } = useEditing();
  const inUse = [...links.arriving(card.id).map(inletOf), ...links.leaving(card.id).map(outletOf)];
  const offered = portsOf(card.type).filter((port) => isOffered(port, links.roleOf(card.id)));
  return (
    <section className="connections" aria-label="Connections">
      <h3 className="caption">Connections</h3>
      {[...new Set([...offered, ...inUse])].map((port) => (
        <PortRow key={port} card={card} port={port} />
      ))}
    </section>
  );
}

function PortRow({ card: { id }, port }: { card: Card; port: Port }): ReactNode {
  const { session, draft, links, mayEdit, show } = useEditing();
  /** On a large canvas, trying every card is too slow for each keystroke in the settings. */
  const [isChoosing, setChoosing] = useState(false);
  const edges = isInlet(port) ? links.arriving(id, port) : links.leaving(id, port);
  const farEnd = (edge: Edge | Joint): string => (isInlet(port) ? edge.source : edge.target);
  const nameOf = (other: string): string => {
    const found = links.card(other);
    return found ? titleOf(found) : other;
  };

  const jointsWith = (other: Card): Joint[] =>
    isInlet(port)
      ? [...exitsOf(other.type), "attach" as const].map((outlet) => ({
          source: other.id,
          outlet,
          target: id,
          inlet: port,
        }))
      : INLETS.map((inlet) => ({ source: id, outlet: port, target: other.id, inlet }));
  const possible = isChoosing ? draft.cards.flatMap(jointsWith).filter((joint) => !objection(links, joint)) : [];
  const takesMore = edges.length === 0 || port === "tools" || port === "attach";
  const wayOf = ({ outlet }: Joint): string =>
    isInlet(port) && outlet !== "next" && outlet !== "attach" ? `, ${outlet}` : "";

  return (
    <div className="port-row">
      <span className="muted">{PORT_NAMES[port]}</span>
      <div className="row wrap">
        {edges.map((edge) => (
          <span key={idOf(edge)} className="chip">
            <Button small variant="ghost" onClick={() => show(farEnd(edge))}>
              <span className="truncate">{nameOf(farEnd(edge))}</span>
            </Button>
            {mayEdit && (
              <IconButton
                small
                icon={X}
                label={`Disconnect ${nameOf(farEnd(edge))}`}
                onClick={() => session.edit((now) => disconnect(now, [edge]))}
              />
            )}
          </span>
        ))}
        {mayEdit && takesMore && (
          <Select
            aria-label={PORT_NAMES[port]}
            value=""
            onFocus={() => setChoosing(true)}
            onBlur={() => setChoosing(false)}
            none={isChoosing && possible.length === 0 ? "No card fits" : "Connect…"}
            options={possible.map((joint, index) => [
              `${index}`,
              `${nameOf(farEnd(joint))} (${farEnd(joint)}${wayOf(joint)})`,
            ])}
            onChange={(index) => session.edit((now) => connect(now, possible[Number(index)] as Joint))}
          />
        )}
      </div>
    </div>
  );
}
