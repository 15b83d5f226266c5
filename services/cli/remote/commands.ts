// The commands that call an ingress. They know Pawl only through the client.
import { type Command, InvalidArgumentError, Option } from "commander";
import { APPROVAL_KINDS } from "../../../shared/run/entries.ts";
import { helpOf, READS } from "../help.ts";

const apply = () => import("./apply.ts");
const run = () => import("./run.ts");
const runs = () => import("./runs.ts");
const batch = () => import("./batch/batch.ts");
const batches = () => import("./batch/batches.ts");
const approvals = () => import("./approvals.ts");

const WORKFLOW = ["<workflow>", "its name or id"] as const;
const RUN_ID = ["<id>", "the run's id, as `pawl runs` lists it"] as const;
const APPROVAL_ID = ["<id>", "the approval's id, as `pawl approvals` lists it"] as const;
const AS_JSON = ["--json", "print JSON"] as const;
const WAIT = ["--wait", "at a pause, wait for someone else to decide"] as const;
const COMMENT = ["--comment <text>", "why, for the trace and the agent"] as const;
const RUN_EXITS = "\nExit codes: 0 completed, 1 failed or cancelled, 3 paused with nobody to ask.";

const examples = (...lines: string[]) => helpOf(READS.remote, ...lines);

function matching(pattern: RegExp, rule: string): (text: string) => number {
  return (text) => {
    if (pattern.test(text) && Number(text) > 0) return Number(text);
    throw new InvalidArgumentError(`It must be ${rule}.`);
  };
}
const wholeNumber = matching(/^\d+$/, "a whole number above 0");
const amount = matching(/^\d*\.?\d+$/, "a number above 0, such as 12.50");

export function addRemoteCommands(program: Command): void {
  program
    .command("apply")
    .description("create or update the providers, actions, skills and workflows in YAML or JSON files")
    .argument("<path...>", "files, or folders of them")
    .option("--dry-run", "check them and say what would change")
    .option(...AS_JSON)
    .addHelpText("after", examples("pawl apply agents/", "pawl apply vet.yaml github.yaml --dry-run"))
    .action(async (paths, options) => (await apply()).applyFiles(paths, options));
  addRunCommands(program);
  addBatchCommands(program);
  addApprovalCommands(program);
}

function addRunCommands(program: Command): void {
  program
    .command("run")
    .description("run a workflow, show its progress and ask at a pause")
    .argument(...WORKFLOW)
    .argument("[fields...]", "input, as key=text or key:=JSON")
    .option("--input <json>", "input, as a JSON object, @FILE, or - for standard input")
    .option("--draft", "run the draft, and not the published version")
    .option("--tag <tag>", "to find the run by")
    .option(...WAIT)
    .option(...AS_JSON)
    .addHelpText("after", RUN_EXITS)
    .addHelpText(
      "after",
      examples("pawl run vet repository=nodejs/undici", "pawl run refund --input @order.json usd:=140"),
    )
    .action(async (workflow, fields, options) => (await run()).runWorkflow(workflow, fields, options));

  const parent = program
    .command("runs")
    .description("list runs, newest first; follow, cancel, fork or delete one")
    .option("--status <status>", "running, paused, completed, failed, cancelled or condition_not_met")
    .option("--workflow <workflow>", "only this workflow's, by its name or id")
    .option("--tag <tag>", "only those with this tag")
    .option("--since <time>", "started from then on, such as 2027-01-31 or 2027-01-31T09:00:00Z")
    .option("--until <time>", "started before then")
    .option("--limit <rows>", "how many to list", wholeNumber, 20)
    .option(...AS_JSON)
    .addHelpText("after", examples("pawl runs --status failed --since 2027-01-31", "pawl runs follow RUN_ID"))
    .action(async (options) => (await runs()).listRuns(options));
  parent
    .command("follow")
    .description("show a run from its start, as `pawl run` does")
    .argument(...RUN_ID)
    .option(...WAIT)
    .option(...AS_JSON)
    .addHelpText("after", RUN_EXITS)
    .addHelpText("after", examples("pawl runs follow RUN_ID --wait"))
    .action(async (id, _, command) => (await run()).followRun(id, command.optsWithGlobals()));
  parent
    .command("cancel")
    .description("stop a run, and its children")
    .argument(...RUN_ID)
    .addHelpText("after", examples("pawl runs cancel RUN_ID"))
    .action(async (id) => (await runs()).cancelRun(id));
  parent
    .command("fork")
    .description("start a new run that keeps everything before an iteration")
    .argument(...RUN_ID)
    .requiredOption("--iteration <n>", "the first that is made afresh", wholeNumber)
    .option("--model <model>", "another one, as provider::model")
    .option("--guidance <text>", "what the agent is told before it goes on")
    .addHelpText("after", examples('pawl runs fork RUN_ID --iteration 3 --guidance "Check the parcel first."'))
    .action(async (id, options) => (await runs()).forkRun(id, options));
  parent
    .command("delete")
    .description("stop a run, and remove all its content and its children's")
    .argument(...RUN_ID)
    .addHelpText("after", examples("pawl runs delete RUN_ID"))
    .action(async (id) => (await runs()).deleteRun(id));
}

