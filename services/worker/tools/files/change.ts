import { randomUUID } from "node:crypto";
import {
  chmod,
  copyFile as copy,
  mkdir,
  open,
  readFile,
  rename,
  rm,
  rmdir,
  unlink,
  writeFile as write,
} from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Encoding } from "../../../../shared/encoding.ts";
import { LIMITS } from "../../../../shared/limits.ts";
import { blankOut, MARK } from "../../../../shared/secrets/redact.ts";
import { FileProblem, OWN_PREFIX, ROOT } from "../../../../shared/workflow/files/paths.ts";
import type { Job, Perform } from "./job.ts";
import { countOutside, replaceOutside } from "./secrets.ts";
import { asText, encode } from "./text.ts";
import { type Place, refuseUnlessFile } from "./workspace.ts";

export const writeFile: Perform = async (job) => {
  const { path, content } = job.request;
  const target = await job.workspace.locate(path);
  if (target.stats) refuseUnlessFile(path, target.stats);
  if (target.stats && content.includes(MARK)) {
    const { text } = await textIn(job);
    if (job.redact(text) !== text)
      throw new FileProblem(`${path} holds a secret, which this would replace with "${MARK}". Use edit_file.`);
  }
  await replace(job, target, (draft) => write(draft, content));
  return { path, size: Buffer.byteLength(content), created: !target.stats };
};

export const editFile: Perform = async (job) => {
  const { path, old_text, new_text, replace_all } = job.request;
  const { target, text, encoding } = await textIn(job);
  // A model writes \n whatever the file has.
  const hasOnlyCrLf = text.includes("\r\n") && !/(?<!\r)\n/.test(text);
  const inKind = (given: string): string => (hasOnlyCrLf ? given.replace(/\r?\n/g, "\r\n") : given);
  const [old, fresh] = [inKind(old_text), inKind(new_text)];

  const pieces = job.split(text);
  const replaced = countOutside(pieces, old);
  if (replaced === 0 && blankOut(pieces).includes(old)) throw touchesSecret(path);
  if (replaced === 0) throw new FileProblem(`old_text is not in ${path}. View the file, and quote it exactly.`);
  if (replaced > 1 && !replace_all)
    throw new FileProblem(
      `old_text is in ${path} ${replaced} times. Quote more of what is around it, or set replace_all.`,
    );
  if (text.length + replaced * (fresh.length - old.length) > LIMITS.editedFileBytes) throw tooLarge(path);
  const edited = replaceOutside(pieces, old, fresh);

  let bytes: Buffer;
  try {
    bytes = encode(edited.join(""), encoding);
  } catch {
    throw new FileProblem(`${path} is in ${encoding}, which lacks a character of new_text.`);
  }
  if (pieces.length > 1 && !(await staysHidden(job, edited, bytes))) throw touchesSecret(path);
  await replace(job, target, (draft) => write(draft, bytes));
  return { path, size: bytes.length, replaced };
};

/** With a new escape before it, or in a file that reads in another encoding, a secret is no longer known for one. */
async function staysHidden({ redact }: Job, edited: string[], bytes: Buffer): Promise<boolean> {
  const reread = await asText(bytes);
  return reread !== undefined && redact(reread.text) === redact(blankOut(edited));
}

const touchesSecret = (path: string): FileProblem =>
  new FileProblem(`The edit would affect a secret in ${path}, shown as "${MARK}". Change only what is beside it.`);

export const copyFile: Perform = async (job) => {
  const { path, destination } = job.request;
  const source = await job.workspace.file(path);
  await replace(job, await destinationOf(job), (draft) => copy(source.at, draft));
  return { path, destination, size: source.stats.size };
};

export const moveFile: Perform = async (job) => {
  const { path, destination } = job.request;
  const [source, target] = [await job.workspace.file(path), await destinationOf(job)];
  await mkdir(dirname(target.at), { recursive: true });
  await job.pace();
  await rename(source.at, target.at);
  await flushFolderOf(target.at);
  return { path, destination, size: source.stats.size };
};

export const deleteFile: Perform = async (job) => {
  const { path } = job.request;
  if (path === ROOT) throw new FileProblem("The workspace itself cannot be deleted.");
  const { at, stats } = await job.workspace.existing(path);
  await job.pace();
  await (stats.isDirectory() ? rmdir(at) : unlink(at));
  await flushFolderOf(at);
  return { path, deleted: true };
};

const tooLarge = (path: string): FileProblem =>
  new FileProblem(`${path} is too large to edit: the limit is ${LIMITS.editedFileBytes} bytes.`);

/** The text of the request's file, if writing it back would give the same bytes. */
async function textIn({
  request: { path },
  workspace,
}: Job): Promise<{ target: Place; text: string; encoding: Encoding }> {
  const target = await workspace.file(path);
  if (target.stats.size > LIMITS.editedFileBytes) throw tooLarge(path);
  const bytes = await readFile(target.at);
  const found = await asText(bytes);
  if (!found || !encode(found.text, found.encoding).equals(bytes))
    throw new FileProblem(`${path} is binary, or mixes encodings, so an edit would damage it.`);
  return { target, ...found };
}

async function destinationOf({ request: { destination, overwrite }, workspace }: Job): Promise<Place> {
  const target = await workspace.locate(destination);
  if (target.stats) refuseUnlessFile(destination, target.stats);
  if (target.stats && !overwrite)
    throw new FileProblem(`${destination} exists. Choose another destination, or set overwrite.`);
  return target;
}

/** A reader, or a crash, finds the old file or the new one, and never a part. */
async function replace(job: Job, { at, stats }: Place, fill: (draft: string) => Promise<void>): Promise<void> {
  await mkdir(dirname(at), { recursive: true });
  const draft = join(dirname(at), OWN_PREFIX + randomUUID());
  try {
    await fill(draft);
    if (stats) await chmod(draft, stats.mode & 0o777);
    await flush(draft);
    await job.pace();
    await rename(draft, at);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
  await flushFolderOf(at);
}

async function flush(at: string): Promise<void> {
  const handle = await open(at);
  await handle.sync().finally(() => handle.close());
}

/** The change is made by now, so it must not be reported as failed where a folder cannot be flushed. */
const flushFolderOf = (at: string): Promise<void> => flush(dirname(at)).catch(() => {});
