import { useQuery } from "@tanstack/react-query";
import { useVirtualizer } from "@tanstack/react-virtual";
import { ArrowDown, GitFork } from "lucide-react";
import { lazy, memo, type ReactNode, Suspense, useLayoutEffect, useRef, useState } from "react";
import type { TimelineView } from "../../../../shared/run/views/timeline-schema.ts";
import { useCan } from "../api/session.ts";
import { Button, IconButton } from "../ui/button.tsx";
import { Notice } from "../ui/states.tsx";
import { Item } from "./timeline-item.tsx";
import { PAGE_ITEMS, timelinePage } from "./use-timeline.ts";

const ForkDialog = lazy(() => import("./fork-dialog.tsx"));

const USUAL_HEIGHT = 120;

/** Draws, and reads, only the part of the run that is in view. */
export function Timeline({ run, tokens }: { run: TimelineView; tokens: string }): ReactNode {
  const list = useRef<HTMLOListElement>(null);
  const [top, setTop] = useState(0);
  const [forkAt, setForkAt] = useState<number>();
  useLayoutEffect(() => setTop(list.current?.offsetTop ?? 0));
  const rows = useVirtualizer({
    count: run.total_items,
    getScrollElement: () => document.getElementById("content"),
    estimateSize: () => USUAL_HEIGHT,
    scrollMargin: top,
    overscan: 8,
  });
  return (
    <section className="stack tight" aria-label="Timeline">
      <div className="row">
        <h2 className="grow">Timeline</h2>
        {run.total_items > 12 && (
          <Button small icon={ArrowDown} onClick={() => rows.scrollToIndex(run.total_items - 1, { align: "end" })}>
            Go to the end
          </Button>
        )}
      </div>
      <ol ref={list} className="timeline" style={{ height: rows.getTotalSize() }}>
        {rows.getVirtualItems().map(({ index, start }) => (
          <li key={index} ref={rows.measureElement} data-index={index} style={{ translate: `0 ${start - top}px` }}>
            <Row runId={run.run_id} index={index} runError={run.error?.message} onFork={setForkAt} />
          </li>
        ))}
      </ol>
      {tokens && <p className="card padded prose tokens">{tokens}</p>}
      <Suspense>
        {forkAt && <ForkDialog runId={run.run_id} iteration={forkAt} onClose={() => setForkAt(undefined)} />}
      </Suspense>
    </section>
  );
}

type RowProps = { runId: string; index: number; runError?: string; onFork(iteration: number): void };

const Row = memo(function Row({ runId, index, runError, onFork }: RowProps): ReactNode {
  const mayFork = useCan("run");
  const { data: item, error } = useQuery({
    ...timelinePage(runId, Math.floor(index / PAGE_ITEMS)),
    // `useTimeline` says when it has changed.
    staleTime: Number.POSITIVE_INFINITY,
    select: ({ items }) => items[index % PAGE_ITEMS],
  });
  if (!item && error) return <Notice tone="danger">{error.message}</Notice>;
  if (!item) return <div className="card" style={{ height: USUAL_HEIGHT }} />;
  // The run's own error already stands above the timeline.
  if (item.item === "step" && item.error?.message === runError)
    return <Item item={{ ...item, error: undefined }} runId={runId} />;
  const fork = mayFork && item.item === "iteration" && (
    <IconButton small icon={GitFork} label="Fork from here" onClick={() => onFork(item.iteration)} />
  );
  return <Item item={item} runId={runId} actions={fork} />;
});
