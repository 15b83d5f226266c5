import { randomBytes } from "node:crypto";
import { link, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";

const fileIn = (dataDir: string): string => join(dataDir, "secret");

/** The PAWL_SECRET that `pawl dev` made for this folder, if it has. */
export async function readKeptSecret(dataDir: string): Promise<string | undefined> {
  return (await readFile(fileIn(dataDir), "utf8").catch(unless("ENOENT")))?.trim();
}

/** Makes the secret on first use. A link appears whole or not at all, so two first starts agree on one. */
export async function keptSecret(dataDir: string): Promise<string> {
  const kept = await readKeptSecret(dataDir);
  if (kept !== undefined) return kept;

  const draft = `${fileIn(dataDir)}.${process.pid}`;
  await mkdir(dataDir, { recursive: true, mode: 0o700 });
  await writeFile(draft, `${randomBytes(32).toString("hex")}\n`, { mode: 0o600, flush: true });
  await link(draft, fileIn(dataDir)).catch(unless("EEXIST"));
  await rm(draft);
  return keptSecret(dataDir);
}

function unless(code: string): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (error.code !== code) throw error;
    return undefined;
  };
}
