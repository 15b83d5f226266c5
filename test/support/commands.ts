// For the commands that call an ingress.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify, stripVTControlCharacters } from "node:util";
import { expect } from "vitest";
import { PAWL } from "./pawl.ts";
import { COMPILE_CACHE, scratch } from "./processes.ts";

/** A new folder with these files. */
export async function folderOf(files: Record<string, string | Uint8Array>) {
  const folder = await mkdtemp(join(scratch, "files-"));
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), content);
  }
  return folder;
}

const ROOT = join(import.meta.dirname, "../..");

/** A user's TypeScript project with these files, in which the package is installed. It has none of Node's types. */
export async function projectOf(files: Record<string, string>) {
  const language = { module: "nodenext", lib: ["es2023", "dom"], types: [], allowImportingTsExtensions: true };
  const compilerOptions = { strict: true, noEmit: true, allowJs: true, ...language };
  const folder = await folderOf({
    ...files,
    "package.json": JSON.stringify({ type: "module" }),
    "tsconfig.json": JSON.stringify({ compilerOptions }),
  });
  await mkdir(join(folder, "node_modules"));
  await symlink(ROOT, join(folder, "node_modules/pawl"));
  await symlink(join(ROOT, "node_modules/zod"), join(folder, "node_modules/zod"));
  return folder;
}

export function typeErrorsIn(cwd: string): Promise<string> {
  return promisify(execFile)(process.execPath, [join(ROOT, "node_modules/typescript/bin/tsc")], { cwd }).then(
    () => "",
    (failed) => failed.stdout || failed.message,
  );
}

/** Pipes that say they are a terminal, since Node cannot open a real one. */
const AS_TERMINAL =
  "data:text/javascript,process.stdin.isTTY=process.stderr.isTTY=true;process.stderr.hasColors=()=>false";

/** The built `pawl` with someone at its keyboard, or with a pipe there. */
export function pawlWithStdin(args: string[], env: Record<string, string>, { terminal = true } = {}) {
  const child = spawn(process.execPath, [...(terminal ? ["--import", AS_TERMINAL] : []), PAWL, ...args], {
    env: { ...COMPILE_CACHE, ...env },
  });
  let screen = "";
  let read = 0;
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", (text) => (screen += text));
  return {
    stdin: child.stdin,
    ended: once(child, "close").then(([code]) => ({ code, screen: stripVTControlCharacters(screen) })),
    /** Waits for this text to appear anew, and then presses the keys. */
    async on(text: string, keys = "") {
      await expect.poll(() => screen.slice(read), { interval: 20 }).toContain(text);
      read = screen.length;
      child.stdin.write(keys);
    },
    [Symbol.dispose]: () => void child.kill("SIGKILL"),
  };
}
