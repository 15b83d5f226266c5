import { focusManager, queryOptions, type UseQueryResult, useQuery } from "@tanstack/react-query";
import { useEffect, useEffectEvent, useState, useSyncExternalStore } from "react";
import type { TimelineView } from "../../../../shared/run/views/timeline-schema.ts";
import { api } from "../api/client.ts";
import { queries } from "../api/queries.ts";
import { isUnfinished } from "./summary.ts";

export const PAGE_ITEMS = 50;
/** A back-off or a change of phase makes no event. */
const LOOK_AGAIN_MS = 4_000;
const LEAST_PAUSE_MS = 100;

export const timelinePage = (id: string, page: number) =>
  queryOptions({
    queryKey: ["runs", id, "timeline", page],
    queryFn: () => api.runs.timeline({ id, query: { from: page * PAGE_ITEMS, limit: PAGE_ITEMS } }),
  });

/**
 * A run's first page, kept current, and the tokens of the reply that is being written. Events only say when to read
 * again, so no break in the stream can leave a gap or a double.
 */
export function useTimeline(id: string): { timeline: UseQueryResult<TimelineView>; tokens: string } {
  const timeline = useQuery(timelinePage(id, 0));
  const [tokens, setTokens] = useState("");
  // A browser allows six connections to a host, so the streams of six tabs out of sight would block every request.
  const isInSight = useSyncExternalStore(focusManager.subscribe, () => focusManager.isFocused());
  const isLive = Boolean(isInSight && timeline.data && isUnfinished(timeline.data));
  const lastEventId = useEffectEvent(() => timeline.data?.last_event_id);

  useEffect(() => {
    if (!isLive) return;
    const stop = new AbortController();
    const look = coalesced(() => queries.invalidateQueries({ queryKey: timelinePage(id, 0).queryKey }));
    const timer = setInterval(look, LOOK_AGAIN_MS);
    async function follow(): Promise<void> {
      const headers = { "Last-Event-ID": lastEventId() };
      for await (const { event, data } of api.runs.events({ id, headers, signal: stop.signal })) {
        setTokens((text) => (event === "agent_delta" ? text + data.content : ""));
        if (event !== "agent_delta") look();
      }
    }
    // Without the stream the timer still keeps the page true, and its reads report the trouble.
    follow().catch(() => setTokens(""));
    return () => {
      stop.abort();
      clearInterval(timer);
      setTokens("");
    };
  }, [id, isLive]);

  // The other pages follow the first, so none is left older than it when the run ends.
  const version =
    timeline.data && `${timeline.data.updated_at} ${timeline.data.last_event_id} ${timeline.data.total_items}`;
  useEffect(() => {
    if (version)
      void queries.invalidateQueries({
        queryKey: ["runs", id, "timeline"],
        predicate: ({ queryKey }) => queryKey[3] !== 0,
      });
  }, [id, version]);

  return { timeline, tokens: isLive ? tokens : "" };
}

/** Calls that come during the work make it run once more, after a pause that grows with how long it took. */
function coalesced(work: () => Promise<void>): () => void {
  let state: "idle" | "busy" | "again" = "idle";
  async function run(): Promise<void> {
    state = "busy";
    const began = performance.now();
    await work();
    setTimeout(after, Math.max(LEAST_PAUSE_MS, 2 * (performance.now() - began)));
  }
  function after(): void {
    if (state === "again") void run();
    else state = "idle";
  }
  return () => {
    if (state === "idle") void run();
    else state = "again";
  };
}
