import type { Json } from "./json.ts";

export const HTTP_STATUS = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  already_decided: 409,
  idempotency_conflict: 409,
  too_large: 413,
  rate_limited: 429,
  unavailable: 503,
} as const;

/** A request or command that Pawl turns down. The message names the cause and the repair. */
export class Refusal extends Error {
  readonly code: keyof typeof HTTP_STATUS;
  readonly details: Json | undefined;

  constructor(code: keyof typeof HTTP_STATUS, message: string, details?: Json) {
    super(message);
    this.code = code;
    this.details = details;
  }
}

/** One thing wrong with an input, and where. */
export type Problem = { field: string; message: string };

export function describeProblems(problems: Problem[]): string {
  const shown = problems.slice(0, 10).map(({ field, message }) => `${field}: ${message}`);
  if (problems.length > shown.length) shown.push(`and ${problems.length - shown.length} more`);
  return shown.join("; ");
}

export function invalid(found: Problem | Problem[]): Refusal {
  const problems = [found].flat();
  return new Refusal("invalid_request", describeProblems(problems), problems.slice(0, 100));
}

export function refuseIfAny(problems: Problem[]): void {
  if (problems.length > 0) throw invalid(problems);
}

/** Something that only the user can mend, such as a missing key. It fails the run, which can then be retried. */
export class Misconfigured extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}
