import "./approvals.css";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Check, Hand, Pencil, X } from "lucide-react";
import { type ComponentProps, type ReactNode, useEffect, useState } from "react";
import { argumentsFrom } from "../../../../shared/review/boxes.ts";
import type { ApprovalView } from "../../../../shared/run/views/schemas.ts";
import { visible } from "../../../../shared/text.ts";
import { api, type Reply } from "../api/client.ts";
import { refresh } from "../api/queries.ts";
import { useCan } from "../api/session.ts";
import { Badge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { Captioned } from "../ui/captioned.tsx";
import { Disclosure } from "../ui/disclosure.tsx";
import { Field, Input, Textarea } from "../ui/field.tsx";
import { CodeBlock } from "../ui/json-view.tsx";
import { useShortcuts } from "../ui/shortcuts.ts";
import { Loaded, Notice } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import { Consequences } from "./consequences.tsx";
import { Decision } from "./decision.tsx";

type Review = Reply<typeof api.approvals.review>;

/** A click or a key that was meant for one approval must not decide the one that has just taken its place. */
const ARMING_MS = 500;

interface CardProps {
  id: string;
  /** Its place in a list of cards. */
  position?: number;
  /** Takes the keys Shift+A, Shift+R and E. At most one card on a page may. */
  shortcuts?: boolean;
  onDecided?(approval: ApprovalView): void;
}

/** One approval, with all that its reviewer needs and the means to decide it. Once it is decided, it says how. */
export function ApprovalCard({ id, ...rest }: CardProps): ReactNode {
  const review = useQuery({
    queryKey: ["approvals", id],
    queryFn: () => api.approvals.review({ id }),
    refetchInterval: ({ state }) => state.data?.approval.status === "pending" && 5_000,
  });
  // The key keeps what was typed for one approval from reaching the next.
  return <Loaded query={review}>{(data) => <Card key={id} review={data} {...rest} />}</Loaded>;
}

function Card({ review, position = 0, shortcuts, onDecided }: Omit<CardProps, "id"> & { review: Review }): ReactNode {
  const { approval, title, reasoning } = review;
  const { id, kind, status, options = [], request, urgency } = approval;
  const [typed, setTyped] = useState<Map<string, string>>();
  const [words, setWords] = useState("");
  const decide = useMutation({
    mutationFn: (approved: boolean) => {
      const boxes = review.editable.map(({ is_text, value, ...box }) => ({ ...box, value, isText: is_text }));
      const action_input = approved && typed?.size ? argumentsFrom(boxes, (name) => typed.get(name)) : undefined;
      const said = words.trim() ? { [kind === "question" && approved ? "answer" : "comment"]: words } : {};
      return api.approvals.decide({ id, body: { approved, action_input, ...said } });
    },
    onSuccess: (decided) => onDecided?.(decided),
    onSettled: () => refresh("approvals", "runs", "batches"),
    meta: { showsError: true },
  });
  const [armedAt, setArmedAt] = useState<number>();
  useEffect(() => {
    const timer = setTimeout(setArmedAt, ARMING_MS, position);
    return () => clearTimeout(timer);
  }, [position]);
  const isReady = armedAt === position && !decide.isPending;
  const deciding = (approved: boolean): ComponentProps<typeof Button> => ({
    disabled: !isReady,
    busy: decide.isPending && decide.variables === approved,
    onClick: () => decide.mutate(approved),
  });
  const mayDecide = useCan("approve") && status === "pending";
  const mayEdit = mayDecide && review.editable.length > 0;
  const edit = (): void => setTyped(typed ? undefined : new Map());
  useShortcuts(
    shortcuts && mayDecide && isReady
      ? { A: () => decide.mutate(true), R: () => decide.mutate(false), ...(mayEdit && !typed && { e: edit }) }
      : {},
  );

  const fixed = typed ? review.arguments.filter(({ is_bound }) => is_bound) : review.arguments;
  return (
    <section className="approval card" aria-label={title} data-status={status}>
      <div className="approval-head">
        <Hand />
        <h2 className="grow">{title}</h2>
        {urgency && <Badge tone="warning">Urgency: {urgency}</Badge>}
        {status === "pending" && (
          <span className="muted small">
            Expires <Time at={approval.expires_at} />
          </span>
        )}
      </div>
      <div className="approval-body stack">
        <p className="prose">{visible(approval.question)}</p>
        {reasoning && (
          <Captioned caption="What the agent said">
            <blockquote className="prose">{reasoning}</blockquote>
          </Captioned>
        )}
        {fixed.length > 0 && (
          <dl className="facts arguments">
            {fixed.map(({ name, text, is_bound }) => (
              <div key={name}>
                <dt>{name}</dt>
                <dd className="prose">
                  {text} {is_bound && <Badge>Fixed by the workflow</Badge>}
                </dd>
              </div>
            ))}
          </dl>
        )}
        {/* If someone else decides first, a box in use stays, so that what is typed next is taken for no shortcut. */}
        {typed &&
          review.editable.map(({ name, text }, index) => (
            <Field key={name} label={visible(name)}>
              <Textarea
                className="one-line"
                autoFocus={index === 0}
                readOnly={!mayDecide}
                value={mayDecide ? (typed.get(name) ?? text) : text}
                onChange={({ target }) => setTyped(new Map(typed).set(name, target.value))}
              />
            </Field>
          ))}
        {request && !typed && (
          <Disclosure summary="The exact request">
            <CodeBlock text={visible(request)} />
          </Disclosure>
        )}
        {status === "pending" ? <Consequences review={review} /> : <Decision approval={approval} />}
        {mayDecide && options.length > 0 && (
          <div className="row wrap">
            {options.map((option) => (
              <Button key={option} className="option" aria-pressed={words === option} onClick={() => setWords(option)}>
                {visible(option)}
              </Button>
            ))}
          </div>
        )}
        {(mayDecide || (words && !decide.isSuccess)) && (
          <Field label={kind === "question" ? "Answer" : "Comment"}>
            <Input
              value={words}
              readOnly={!mayDecide}
              placeholder="Optional"
              onChange={({ target }) => setWords(target.value)}
            />
          </Field>
        )}
        {decide.error && <Notice tone="danger">{decide.error.message}</Notice>}
        {status === "pending" && !mayDecide && <Notice>Deciding takes a key with the scope “approve”.</Notice>}
      </div>
      {mayDecide && (
        <div className="approval-buttons">
          <Button variant="primary" icon={Check} {...deciding(true)}>
            {kind === "question" && words.trim() ? "Send the answer" : review.approve}
          </Button>
          <Button variant="danger" icon={X} {...deciding(false)}>
            {review.reject}
          </Button>
          {mayEdit && (
            <Button variant="ghost" icon={Pencil} onClick={edit}>
              {typed ? "Discard edits" : "Edit arguments"}
            </Button>
          )}
        </div>
      )}
    </section>
  );
}
