import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { inject } from "vitest";
import { PAWL } from "./pawl.ts";
import type { Wire } from "./valid-history.ts";
import { eventually } from "./waiting.ts";
import { parse } from "./world.ts";

type Env = Record<string, string | undefined>;

/** Stands in for the user's data folder, so that no test finds a `pawl dev` of theirs. */
export const scratch = inject("scratch");
/** A fifth of a start is compiling. The first process that ends in good order saves that for the rest. */
export const COMPILE_CACHE = { NODE_COMPILE_CACHE: join(scratch, "compiled") };
const children: ChildProcess[] = [];

export function killProcesses(): void {
  for (const child of children.splice(0)) child.kill("SIGKILL");
}

/** The built `pawl` command as a process of its own, which inherits none of the user's settings. */
export function spawnPawl(args: string[], env: Env) {
  const inherited = Object.entries(process.env).filter(([name]) =>
    /^(PATH|HOME|PAWL_CACHE_DIR|XDG_|DOCKER_)/.test(name),
  );
  const child = spawn(process.execPath, [PAWL, ...args], {
    env: { ...Object.fromEntries(inherited), PAWL_DATA_DIR: join(scratch, "unused"), ...COMPILE_CACHE, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  children.push(child);
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => (output[stream] += text));
  }
  const ended = once(child, "close").then(([code]) => ({ code, ...output }));

  function stop(signal: NodeJS.Signals) {
    child.kill(signal);
    return ended;
  }

  return {
    ended,
    signal: (signal: NodeJS.Signals) => void child.kill(signal),
    drain: () => stop("SIGTERM"),
    kill: () => stop("SIGKILL"),
    logs: (): Wire[] => output.stderr.split("\n").flatMap((line) => parse(line) ?? []),

    /** The first match in what it has written, once there is one. */
    says: (pattern: RegExp) =>
      eventually(() => {
        const match = pattern.exec(output.stdout) ?? pattern.exec(output.stderr);
        if (!match) throw new Error(`pawl ${args[0]} never said ${pattern}:\n${output.stdout}${output.stderr}`);
        return match;
      }, 60_000),

    async [Symbol.asyncDispose]() {
      await stop("SIGKILL");
    },
  };
}

export const runPawl = (args: string[], env: Env) => spawnPawl(args, env).ended;

export async function spawnWorker(env: Env) {
  const worker = spawnPawl(["worker"], env);
  await worker.says(/worker started/);
  return worker;
}

export async function spawnIngress(env: Env) {
  const ingress = spawnPawl(["ingress"], env);
  const [, url = ""] = await ingress.says(/"url":"(.*?)"/);
  return { ...ingress, url };
}
