// What the fault suite and the soak share as commands: however one ends, it leaves no process or file.
import { spawn } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { InvalidArgumentError } from "commander";
import { cleaningUp, type Defer, interruption } from "../support/clean-up.ts";

export function positive(text: string): number {
  if (!(Number(text) > 0 && Number.isFinite(Number(text))))
    throw new InvalidArgumentError("It must be a number above 0.");
  return Number(text);
}

/** Exits with 0 and the words of `success` if the trial gives true, and otherwise with 1. */
export async function runTrial(trial: (dir: string, defer: Defer) => Promise<boolean>, success: string) {
  const crash = new Promise<never>((_, reject) => process.on("uncaughtException", reject));
  const cutShort = [interruption(), crash];
  const hasPassed = await cleaningUp(async (defer) =>
    Promise.race([trial(await makeFolder(defer), defer), ...cutShort]).catch(console.error),
  );
  process.stdout.write(`${hasPassed ? success : "FAILED"}\n`, () => process.exit(hasPassed ? 0 : 1));
}

/** A folder that goes even if the suite is killed, once the tethers have ended the processes that write to it. */
async function makeFolder(defer: Defer): Promise<string> {
  const dir = await mkdtemp(join(tmpdir(), "pawl-chaos-"));
  const script = 'read -r _; [ -d "$0" ] && sleep 25; rm -rf "$0"';
  spawn("/bin/sh", ["-c", script, dir], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
  defer(() => rm(dir, { recursive: true, force: true }));
  process.env.TMPDIR = dir;
  return dir;
}