function addBatchCommands(program: Command): void {
  program
    .command("batch")
    .description("run a workflow for each row of a file; the same command again carries on")
    .argument(...WORKFLOW)
    .argument("<file>", "CSV, TSV or JSON Lines, or - for standard input")
    .option("--out <file>", "where the results go, as .csv, .tsv or .jsonl; by default to standard output")
    .option("--limit <rows>", "run only the first rows", wholeNumber)
    .option("--budget-usd <usd>", "hold the batch once it has cost this much", amount)
    .option("--budget-tokens <tokens>", "hold the batch once it has used this many", wholeNumber)
    .option("--unattended", "fail a row that would pause")
    .option("--retry", "let the rows that failed go on")
    .option("--label <text>", "run the same file afresh, as another batch")
    .option("--encoding <name>", "of a file that is neither Unicode nor Windows-1252")
    .option(...WAIT)
    .addHelpText("after", "\nExit codes: 0 completed, 1 some rows failed or were cancelled, 3 waiting for a decision.")
    .addHelpText("after", examples("pawl batch vet list.csv --limit 5", "pawl batch vet list.csv --out results.csv"))
    .action(async (workflow, file, options) => (await batch()).runBatch(workflow, file, options));

  program
    .command("batches")
    .description("list batches, newest first; cancel one")
    .option("--limit <rows>", "how many to list", wholeNumber, 20)
    .option(...AS_JSON)
    .addHelpText("after", examples("pawl batches --limit 5"))
    .action(async (options) => (await batches()).listBatches(options))
    .command("cancel")
    .description("stop the rows that have not ended")
    .argument("<id>", "the batch's id, as `pawl batches` lists it")
    .addHelpText("after", examples("pawl batches cancel BATCH_ID"))
    .action(async (id) => (await batches()).cancelBatch(id));
}

function addApprovalCommands(program: Command): void {
  const parent = program
    .command("approvals")
    .description("list the approvals that wait, oldest first; show or decide one")
    .option("--run <id>", "only this run's")
    .addOption(new Option("--kind <kind>", "only those of this kind").choices(APPROVAL_KINDS))
    .option("--action <name>", "only calls of this action")
    .option(...AS_JSON)
    .addHelpText("after", examples("pawl approvals --kind tool --action refund", "pawl approvals approve APPROVAL_ID"))
    .action(async (options) => (await approvals()).listApprovals(options));
  parent
    .command("show")
    .description("show an approval in full")
    .argument(...APPROVAL_ID)
    .option(...AS_JSON)
    .addHelpText("after", examples("pawl approvals show APPROVAL_ID"))
    .action(async (id, _, command) => (await approvals()).showApproval(id, command.optsWithGlobals()));
  parent
    .command("approve")
    .description("approve what waits, or answer its question")
    .argument(...APPROVAL_ID)
    .option("--answer <text>", "the answer to a question")
    .option("--input <json>", "all the arguments to run a gated call with: JSON, @FILE or -")
    .option(...COMMENT)
    .option(...AS_JSON)
    .addHelpText(
      "after",
      examples("pawl approvals approve APPROVAL_ID", `pawl approvals approve APPROVAL_ID --input '{"usd": 100}'`),
    )
    .action(async (id, _, command) => (await approvals()).decideApproval(id, true, command.optsWithGlobals()));
  parent
    .command("reject")
    .description("refuse what waits")
    .argument(...APPROVAL_ID)
    .option(...COMMENT)
    .option(...AS_JSON)
    .addHelpText("after", examples('pawl approvals reject APPROVAL_ID --comment "It was refunded last week."'))
    .action(async (id, _, command) => (await approvals()).decideApproval(id, false, command.optsWithGlobals()));
}
