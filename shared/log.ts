import { destination, type Logger, pino, stdTimeFunctions } from "pino";

export type { Logger };

/** JSON lines on standard error, which leaves standard output to what a command prints for its user. */
export function createLogger(level: string): Logger {
  return pino({ level, timestamp: stdTimeFunctions.isoTime }, destination({ dest: 2, sync: true }));
}
