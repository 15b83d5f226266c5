import { mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import getPort from "get-port";
import { LOOPBACK, MONGO, REDIS, type Store } from "./catalogue.ts";
import { composeCommand, dockerAnswers } from "./docker.ts";
import { claim, findOwner } from "./owner.ts";
import { findProgram, notInstalled, type Say } from "./programs.ts";
import { type Command, type Server, startServer } from "./server.ts";

interface Options {
  dataDir: string;
  mongoUri?: string;
  redisUrl?: string;
  say: Say;
}

interface LocalStores {
  mongoUri: string;
  redisUrl: string;
  stop(): Promise<void>;
}

const PREDECESSOR_TIMEOUT_MS = 25_000;

const storesIn = (dataDir: string): string => resolve(dataDir, "stores");

/** Starts each store whose URL is not given. They stop on `stop()`, or when this process ends in any way. */
export async function startLocalStores({ dataDir, mongoUri, redisUrl, say }: Options): Promise<LocalStores> {
  const home = storesIn(dataDir);
  await mkdir(home, { recursive: true, mode: 0o700 });
  if (mongoUri && redisUrl) return { mongoUri, redisUrl, stop: async () => {} };

  const ownership = await claim(home);
  const servers: Server[] = [];
  let stopping: Promise<void> | undefined;

  function stop(): Promise<void> {
    stopping ??= Promise.all(servers.map((server) => server.stop())).then(ownership.release);
    return stopping;
  }

  async function start(store: Store, program: string | undefined): Promise<string> {
    const dir = join(home, store.service);
    const logFile = `${dir}.log`;
    await mkdir(dir, { recursive: true });
    const port = await getPort({ host: LOOPBACK });
    const command = program ? { program, args: store.args(dir, port) } : composeCommand(store, dir, port);
    if (!program) say(`Starting ${store.name} with Docker Compose`);
    const server = await startOnceUnlocked(store, command, logFile);
    servers.push(server);
    void server.ended.then((ending) => {
      if (!stopping) say(`${store.name} stopped (${ending}). Restart Pawl to bring it back. Its log is ${logFile}`);
    });
    return store.url(port);
  }

  try {
    const programs = await findPrograms([...(mongoUri ? [] : [MONGO]), ...(redisUrl ? [] : [REDIS])], say);
    if (!mongoUri) {
      mongoUri = await start(MONGO, programs.get(MONGO));
      await ownership.announce(mongoUri);
    }
    redisUrl ||= await start(REDIS, programs.get(REDIS));
    return { mongoUri, redisUrl, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** The URI of the MongoDB that a running `pawl dev` started in this folder. */
export async function findLocalMongo(dataDir: string): Promise<string | undefined> {
  return (await findOwner(storesIn(dataDir)))?.mongoUri;
}

/** A store left without a program is Docker's to run. */
async function findPrograms(stores: Store[], say: Say): Promise<Map<Store, string | undefined>> {
  const found = await Promise.all(stores.map(async (store) => [store, await findProgram(store, say)] as const));
  const missing = found.filter(([, program]) => !program).map(([store]) => store);
  if (missing.length > 0 && !(await dockerAnswers())) throw notInstalled(missing);
  return new Map(found);
}

/** Just after Pawl is killed, its MongoDB is still shutting down and holds the data's lock. */
async function startOnceUnlocked(store: Store, command: Command, logFile: string): Promise<Server> {
  const deadline = Date.now() + PREDECESSOR_TIMEOUT_MS;
  for (;;) {
    try {
      return await startServer(store, command, logFile);
    } catch (error) {
      if (!String(error).includes("DBPathInUse") || Date.now() > deadline) throw error;
      await sleep(200);
    }
  }
}
