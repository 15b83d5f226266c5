import "@xyflow/react/base.css";
import "./canvas.css";
import {
  Background,
  type EdgeChangeset,
  type FinalConnectionState,
  type NodeChangeset,
  ReactFlow,
  useReactFlow,
  type Viewport,
} from "@xyflow/react";
import { type DragEvent, type KeyboardEvent, type ReactNode, useLayoutEffect, useMemo, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { toast } from "../../ui/toast.tsx";
import type { Point } from "../draft/draft.ts";
import { connect, disconnect, move, newCard, objection, place, remove, splice } from "../draft/edits.ts";
import { CARD_SIZE, GRID } from "../draft/layout.ts";
import { useEditing } from "../editing.ts";
import { type CardNode, CardView, Marks } from "./card-node.tsx";
import { CanvasControls } from "./controls.tsx";
import { idOf, jointOf, nodesOf, openingView, wiresOf } from "./elements.ts";
import { DRAGGED_TYPE } from "./palette.tsx";
import { type WireEdge, WireView } from "./wire-edge.tsx";

const NODE_TYPES = { card: CardView };
const EDGE_TYPES = { wire: WireView };
const SNAP: [number, number] = [GRID, GRID];
/** Up to here every card is drawn, so that Tab reaches them all. */
const MANY_CARDS = 40;

export function Canvas({ active }: { active: string[] }): ReactNode {
  const { session, draft, links, problems, mayEdit, selected, select, show } = useEditing();
  const flow = useReactFlow();
  const frame = useRef<HTMLElement>(null);
  const [opening, setOpening] = useState<Viewport>();
  /** Where cards are while they are being dragged. The draft learns of it when they are let go. */
  const [dragged, setDragged] = useState<ReadonlyMap<string, Point>>(new Map());

  useLayoutEffect(() => {
    const { clientWidth = 0, clientHeight = 0 } = frame.current ?? {};
    setOpening(openingView(session.draft.cards, clientWidth, clientHeight));
  }, [session]);

  const resting = useMemo(() => nodesOf(draft, links, selected), [draft, links, selected]);
  const nodes = useMemo(
    () => resting.map((node) => (dragged.has(node.id) ? { ...node, position: dragged.get(node.id) as Point } : node)),
    [resting, dragged],
  );
  const wires = useMemo(() => wiresOf(draft, selected, mayEdit), [draft, selected, mayEdit]);
  const marks = useMemo(() => ({ problems, active }), [problems, active]);

  function onChanges(changes: NodeChangeset<CardNode> | EdgeChangeset<WireEdge>): void {
    const positions = new Map<string, Point>();
    let isDragging = false;
    for (const change of changes) {
      if (change.type === "select")
        select((ids) => new Set(change.selected ? [...ids, change.id] : [...ids].filter((id) => id !== change.id)));
      if (change.type === "remove") removeAll(new Set([change.id]));
      if (change.type === "position" && change.position) {
        positions.set(change.id, change.position);
        isDragging ||= Boolean(change.dragging);
      }
    }
    if (positions.size === 0) return;
    setDragged(isDragging ? positions : new Map());
    if (!isDragging) session.edit((now) => move(now, positions), `move ${[...positions.keys()]}`);
  }

  function removeAll(ids: ReadonlySet<string>): void {
    session.edit((now) => {
      const edges = now.edges.filter((edge) => ids.has(idOf(edge)));
      return [...ids].reduce(remove, disconnect(now, edges));
    });
  }

  function onKeyDown({ key, target }: KeyboardEvent): void {
    const focused = (target as HTMLElement).dataset.id;
    if (key === "Enter" && focused) {
      flushSync(() => show(focused));
      document.querySelector<HTMLElement>(".editor-settings")?.focus();
    }
    if (!mayEdit || (key !== "Delete" && key !== "Backspace")) return;
    removeAll(selected);
    frame.current?.focus();
  }

  function explainRefusal({ isValid, fromHandle, toHandle }: FinalConnectionState): void {
    if (isValid || !fromHandle || !toHandle || fromHandle.nodeId === toHandle.nodeId) return;
    const [from, to] = fromHandle.type === "source" ? [fromHandle, toHandle] : [toHandle, fromHandle];
    const ends = { source: from.nodeId, sourceHandle: from.id ?? null, target: to.nodeId, targetHandle: to.id ?? null };
    const reason =
      from.type === to.type ? "A connection leads out of one card and into another." : objection(links, jointOf(ends));
    if (reason) toast.error(reason);
  }

  function onDrop(event: DragEvent): void {
    const type = event.dataTransfer.getData(DRAGGED_TYPE);
    if (!type || !mayEdit) return;
    event.preventDefault();
    const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });
    const card = newCard(draft, type);
    const placed = place(draft, card, { x: x - CARD_SIZE.width / 2, y: y - CARD_SIZE.height / 2 });
    const under = (event.target as Element).closest(".react-flow__edge")?.getAttribute("data-id");
    const edge = draft.edges.find((each) => idOf(each) === under);
    session.edit(() => (edge ? splice(placed, card, edge) : placed));
    show(card.id);
    frame.current?.focus();
  }

  return (
    <section
      ref={frame}
      className="canvas"
      aria-label="Canvas"
      tabIndex={-1}
      onKeyDown={onKeyDown}
      onDragOver={(event) => event.dataTransfer.types.includes(DRAGGED_TYPE) && event.preventDefault()}
      onDrop={onDrop}
    >
      {opening && (
        <Marks value={marks}>
          <ReactFlow
            nodes={nodes}
            edges={wires}
            nodeTypes={NODE_TYPES}
            edgeTypes={EDGE_TYPES}
            defaultViewport={opening}
            onNodesChange={onChanges}
            onEdgesChange={onChanges}
            onNodeClick={({ shiftKey, ctrlKey, metaKey }, { id }) => shiftKey || ctrlKey || metaKey || show(id)}
            isValidConnection={(connection) => !objection(links, jointOf(connection))}
            onConnect={(connection) => session.edit((now) => connect(now, jointOf(connection)))}
            onConnectEnd={(_, state) => explainRefusal(state)}
            nodesDraggable={mayEdit}
            nodesConnectable={mayEdit}
            edgesFocusable={false}
            onlyRenderVisibleElements={nodes.length > MANY_CARDS}
            // React Flow would listen for these on the whole page, the settings included.
            deleteKeyCode={null}
            panActivationKeyCode={null}
            connectionRadius={32}
            defaultMarkerColor={null}
            minZoom={0.1}
            maxZoom={1.5}
            snapGrid={SNAP}
            snapToGrid
            panOnScroll
          >
            <Background gap={2 * GRID} size={1.4} />
            <CanvasControls />
          </ReactFlow>
        </Marks>
      )}
      {draft.cards.length === 1 && mayEdit && (
        <p className="canvas-hint">
          Drag an Agent from the left, then join the dot under Start to the dot on top of it.
        </p>
      )}
    </section>
  );
}
