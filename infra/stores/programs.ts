import { execFile } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { promisify } from "node:util";
import envPaths from "env-paths";
import which from "which";
import { messageOf } from "../../shared/text.ts";
import type { Store } from "./catalogue.ts";

export type Say = (line: string) => void;

type Installable = Pick<Store, "name" | "program" | "condaSpec">;

const INSTALLERS = ["micromamba", "mamba", "conda"];
const FETCH_PREFIX = "fetch-";
const ABANDONED_AFTER_MS = 24 * 60 * 60 * 1000;

/** The store's program: from PATH, from the user's cache, or else fetched into that cache from conda-forge. */
export async function findProgram(store: Installable, say: Say): Promise<string | undefined> {
  return (await onPath(store.program)) ?? (await inCache(store)) ?? (await fetchToCache(store, say));
}

export function notInstalled(stores: Store[]): Error {
  const all = (field: "name" | "program" | "setting"): string => stores.map((store) => store[field]).join(" and ");
  return new Error(
    [
      `Pawl needs ${all("name")}, and found no way to get ${stores.length > 1 ? "them" : "it"}. Do one of these:`,
      `  - install ${all("program")} on your PATH`,
      "  - install micromamba, mamba or conda, and Pawl fetches conda-forge's builds",
      "  - install Docker with its Compose plugin, and start it",
      `  - set ${all("setting")} to use what you already run`,
    ].join("\n"),
  );
}

async function onPath(program: string): Promise<string | undefined> {
  return (await which(program, { nothrow: true })) ?? undefined;
}

function cacheOf(store: Installable): string {
  return resolve(process.env.PAWL_CACHE_DIR || envPaths("pawl", { suffix: "" }).cache, store.program);
}

// Every fetch has a folder of its own and marks it complete last, so an interrupted or concurrent one is never used.
const markIn = (folder: string): string => join(folder, "complete");
const programIn = (folder: string, store: Installable): string => join(folder, "env", "bin", store.program);

async function fetchesOf(store: Installable): Promise<string[]> {
  const cache = cacheOf(store);
  const names = existsSync(cache) ? await readdir(cache) : [];
  return names.filter((name) => name.startsWith(FETCH_PREFIX)).map((name) => join(cache, name));
}

async function inCache(store: Installable): Promise<string | undefined> {
  const complete = (await fetchesOf(store)).filter((folder) => existsSync(markIn(folder)));
  return complete.map((folder) => programIn(folder, store)).find(existsSync);
}

async function fetchToCache(store: Installable, say: Say): Promise<string | undefined> {
  const installer = (await Promise.all(INSTALLERS.map(onPath))).find(Boolean);
  if (!installer) return undefined;

  say(`Fetching ${store.name} from conda-forge with ${basename(installer)}, once, into ${cacheOf(store)}`);
  await removeAbandonedFetches(store);
  await mkdir(cacheOf(store), { recursive: true });
  const folder = await mkdtemp(join(cacheOf(store), FETCH_PREFIX));
  try {
    await install(installer, store, folder);
    if (!(await inCache(store))) await writeFile(markIn(folder), "");
  } catch (error) {
    say(`Could not fetch ${store.name}. ${messageOf(error).trim()}`);
  }
  if (!existsSync(markIn(folder))) await rm(folder, { recursive: true, force: true });
  return inCache(store);
}

async function install(installer: string, store: Installable, folder: string): Promise<void> {
  const downloads = join(folder, "downloads");
  const channel = ["--override-channels", "--channel", "conda-forge"];
  const args = ["create", "--yes", "--quiet", "--prefix", join(folder, "env"), ...channel, store.condaSpec];
  await promisify(execFile)(installer, args, { env: { ...process.env, CONDA_PKGS_DIRS: downloads } });
  await rm(downloads, { recursive: true, force: true });
}

async function removeAbandonedFetches(store: Installable): Promise<void> {
  for (const folder of await fetchesOf(store)) {
    const changedAt = statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - changedAt > ABANDONED_AFTER_MS) await rm(folder, { recursive: true, force: true });
  }
}
