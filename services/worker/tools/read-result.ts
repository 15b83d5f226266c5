import { LIMITS } from "../../../shared/limits.ts";
import { excerptMark } from "../../../shared/run/history.ts";
import { slice } from "../../../shared/text.ts";
import { failure, type Invocation, type ToolOutcome } from "./tool.ts";

/** Leaves room for the mark, so that a page is never itself too long. */
const PAGE_CHARACTERS = LIMITS.excerptCharacters - 500;

export async function readResult({ context, run, args }: Invocation): Promise<ToolOutcome> {
  const id = String(args.result_id);
  const from = Number(args.offset);
  const text = await context.store.results.read(run.id, id);
  if (text === undefined) return failure("There is no such result. Use the result_id from an excerpt's last line.");
  if (!(from < text.length)) return failure(`The result has only ${text.length} characters.`);

  const page = structuredClone(slice(text, from, PAGE_CHARACTERS));
  return {
    observation: {
      ok: true,
      output: `${page}\n${excerptMark(id, from, from + page.length, text.length)}`,
      prose: true,
    },
  };
}
