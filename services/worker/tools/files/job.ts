import type { JsonObject } from "../../../../shared/json.ts";
import type { Redact, Split } from "../../../../shared/secrets/redact.ts";
import type { Withholding } from "../../../../shared/workflow/files/gate.ts";
import type { FileRequest } from "../../../../shared/workflow/files/request.ts";
import type { Workspace } from "./workspace.ts";

/** One call on files, with what it takes to carry it out. */
export interface Job {
  request: FileRequest;
  workspace: Workspace;
  redact: Redact;
  split: Split;
  isWithheld: Withholding;
  /** The size of a page, unless the call names one: small for a model, and the largest for a plain step. */
  page: { entries: number; bytes: number };
  /** Lets other work have a turn if this job has had a long one. Throws once its time is up. */
  pace(): Promise<void> | undefined;
}

/** Throws a FileProblem, or the file system's error, only if it has changed no file. */
export type Perform = (job: Job) => Promise<JsonObject>;
