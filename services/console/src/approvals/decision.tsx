import { UserCheck, UserX } from "lucide-react";
import type { ReactNode } from "react";
import { type Json, toJson } from "../../../../shared/json.ts";
import type { ApprovalView } from "../../../../shared/run/views/schemas.ts";
import { visible } from "../../../../shared/text.ts";
import { inWords } from "../ui/format.ts";
import { Time } from "../ui/time.tsx";

const CHANNELS: Record<string, string> = { email: " by email", slack: " in Slack" };

const shown = (value: Json | undefined): string => (value === undefined ? "nothing" : visible(toJson(value)));

/** Who decided what. */
export function Decision({ approval }: { approval: ApprovalView }): ReactNode {
  const { status, decided_by, channel = "", decided_at, answer, comment, changes = {} } = approval;
  const Icon = status === "approved" ? UserCheck : UserX;
  return (
    <div className="remark small">
      <Icon className="toned" data-tone={status === "approved" ? "success" : "danger"} />
      <div className="grow prose">
        <p>
          <b>{inWords(status)}</b>
          {decided_by && ` by ${decided_by}${CHANNELS[channel] ?? ""}`}{" "}
          <span className="muted">{decided_at && <Time at={decided_at} />}</span>
        </p>
        {Object.entries(changes).map(([name, { from, to }]) => (
          <p key={name}>
            Changed {visible(name)} from <code>{shown(from)}</code> to <code>{shown(to)}</code>
          </p>
        ))}
        {answer && <p>Answer: {answer}</p>}
        {comment && <p>Comment: {comment}</p>}
      </div>
    </div>
  );
}
