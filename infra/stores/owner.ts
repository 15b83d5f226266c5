import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { link, readFile, rename, rm, writeFile } from "node:fs/promises";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { LOOPBACK } from "./catalogue.ts";

/**
 * The process that runs the stores in a folder. Its record outlasts a crash and its pid may be reused,
 * so it also holds a port open: the record counts only while both are there.
 */
interface Owner {
  pid: number;
  port: number;
  mongoUri?: string;
}

export interface Claim {
  announce(mongoUri: string): Promise<void>;
  release(): Promise<void>;
}

const recordIn = (dir: string): string => join(dir, "owner.json");

export async function findOwner(dir: string): Promise<Owner | undefined> {
  try {
    const owner: Owner = JSON.parse(await readFile(recordIn(dir), "utf8"));
    process.kill(owner.pid, 0);
    const socket = connect(owner.port, LOOPBACK);
    await once(socket, "connect");
    socket.destroy();
    return owner;
  } catch {
    return undefined;
  }
}

/** Makes this process the folder's owner, or throws if it has a living one. */
export async function claim(dir: string): Promise<Claim> {
  const beacon = createServer((socket) => socket.destroy());
  await once(beacon.listen(0, LOOPBACK).unref(), "listening");
  const self: Owner = { pid: process.pid, port: (beacon.address() as AddressInfo).port };
  try {
    // `link` fails if a record exists.
    await publish(dir, self, link).catch(() => succeedDeadOwner(dir, self));
  } catch (error) {
    beacon.close();
    throw error;
  }
  return {
    announce: (mongoUri) => publish(dir, { ...self, mongoUri }, rename),
    async release() {
      await rm(recordIn(dir), { force: true });
      beacon.close();
    },
  };
}

/** Two successors at the same instant can both pass; MongoDB's own lock then refuses the second. */
async function succeedDeadOwner(dir: string, self: Owner): Promise<void> {
  const owner = await findOwner(dir);
  if (owner) {
    throw new Error(
      `Another \`pawl dev\` (pid ${owner.pid}) is using ${dir}. Stop it, or set PAWL_DATA_DIR to another folder.`,
    );
  }
  await publish(dir, self, rename);
}

/** The record appears whole or not at all. */
async function publish(dir: string, owner: Owner, place: typeof link): Promise<void> {
  const draft = join(dir, `owner-${randomUUID()}.tmp`);
  await writeFile(draft, JSON.stringify(owner));
  await place(draft, recordIn(dir)).finally(() => rm(draft, { force: true }));
}
