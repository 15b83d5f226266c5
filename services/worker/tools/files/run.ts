import { setImmediate as nextTurn } from "node:timers/promises";
import { getSystemErrorMap } from "node:util";
import { type JsonObject, toJson } from "../../../../shared/json.ts";
import { LIMITS } from "../../../../shared/limits.ts";
import type { FilesAction } from "../../../../shared/workflow/action.ts";
import { withholding } from "../../../../shared/workflow/files/gate.ts";
import { isRead, type Operation } from "../../../../shared/workflow/files/operations.ts";
import { FileProblem } from "../../../../shared/workflow/files/paths.ts";
import { type FileRequest, fileRequestOf } from "../../../../shared/workflow/files/request.ts";
import { mapStrings } from "../../../../shared/workflow/template.ts";
import { byDeadline } from "../../by-deadline.ts";
import { failure, type Invocation, type ToolOutcome } from "../tool.ts";
import { copyFile, deleteFile, editFile, moveFile, writeFile } from "./change.ts";
import type { Job, Perform } from "./job.ts";
import { fileInfo, fileTree, listDirectory } from "./list.ts";
import { searchFiles } from "./search.ts";
import { viewFile } from "./view.ts";
import { Workspace } from "./workspace.ts";

const PERFORMERS: Record<Operation, Perform> = {
  list_directory: listDirectory,
  file_tree: fileTree,
  file_info: fileInfo,
  view_file: viewFile,
  search_files: searchFiles,
  write_file: writeFile,
  edit_file: editFile,
  copy_file: copyFile,
  move_file: moveFile,
  delete_file: deleteFile,
};

const MODELS_PAGE = { entries: 100, bytes: 20_000 };
const TURN_MS = 2;
/** How long past its deadline a job has to notice it, before its disk counts as hung. */
const HUNG_AFTER_MS = 500;

export async function runFiles(action: FilesAction, invocation: Invocation): Promise<ToolOutcome> {
  const request = fileRequestOf(invocation.args);
  if (typeof request === "string") return failure(`Nothing was done: ${request}.`);

  const outcome = await byDeadline(invocation.deadline + HUNG_AFTER_MS, attempt(action, request, invocation));
  if (outcome) return outcome;
  const reason = "the workspace's disk did not answer within timeout_ms";
  return isRead(request.operation) ? { ...failure(`Nothing was read: ${reason}.`), mayPass: {} } : { lost: reason };
}

async function attempt(action: FilesAction, request: FileRequest, invocation: Invocation): Promise<ToolOutcome> {
  const { context, connections, run, call, args, deadline } = invocation;
  const isForModel = call.owner.type === "agent";
  const job: Job = {
    request,
    workspace: await Workspace.open(context.config, run.org, action.folder),
    redact: (text) => connections.vault.redact(text),
    split: (text) => connections.vault.split(text),
    isWithheld: withholding(action, call.owner.scope, args),
    page: isForModel ? MODELS_PAGE : LIMITS.filePage,
    pace: pacer(deadline, request),
  };
  const changed = isRead(request.operation) ? [] : [request.path, request.destination].filter(Boolean);

  try {
    const result = await job.workspace.locking(changed, () => PERFORMERS[request.operation](job));
    // Later steps would take a first page for the whole.
    if (!isForModel && !request.limit && (result.next_cursor || result.next_offset))
      return failure(`${request.path} gives more than one page. To take a page at a time, set limit.`);
    return { observation: { ok: true, output: toJson(withoutSecrets(result, job)) } };
  } catch (error) {
    return failure(job.redact(explain(error, request)));
  }
}

/** Names can hold secrets too. */
function withoutSecrets(result: JsonObject, { redact }: Job): unknown {
  const text = toJson(result);
  return redact(text) === text ? result : mapStrings(result, redact);
}

function pacer(deadline: number, { operation }: FileRequest): Job["pace"] {
  const advice = isRead(operation) ? "Narrow it with path or pattern." : "Nothing was changed.";
  let turnEndsAt = 0;
  return () => {
    const now = Date.now();
    if (now >= deadline) throw new FileProblem(`${operation} did not end within its timeout_ms. ${advice}`);
    if (now < turnEndsAt) return undefined;
    return nextTurn().then(() => {
      if (Date.now() >= turnEndsAt) turnEndsAt = Date.now() + TURN_MS;
    });
  };
}

/** The file system's own messages name the host's paths. */
function explain(error: unknown, { operation, path }: FileRequest): string {
  if (error instanceof FileProblem) return error.message;
  const { code, errno = 0 } = error as NodeJS.ErrnoException;
  if (!code) throw error;
  const causes: Record<string, string> = {
    EEXIST: "a file stands where a folder is needed",
    ELOCKED: "another call is changing it",
  };
  return `${operation} of ${path} failed: ${causes[code] ?? getSystemErrorMap().get(errno)?.[1] ?? code}.`;
}
