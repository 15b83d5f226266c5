// What is stored. JSON from users, models and tools is stored as text: BSON has no room for some of its keys and numbers.
import type { RowProjection } from "../batch/row.ts";
import type { Entry } from "../run/entries.ts";
import type { Circumstances, Outcome } from "../run/state.ts";
import type { DeliveryView } from "../run/views/schemas.ts";
import type { Progress } from "../run/views/status.ts";

/** What lists and the sweeper know of a run. It is derived from the trace, and may lag behind it. */
export interface Projection extends Progress, RowProjection {
  /** The entry that it was derived at. */
  seq: number;
  /** When a worker should look at the run. Absent once it has ended. */
  dueAt?: number;
  /** The open approvals as JSON, and when the oldest was asked. */
  approvals?: string;
  askedAt?: number;
  /** The line of its concurrency key, until it has ended; and whether it has yet to get a place there. */
  inLine?: string;
  isWaitingInLine?: true;
}

export interface RunDocument extends Circumstances, Projection {
  _id: string;
  format: number;
  plan: string;
  input: string;
  /** Of an input that is so heavy that it is read only when there is room for it. */
  weight?: number;
}

/** In place of a deleted run's document. */
export interface Tombstone extends Pick<Circumstances, "line" | "batch" | "forkOf">, Pick<RowProjection, "uncounted"> {
  _id: string;
  format: number;
  deletedAt: number;
  /** When its content is to be erased; and after that, when it is to be forgotten. */
  purgeAt: number;
  isErased?: true;
}

export interface LineDocument {
  _id: string;
  holders: string[];
  /** New at each write. */
  token: string;
}

/** All that is left of a deleted run's entry. */
export type Blank = { type: "blank"; at: number };

export type TraceDocument = (Entry | Blank) & {
  /** The run's id and the entry's number. Its uniqueness is the only lock that Pawl has. */
  _id: string;
  format: number;
  /** Tells a writer whether an entry that it finds after a time-out is its own. */
  token: string;
  /** The entry changed a run that was at rest, and the projection may not show it yet. */
  unsettled?: true;
};

/** A plan, or a tool result too long for an entry. */
export interface TextDocument {
  _id: string;
  text: string;
}

export type DefinitionKind = "secret" | "provider" | "action" | "skill" | "workflow" | "trigger" | "webhook";

/** The run that a tick started, or why it started none. */
export type FiredTick = { tick: number; runId?: string; error?: { code: string; message: string } };

export interface ScheduleState {
  /** The first tick that has not fired. */
  dueAt?: number;
  last?: FiredTick;
}

export interface DefinitionDocument {
  _id: string;
  org: string;
  kind: DefinitionKind;
  name: string;
  /** For a workflow, its draft. */
  body: string;
  /** The one secret that it holds, encrypted. */
  sealed?: string;
  /** How often it was saved. */
  revision: number;
  published?: Published;
  schedule?: ScheduleState;
  createdAt: number;
  updatedAt: number;
}

export interface Published {
  version: number;
  body: string;
  at: number;
}

export interface VersionDocument extends Published {
  _id: string;
  workflow: string;
}

/** A tool in the operator's own code, as the last worker to start with it declared it. */
export interface CodeToolDocument {
  /** Its name. */
  _id: string;
  orgs: string[];
  body: string;
  registeredAt: number;
}

export interface KeyDocument {
  _id: string;
  org: string;
  hash: string;
  scopes: string[];
  createdAt: number;
  revokedAt?: number;
}

/** A message that is owed to the outside world, and how sending it has gone. */
export interface DeliveryDocument {
  /** The run's id and the notice's, so that whoever derives it derives the same one. */
  _id: string;
  org: string;
  /** What it tells of: one or the other. */
  runId?: string;
  batchId?: string;
  channel: DeliveryView["channel"];
  to: string;
  occasion: DeliveryView["occasion"];
  /** Which webhook it goes to, and which of the run's announcements it is. A batch has no trace to write the body from. */
  webhook?: { id: string; about: string; body?: string };
  status: DeliveryView["status"];
  attempts: number;
  /** While it is pending: when to try next, or when the claim of the worker that is trying runs out. */
  dueAt?: number;
  /** Who may record how the attempt in hand went. */
  claim?: string;
  /** When the tries began that count towards giving up. */
  since: number;
  error?: string;
  /** What finds the message again, to rewrite it. */
  receipt?: { channel: string; ts: string };
  createdAt: number;
}

/** Runs by what became of them, and what was spent. */
export type Counts = Record<
  "started" | "retried" | Outcome["status"] | "tokens" | "unpriced_tokens" | "cost_usd",
  number
>;

export type TallyDocument = Counts & { _id: string; slot: number; expiresAt: Date };
