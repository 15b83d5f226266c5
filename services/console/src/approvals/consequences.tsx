import type { ReactNode } from "react";
import type { api, Reply } from "../api/client.ts";
import { Captioned } from "../ui/captioned.tsx";
import { CodeBlock } from "../ui/json-view.tsx";
import { Notice } from "../ui/states.tsx";

/** What each button does, where that is not plain. */
export function Consequences({ review }: { review: Reply<typeof api.approvals.review> }): ReactNode {
  const { approval, approve, reject } = review;
  if (approval.kind !== "unknown_outcome") return null;
  return (
    <Notice tone="warning">
      <div className="stack tight">
        <p>
          A call of <b>{approval.action}</b> was sent, and no clear reply came back. It may have taken effect, or it may
          not. Look in the other system before you decide.
        </p>
        <p>
          <b>{approve}</b> makes the call shown here. If the earlier one went through, it may then happen twice.
        </p>
        <p>
          <b>{reject}</b> sends nothing. An agent is told so, with your comment, and goes on.
        </p>
        <p>If nobody decides in time, the run fails.</p>
        {approval.idempotency_key && (
          <Captioned caption="This call's Idempotency-Key">
            <CodeBlock text={approval.idempotency_key} />
          </Captioned>
        )}
      </div>
    </Notice>
  );
}
