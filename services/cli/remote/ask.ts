import { createInterface } from "node:readline/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { type ApprovalView, type Client, PawlError } from "../../../shared/client/client.ts";
import { Refusal } from "../../../shared/errors.ts";
import { parseObject } from "./input.ts";
import { describeApproval, jsonLine } from "./output.ts";
import { plain, styled } from "./terminal.ts";

type Decision = NonNullable<Parameters<Client["approvals"]["decide"]>[0]["body"]>;
/** Reads a line, which starts out as `text`. */
type Prompt = (question: string, text?: string) => Promise<string>;

/** Long enough to read, and so drop, the keys that were pressed before there was a question. */
const TYPE_AHEAD_MS = 150;

/** Asks until the approval is decided, here or (as `settled` tells) elsewhere. Ctrl-C and Ctrl-D raise SIGINT. */
export async function askAbout(client: Client, approval: ApprovalView, settled: AbortSignal): Promise<void> {
  const lines = createInterface({ input: process.stdin, output: process.stderr, historySize: 0, prompt: "" });
  const interrupt = (): void => void process.emit("SIGINT");
  lines.on("close", interrupt);
  const prompt: Prompt = async (question, text = "") => {
    const answer = lines.question(styled("bold", `${question} `), { signal: settled });
    lines.write(text);
    return (await answer).trim();
  };

  try {
    await sleep(TYPE_AHEAD_MS, undefined, { signal: settled });
    for (const name of ["e", "u"]) lines.write(null, { ctrl: true, name });
    console.error(`\n${describeApproval(approval)}`);
    const choose = approval.kind === "question" ? answering(approval, prompt) : judging(approval, prompt);
    while (!(await tryDeciding(client, approval.id, choose)));
  } catch (error) {
    if (!settled.aborted) throw error;
  } finally {
    lines.off("close", interrupt).close();
  }
}

/** Whether the approval is now decided. */
async function tryDeciding(client: Client, id: string, choose: () => Promise<Decision | undefined>): Promise<boolean> {
  try {
    const body = await choose();
    if (body) await client.approvals.decide({ id, body });
    return body !== undefined;
  } catch (error) {
    if (!(error instanceof PawlError || error instanceof Refusal)) throw error;
    console.error(styled("red", plain(error.message)));
    return error.code === "already_decided";
  }
}

function answering({ options = [] }: ApprovalView, prompt: Prompt): () => Promise<Decision | undefined> {
  return async () => {
    const typed = await prompt(`Your answer${options.length > 0 ? ", or an option's number" : ""} (/reject refuses):`);
    if (typed === "/reject") return refusal(prompt);
    // Where the options are numbers themselves, what is typed is the option and not its place.
    const chosen = /^\d+$/.test(typed) && !options.includes(typed) ? options[Number(typed) - 1] : undefined;
    return typed ? { approved: true, answer: chosen ?? typed } : undefined;
  };
}

function judging({ kind, action_input }: ApprovalView, prompt: Prompt): () => Promise<Decision | undefined> {
  const canEdit = kind === "tool";
  // An edit that was turned down is offered again, to be mended.
  let edited = "";
  return async () => {
    const choice = (await prompt(`Approve? [y]es, [n]o${canEdit ? ", [e]dit" : ""}:`)).toLowerCase();
    if (/^y(es)?$/.test(choice) && !edited) return { approved: true };
    if (/^no?$/.test(choice)) return refusal(prompt);
    if (!canEdit || !/^(e(dit)?|y(es)?)$/.test(choice)) return undefined;
    console.error("Enter approves the call with these arguments. An empty line drops the edit.");
    edited = await prompt(">", edited || jsonLine(action_input));
    return edited ? { approved: true, action_input: parseObject("The edit", edited) } : undefined;
  };
}

async function refusal(prompt: Prompt): Promise<Decision> {
  return { approved: false, comment: (await prompt("Why not? (optional)")) || undefined };
}
