import { type ApprovalView, everyRow } from "../../../shared/client/client.ts";
import { connect } from "./connect.ts";
import { readInput } from "./input.ts";
import { describeApproval, jsonLine, localTime, outcomeOf, printJson, printTable } from "./output.ts";
import { oneLine } from "./terminal.ts";

type AsJson = { json?: boolean };

export async function listApprovals(options: AsJson & { run?: string; kind?: string; action?: string }): Promise<void> {
  const { run, kind, action } = options;
  const client = connect();
  const waiting = run
    ? (await client.runs.status({ id: run })).pending_approvals
    : everyRow((cursor) => client.approvals.list({ query: { cursor } }));
  const rows: ApprovalView[] = [];
  for await (const row of waiting)
    if ((!kind || row.kind === kind) && (!action || row.action === action)) rows.push(row);

  if (options.json) return printJson(rows);
  if (rows.length === 0) return console.error("No approval waits.");
  printTable([
    ["APPROVAL", "KIND", "EXPIRES", "ABOUT"],
    ...rows.map((row) => [row.id, row.kind, localTime(row.expires_at), oneLine(subjectOf(row), 60)]),
  ]);
}

function subjectOf({ action, action_input, question }: ApprovalView): string {
  return action && action_input ? `${action} ${jsonLine(action_input)}` : question;
}

export async function showApproval(id: string, { json }: AsJson): Promise<void> {
  const approval = await connect().approvals.get({ id });
  if (json) printJson(approval);
  else console.log(describeApproval(approval));
}

export async function decideApproval(
  id: string,
  approved: boolean,
  { answer, comment, input, json }: AsJson & { answer?: string; comment?: string; input?: string },
): Promise<void> {
  const action_input = input === undefined ? undefined : await readInput(input);
  const approval = await connect().approvals.decide({ id, body: { approved, answer, comment, action_input } });
  if (json) printJson(approval);
  else console.log(`Approval ${approval.id} is ${outcomeOf(approval)}`);
}
