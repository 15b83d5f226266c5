import { spawn } from "node:child_process";
import { once } from "node:events";
import { open, readFile, rm } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { Store } from "./catalogue.ts";

export interface Command {
  program: string;
  args: string[];
  env?: NodeJS.ProcessEnv;
}

export interface Server {
  pid: number | undefined;
  /** Settles with how the server ended, such as "exit code 1". */
  ended: Promise<string>;
  stop(): Promise<void>;
  kill(): Promise<void>;
}

const START_TIMEOUT_MS = 300_000;
const POLL_MS = 50;

/**
 * Becomes the server, and leaves a watcher that ends it once our end of its standard input closes: SIGTERM, then
 * SIGKILL after 20 seconds. The kernel closes that pipe however we die, so not even `kill -9` leaves an orphan.
 */
const TETHER = `
exec 3<&0
(
  trap '' TERM
  read -r _ <&3
  kill -TERM 0
  ticks=200
  while [ $((ticks -= 1)) -gt 0 ] && kill -0 $$; do command -p sleep 0.1; done
  kill -KILL 0
) >/dev/null 2>&1 &
exec "$@" </dev/null 3<&-
`;

/** Starts a store that cannot outlive this process, and waits until it takes requests. */
export async function startServer(
  store: Pick<Store, "name" | "readyLine">,
  command: Command,
  logFile: string,
): Promise<Server> {
  const server = await spawnTethered(command, logFile);
  const deadline = Date.now() + START_TIMEOUT_MS;
  for (;;) {
    const ending = await Promise.race([server.ended, sleep(POLL_MS)]);
    const log = await readFile(logFile, "utf8");
    if (!ending && log.includes(store.readyLine)) return server;
    if (ending || Date.now() > deadline) {
      await server.stop();
      throw new Error(
        `${store.name} did not start (${ending ?? "timed out"}):\n${causeIn(log)}\nIts log is ${logFile}`,
      );
    }
  }
}

async function spawnTethered({ program, args, env }: Command, logFile: string): Promise<Server> {
  // A new file, because a predecessor that is still shutting down writes to the old one.
  await rm(logFile, { force: true });
  await using log = await open(logFile, "a");
  // Detached, it has its own process group, which Ctrl-C does not reach: Pawl needs its stores while it drains.
  const child = spawn("/bin/sh", ["-c", TETHER, "pawl-store", program, ...args], {
    detached: true,
    stdio: ["pipe", log.fd, log.fd],
    env: { ...process.env, ...env },
  });
  await once(child, "spawn");
  const ended = once(child, "exit").then(([code, signal]): string => signal ?? `exit code ${code}`);
  return {
    pid: child.pid,
    ended,
    async stop() {
      child.stdin?.destroy();
      await ended;
    },
    async kill() {
      child.kill("SIGKILL");
      await ended;
    },
  };
}

/** MongoDB buries its error under a long shutdown, but marks it. The others end with theirs. */
function causeIn(log: string): string {
  const lines = log.trim().split("\n");
  const marked = lines.filter((line) => /"s":"[EF]"/.test(line));
  return (marked.length > 0 ? marked.slice(0, 3) : lines.slice(-5)).join("\n");
}
