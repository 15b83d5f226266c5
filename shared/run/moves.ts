import type { Happening } from "./entries.ts";
import type { Activity, Agent, Call } from "./state.ts";

export type Move =
  | { kind: "think"; agent: Agent }
  /** List the tools that the plan leaves open, before its first step. */
  | { kind: "equip"; first: Activity }
  /** Append this. If it starts calls, whoever appended it runs them. */
  | { kind: "record"; happening: Happening }
  /** Until Infinity, if only another run can move it on. */
  | { kind: "park"; until: number }
  | { kind: "finish" };

export const WAIT: Move = { kind: "park", until: Number.POSITIVE_INFINITY };
export const record = (happening: Happening): Move => ({ kind: "record", happening });
export const failure = ({ id }: Activity, code: string, message: string): Move =>
  record({ type: "failed", step: id, cause: { code, message } });
export const isAsking = ({ approvals }: Activity | Call): boolean => approvals.length > 0 && !approvals.at(-1)?.settled;
