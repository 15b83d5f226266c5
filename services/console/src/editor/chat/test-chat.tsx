import { useMutation } from "@tanstack/react-query";
import { ArrowUp, Braces, MessagesSquare, RotateCcw, Square } from "lucide-react";
import { type ReactNode, type RefObject, useEffect, useRef, useState } from "react";
import { isObject, parseUnambiguous, tryParse } from "../../../../../shared/json.ts";
import { api, stringifyJson } from "../../api/client.ts";
import { Button, IconButton } from "../../ui/button.tsx";
import { Textarea } from "../../ui/field.tsx";
import { counted } from "../../ui/format.ts";
import { EmptyState, Notice } from "../../ui/states.tsx";
import { useEditing } from "../editing.ts";
import { blankInput, takesMessage } from "../inputs.ts";
import { TurnView } from "./turn.tsx";
import { type Conversation, useConversation } from "./use-conversation.ts";

export function TestChat({ inputs, onActive }: { inputs: string[]; onActive(cards: string[]): void }): ReactNode {
  const { session, problems, show } = useEditing();
  const conversation = useConversation(session, onActive);
  const { turns, live, error } = conversation;
  const log = useFollowedEnd();
  return (
    <div className="chat">
      <div className="chat-log" ref={log} role="log" aria-label="Conversation">
        <div className="stack">
          {turns.length === 0 && (
            <EmptyState icon={MessagesSquare} title="Try the draft">
              Watch each step and iteration as it happens. A test is a real run: its tools act, and its gates still ask.
            </EmptyState>
          )}
          {turns.map((turn) => (
            <TurnView key={turn.runId} turn={turn} tokens={turn.runId === live?.runId ? live.tokens : ""} />
          ))}
        </div>
      </div>
      <div className="chat-foot stack tight">
        {error && <Notice tone="danger">{error}</Notice>}
        {problems.length > 0 && (
          <Notice
            tone="warning"
            action={
              <Button small onClick={() => show()}>
                Show
              </Button>
            }
          >
            The draft has {counted(problems.length, "problem")}.
          </Notice>
        )}
        <Composer conversation={conversation} inputs={inputs} />
      </div>
    </div>
  );
}

function Composer({ conversation, inputs }: { conversation: Conversation; inputs: string[] }): ReactNode {
  const { turns, live, send, clear } = conversation;
  const [typed, setTyped] = useState<string>();
  const cancel = useMutation({ mutationFn: (id: string) => api.runs.cancel({ id }) });
  const [wantsJson, setWantsJson] = useState(false);
  const isChat = takesMessage(inputs) && !wantsJson;
  const text = typed ?? (isChat ? "" : stringifyJson(blankInput(inputs), 2));
  const input = isChat ? undefined : tryParse(text, parseUnambiguous);
  const said = isChat ? text.trim() : isObject(input) && input;
  const runId = live?.runId;

  function submit(): void {
    if (said && !live) void send(said, () => isChat && setTyped(undefined));
  }

  return (
    <div className="composer">
      <Textarea
        aria-label={isChat ? "Message" : "Input, as JSON"}
        className={isChat ? undefined : "mono"}
        placeholder="Ask your agent something"
        value={text}
        onChange={({ target }) => setTyped(target.value)}
        onKeyDown={(event) => {
          const sends = isChat ? !event.shiftKey : event.ctrlKey || event.metaKey;
          if (event.key !== "Enter" || !sends || event.nativeEvent.isComposing) return;
          event.preventDefault();
          submit();
        }}
      />
      <div className="row">
        <Button small variant="ghost" icon={RotateCcw} disabled={turns.length === 0 || Boolean(live)} onClick={clear}>
          New chat
        </Button>
        {takesMessage(inputs) && (
          <IconButton
            small
            icon={Braces}
            label="Write the whole input as JSON"
            aria-pressed={wantsJson}
            onClick={() => {
              setWantsJson(!wantsJson);
              setTyped(undefined);
            }}
          />
        )}
        <span className="grow muted small">{!isChat && !said && "The input must be a JSON object."}</span>
        {runId ? (
          <IconButton
            small
            variant="danger"
            icon={Square}
            label="Stop the run"
            busy={cancel.isPending}
            onClick={() => cancel.mutate(runId)}
          />
        ) : (
          <IconButton
            small
            variant="primary"
            icon={ArrowUp}
            label="Send"
            busy={Boolean(live)}
            disabled={!said}
            onClick={submit}
          />
        )}
      </div>
    </div>
  );
}

/** Keeps the end of a growing log in view, until the reader scrolls up from it. */
function useFollowedEnd(): RefObject<HTMLDivElement | null> {
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const log = ref.current;
    if (!log?.firstElementChild) return;
    let height = 0;
    const observer = new ResizeObserver(() => {
      if (log.scrollTop + log.clientHeight >= height - 40) log.scrollTop = log.scrollHeight;
      height = log.scrollHeight;
    });
    observer.observe(log.firstElementChild);
    return () => observer.disconnect();
  }, []);
  return ref;
}
