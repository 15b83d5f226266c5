// `pawl batch`. It keeps no state: the file's content names its batch, and the batch knows which rows it has.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type BatchView, type Client, PawlError } from "../../../../shared/client/client.ts";
import { Refusal } from "../../../../shared/errors.ts";
import { derivedId } from "../../../../shared/ids.ts";
import { connect } from "../connect.ts";
import { EXIT } from "../output.ts";
import { count, oneLine, styled } from "../terminal.ts";
import { Bar, spentBy } from "./bar.ts";
import { formatFor } from "./formats.ts";
import { checkOut, publish, type Spool, spoolResults } from "./results.ts";
import { openSheet } from "./sheet.ts";
import { copySource, type Source } from "./source.ts";
import { addRows, checkRows, patiently } from "./submit.ts";

const LOOK_EVERY_MS = 1_000;

interface BatchOptions {
  out?: string;
  limit?: number;
  label?: string;
  encoding?: string;
  budgetUsd?: number;
  budgetTokens?: number;
  unattended?: boolean;
  retry?: boolean;
  wait?: boolean;
}

export async function runBatch(workflow: string, file: string, options: BatchOptions): Promise<void> {
  const { out, limit = Number.POSITIVE_INFINITY } = options;
  const client = connect();
  const bar = new Bar();
  let farewell = "No row was started.";
  const scratch = mkdtempSync(join(tmpdir(), "pawl-batch-"));
  process.once("exit", () => rmSync(scratch, { recursive: true, force: true }));
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.once(signal, () => {
      bar.stop();
      console.error(`\n${farewell}`);
      process.exit(EXIT.interrupted);
    });
  }

  if (out !== undefined) await checkOut(out, file);
  const source = await copySource(file, join(scratch, "input"), options.encoding);
  const { fields } = await client.batches.check({ id: workflow, body: { inputs: [] } });
  const sheet = await openSheet(source, fields);
  const rows = Math.min(limit, await checkRows(client, workflow, file, sheet));
  if (source.encoding === "windows-1252" && !options.encoding)
    console.error("The file is not UTF-8, so it is read as Windows-1252. For another, give --encoding.");

  const id = await batchFor(client, workflow, source, options);
  farewell = `The rows that were sent go on without you. Give the same command to carry on, or:\n  pawl batches cancel ${id}`;
  const look = (): Promise<BatchView> => patiently(() => client.batches.get({ id }));
  const { total, status } = await look();
  console.error(styled("dim", `Batch ${id}: ${count(rows, "row")}.`));
  if (total > 0)
    console.error(`It has ${total} from before, which are not run again. To start afresh, give a --label.`);
  if (total < rows && status.startsWith("cancel")) {
    const forResults = total > 0 ? ` For the results that it has, give --limit ${total}.` : "";
    throw new Refusal("conflict", `This file's batch was cancelled. To run it afresh, give a --label.${forResults}`);
  }

  let batch: BatchView;
  try {
    if (options.retry) await patiently(() => client.batches.retry({ id }));
    for await (const _ of addRows(client, id, sheet, total, rows)) bar.show(await look(), rows);
    batch = await follow(look, bar, rows, options);
  } finally {
    bar.stop();
  }

  const format = formatFor(out, sheet);
  const spool = await patiently(() => spoolResults(client, { id, rows }, sheet, format, join(scratch, "results")));
  await publish(spool, out);
  tellEnd(batch, spool, out);
}

/** The request that makes the batch has no rows, so it is the same with any --limit. */
async function batchFor(client: Client, workflow: string, source: Source, options: BatchOptions): Promise<string> {
  const { label = "", unattended, budgetUsd: usd, budgetTokens: tokens } = options;
  const headers = { "Idempotency-Key": derivedId("file", source.hash, label) };
  const budget = usd === undefined && tokens === undefined ? undefined : { usd, tokens };
  const body = { inputs: [], expected_rows: 1, unattended, budget };
  const created = await patiently(() => client.batches.create({ id: workflow, headers, body })).catch((error) => {
    if (!(error instanceof PawlError) || error.code !== "idempotency_conflict") throw error;
    const advice = "Give them as before to carry on, or a --label to run every row afresh.";
    throw new Refusal("conflict", `This file was started with another budget or --unattended. ${advice}`);
  });
  return created.batch_id;
}

/** Until its rows have ended, or all that is left waits for a person. */
async function follow(
  look: () => Promise<BatchView>,
  bar: Bar,
  rows: number,
  { wait }: BatchOptions,
): Promise<BatchView> {
  let told: string | undefined;
  for (let pause = 50; ; pause = Math.min(2 * pause, LOOK_EVERY_MS)) {
    const batch = await look();
    bar.show(batch, rows);
    const waits = whatWaits(batch);
    if (waits ? !wait : isOver(batch)) return batch;
    if (waits && waits !== told) {
      bar.stop();
      console.error(waits);
      told = waits;
    }
    await sleep(pause);
  }
}

/** A batch that still expects the rows of a longer, interrupted command gets none from this one. */
function isOver({ status, counts, total, expected_rows }: BatchView): boolean {
  return status === "completed" || status === "cancelled" || (total < expected_rows && counts.running === 0);
}

function whatWaits(batch: BatchView): string | undefined {
  const { status, approval_id, counts } = batch;
  if (status === "held") {
    return `The batch is held: it has spent its budget (${spentBy(batch)}), and calls no model until you decide.
Approving grants as much again, and rejecting cancels the rows that are left:
  pawl approvals approve ${approval_id}
  pawl approvals reject ${approval_id}`;
  }
  if (status === "running" && counts.running === 0 && counts.paused > 0)
    return "The rows that are left wait for a decision. `pawl approvals` lists what they ask.";
  return undefined;
}

function tellEnd(batch: BatchView, { counts, firstError }: Spool, out: string | undefined): void {
  const tally = [...counts].map(([status, rows]) => `${rows} ${status.replaceAll("_", " ")}`).join(", ");
  const hasFailures = counts.has("failed") || counts.has("cancelled");
  const where = out ? ` The results are in ${out}.` : "";
  console.error(styled(hasFailures ? "red" : "green", `${tally}; ${spentBy(batch)} in all.${where}`));
  if (firstError) console.error(`The first failure, at ${oneLine(firstError, 500)}\nAdd --retry to try those again.`);
  if (hasFailures) process.exitCode = EXIT.failed;

  // Under --limit, what waits may be none of these rows.
  const waits = (counts.has("running") || counts.has("paused")) && whatWaits(batch);
  if (!waits) return;
  console.error(`${waits}\nThen give the same command again.`);
  process.exitCode = EXIT.paused;
}
