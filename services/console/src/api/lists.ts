import { keepPreviousData, type UseQueryResult, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { everyRow } from "../../../../shared/client/assemble.ts";
import { api } from "./client.ts";

type PageOf<Row> = { data: Row[]; next_cursor: string | null };
export type List<Row> = (given: { query: { cursor?: string; limit: number } }) => Promise<PageOf<Row>>;

const PAGE_ROWS = 50;

/** All of an organisation's definitions of one kind. */
export function useAll<Row>(group: string, list: List<Row>, enabled: boolean = true): UseQueryResult<Row[]> {
  return useQuery({
    queryKey: [group, "every"],
    staleTime: 5_000,
    enabled,
    async queryFn() {
      const rows = [];
      for await (const row of everyRow((cursor) => list({ query: { cursor, limit: 100 } }))) rows.push(row);
      return rows;
    },
  });
}

/** Each workflow's name, by its id. */
export function useWorkflowNames(): Map<string, string> {
  return new Map(useAll("workflows", api.workflows.list).data?.map(({ id, name }) => [id, name]));
}

export interface Paged<Row> {
  query: UseQueryResult<PageOf<Row>>;
  newer?(): void;
  older?(): void;
}

/** One page of a list that has no bound, kept current. Another `key` starts from the first page again. */
export function usePaged<Row>(key: unknown[], list: List<Row>): Paged<Row> {
  const of = JSON.stringify(key);
  const [trail, setTrail] = useState({ of, cursors: [] as string[] });
  const cursors = trail.of === of ? trail.cursors : [];
  const cursor = cursors.at(-1);
  const query = useQuery({
    queryKey: [...key, cursor],
    queryFn: () => list({ query: { cursor, limit: PAGE_ROWS } }),
    placeholderData: keepPreviousData,
    refetchInterval: 2_000,
  });
  const next = !query.isPlaceholderData && query.data?.next_cursor;
  return {
    query,
    newer: cursor ? () => setTrail({ of, cursors: cursors.slice(0, -1) }) : undefined,
    older: next ? () => setTrail({ of, cursors: [...cursors, next] }) : undefined,
  };
}
