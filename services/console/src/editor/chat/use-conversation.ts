import { useEffect, useRef, useState } from "react";
import type { RunEvent } from "../../../../../shared/client/events.ts";
import type { JsonObject } from "../../../../../shared/json.ts";
import { api } from "../../api/client.ts";
import { cardOfStep, written } from "../draft/formats.ts";
import { Links } from "../draft/links.ts";
import type { Session } from "../session.ts";

/** Text goes to an agent as a message, and an object is a run's whole input. */
type Said = string | JsonObject;
export type Turn = { said: Said; runId: string };

export interface Conversation {
  turns: Turn[];
  /** The turn whose run has not ended, and what its model is writing. */
  live?: { runId?: string; tokens: string };
  error?: string;
  /** Calls `onAccepted` once there is a run, so that what was typed is not cleared before. */
  send(said: Said, onAccepted: () => void): Promise<void>;
  clear(): void;
}

/** Test runs of the draft, each going on from the one before. `onActive` is told which cards are at work. */
export function useConversation(session: Session, onActive: (cards: string[]) => void): Conversation {
  const [turns, setTurns] = useState<Turn[]>([]);
  const [live, setLive] = useState<Conversation["live"]>();
  const [error, setError] = useState<string>();
  const following = useRef<AbortController>(undefined);
  useEffect(() => () => following.current?.abort(), []);

  async function send(said: Said, onAccepted: () => void): Promise<void> {
    following.current = new AbortController();
    const { signal } = following.current;
    setError(undefined);
    setLive({ tokens: "" });
    try {
      if (!(await session.save())) throw new Error("A test runs the saved draft, and this one is not saved yet.");
      const activeAfter = trackerOf(session);
      let runId: string | undefined;
      for await (const event of start(session.state().stored.id, said, turns.at(-1)?.runId, signal)) {
        if (!runId) {
          runId = event.run_id;
          setTurns([...turns, { said, runId }]);
          onAccepted();
        }
        setLive((now) => ({
          runId,
          tokens: event.event === "agent_delta" ? `${now?.tokens}${event.data.content}` : "",
        }));
        const active = activeAfter(event);
        if (active) onActive(active);
      }
    } catch (cause) {
      if (!signal.aborted) setError((cause as Error).message);
    }
    setLive(undefined);
    onActive([]);
  }

  function clear(): void {
    setTurns([]);
    setError(undefined);
  }

  return { turns, live, error, send, clear };
}

async function* start(
  id: string,
  said: Said,
  previous_run_id: string | undefined,
  signal: AbortSignal,
): AsyncGenerator<RunEvent> {
  const query = { draft: true, tag: "test" };
  if (typeof said === "string")
    return yield* api.execute.chat({ workflow_id: id, query, body: { message: said, previous_run_id }, signal });
  const { run_id } = await api.execute.workflow({ id, query, body: said, signal });
  yield* api.runs.events({ id: run_id, signal });
}

/** Gives the cards that are at work after an event, if it changes them: the step's, and that of a tool that it calls. */
function trackerOf({ draft }: Session): (event: RunEvent) => string[] | undefined {
  const [sent, links] = [written(draft), new Links(draft)];
  let step = "";
  const toolsOf = (id: string): string[] =>
    links
      .arriving(id, "tools")
      .flatMap(({ source }) => [source, ...links.arriving(source, "tools").map((edge) => edge.source)]);
  const isCalled = (id: string, name: string): boolean => {
    const { type = "", data = {} } = links.card(id) ?? {};
    return name === (data.action_name ?? data[type] ?? type);
  };
  return ({ event, data }) => {
    if (event === "workflow_node_start") step = cardOfStep(data.node_id, sent);
    if (event === "tool_use") return [step, ...toolsOf(step).filter((id) => isCalled(id, data.action))];
    return event === "workflow_node_start" || event === "tool_result" ? [step] : undefined;
  };
}
