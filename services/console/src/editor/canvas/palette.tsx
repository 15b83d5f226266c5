import type { ReactNode } from "react";
import { ORIGIN, startOf } from "../draft/draft.ts";
import { addBeside, newCard, place } from "../draft/edits.ts";
import { SCHEMAS } from "../draft/schemas.ts";
import { useEditing } from "../editing.ts";
import { KindIcon } from "../kind-icon.tsx";
import { FAMILIES, kindOf, PALETTE_ORDER } from "../kinds.ts";

export const DRAGGED_TYPE = "application/x-pawl-card";

export function Palette(): ReactNode {
  const { session, draft, links, selected, show } = useEditing();
  const start = startOf(draft.cards);
  const types = [...SCHEMAS[draft.format].keys()]
    .filter((type) => type !== "start" || !start)
    .sort((one, other) => PALETTE_ORDER.indexOf(one) - PALETTE_ORDER.indexOf(other));

  function add(type: string): void {
    const card = newCard(draft, type);
    const anchor = [...selected].map((id) => links.card(id)).find(Boolean) ?? start;
    session.edit((now) => (anchor ? addBeside(now, card, anchor) : place(now, card, ORIGIN)));
    show(card.id);
  }

  return (
    <section className="palette" aria-label="Palette">
      {FAMILIES.map((family) => (
        <div key={family}>
          <h2 className="caption">{family}</h2>
          {types
            .filter((type) => kindOf(type).family === family)
            .map((type) => (
              <button
                key={type}
                type="button"
                title={kindOf(type).about}
                draggable
                onDragStart={({ dataTransfer }) => dataTransfer.setData(DRAGGED_TYPE, type)}
                onClick={() => add(type)}
              >
                <KindIcon type={type} />
                {kindOf(type).name}
              </button>
            ))}
        </div>
      ))}
      <p className="muted small">Drag a card onto the canvas, or click it to join it to the selected one.</p>
    </section>
  );
}
