import { type ChildProcess, fork, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import getPort from "get-port";
import { Redis } from "ioredis";
import { mongo } from "mongoose";
import { LOOPBACK } from "../../infra/stores/catalogue.ts";
import { startLocalStores } from "../../infra/stores/local.ts";
import { type Server, startServer } from "../../infra/stores/server.ts";
import { cleaningUp, type Defer } from "../support/clean-up.ts";
import { createKeys, PAWL, READY_LINES, usersSettingsUnset } from "../support/pawl.ts";
import { infoField } from "../support/stores.ts";
import { Agent } from "./agent.ts";
import { Client } from "./client.ts";
import { countStores, type StoreCounts } from "./store-counts.ts";
import type { Figures, Workload } from "./workload.ts";

/** What the user asked for. */
export interface Sizes {
  /** Unmeasured runs. */
  warmup: number;
  /** Runs that the `paused` and `held` workloads leave waiting. */
  paused: number;
  /** Of the larger file in the `batch` workload. */
  rows: number;
  /** Runs under the list that the `console` workload opens. */
  stored: number;
}

/** A Pawl of its own for one workload, with the agent defined and no run yet. */
export interface Rig extends Sizes {
  api: Client;
  agent: Agent;
  /** The agent in a second organisation. */
  otherAgent(): Promise<Agent>;
  /** The folder of the organisation's files. */
  workspace: string;
  /** A folder that goes with the rig. */
  dir: string;
  /** Of the process that serves the API. */
  pid: number | undefined;
  /** Starts a `pawl` command that calls the API. */
  command(args: string[]): ChildProcess;
  /** Its name is also its key for the model, which so knows which worker calls. */
  startWorker(name: string, settings?: NodeJS.ProcessEnv): Promise<Server>;
  /** A second ingress, and a client of it with the same key. */
  startIngress(name: string, settings: NodeJS.ProcessEnv): Promise<Client>;
  /** The size of MongoDB's documents, before compression and without indexes. */
  storedBytes(): Promise<number>;
  /** All the memory that Redis has in use. */
  redisBytes(): Promise<number>;
  database: mongo.Db;
  storeCounts(): Promise<StoreCounts>;
}

const GREETING = /^(Pawl is listening|The console is at)/;
const TIME_LIMIT_MS = 30 * 60_000;

/** Measures a workload on a new rig. However that ends, no process or file is left. */
export function withRig(workload: Workload, sizes: Sizes, interruption: Promise<never>): Promise<Figures> {
  return cleaningUp(async (defer) => {
    const dir = await mkdtemp(join(tmpdir(), "pawl-bench-"));
    defer(() => rm(dir, { recursive: true, force: true }));
    try {
      const rig = await startRig(dir, workload, defer);
      return await Promise.race([interruption, timeLimit(), workload.measure({ ...rig, ...sizes })]);
    } finally {
      await showWarnings(dir).catch(console.error);
    }
  });
}

async function startRig(dir: string, workload: Workload, defer: Defer): Promise<Omit<Rig, keyof Sizes>> {
  const stores = await startLocalStores({ dataDir: dir, say: console.error });
  defer(stores.stop);
  const worldHost = await startWorld(defer);
  const port = await getPort({ host: LOOPBACK });
  const env = {
    ...usersSettingsUnset(),
    HOST: LOOPBACK,
    PORT: `${port}`,
    MONGODB_URI: stores.mongoUri,
    REDIS_URL: stores.redisUrl,
    PAWL_DATA_DIR: dir,
    PAWL_SECRET: randomBytes(32).toString("hex"),
    PAWL_SHARED_KEY_ORGS: "bench,other",
    PAWL_ALLOW_HOSTS: worldHost,
    OPENAI_BASE_URL: `http://${worldHost}/v1`,
    ...workload.env,
  };

  /** It is started as the stores are, so that it too cannot outlive this process. */
  async function startPawl(role: keyof typeof READY_LINES, name: string = role, own = {}): Promise<Server> {
    const command = { program: process.execPath, args: [PAWL, role], env: { ...env, ...own, OPENAI_API_KEY: name } };
    const kind = { name: `pawl ${role}`, readyLine: READY_LINES[role] };
    const server = await startServer(kind, command, join(dir, `${name}.log`));
    defer(server.kill);
    return server;
  }

  const { pid } = await startPawl(workload.ownWorkers ? "ingress" : "dev");
  const [benchKey, otherKey] = await createKeys(stores.mongoUri, "bench", "other");
  const remote = { PAWL_URL: `http://${LOOPBACK}:${port}`, PAWL_API_KEY: benchKey };
  function clientOf(key: string, url: string = remote.PAWL_URL): Client {
    const client = new Client(url, { authorization: `Bearer ${key}` });
    defer(() => client.close());
    return client;
  }
  const api = clientOf(remote.PAWL_API_KEY);
  const world = new Client(`http://${worldHost}`);
  const database = new mongo.MongoClient(stores.mongoUri);
  const redis = new Redis(stores.redisUrl, { lazyConnect: true });
  defer(() => Promise.all([world.close(), database.close(), redis.disconnect()]));

  const agent = new Agent(api, world);
  for (const gated of [undefined, true] as const) await agent.define(`http://${worldHost}`, gated);
  return {
    api,
    agent,
    async otherAgent() {
      const other = agent.for(clientOf(otherKey));
      await other.define(`http://${worldHost}`);
      return other;
    },
    workspace: join(dir, "workspaces", "bench"),
    dir,
    pid,
    command(args) {
      const child = spawn(process.execPath, [PAWL, ...args], { env: remote, stdio: ["ignore", "ignore", "inherit"] });
      defer(() => child.kill());
      return child;
    },
    startWorker: (name, settings) => startPawl("worker", name, settings),
    async startIngress(name, settings) {
      const PORT = `${await getPort({ host: LOOPBACK })}`;
      await startPawl("ingress", name, { ...settings, PORT });
      return clientOf(remote.PAWL_API_KEY, `http://${LOOPBACK}:${PORT}`);
    },
    storedBytes: async () => (await database.db().stats()).dataSize,
    redisBytes: async () => infoField(await redis.info("memory"), "used_memory"),
    database: database.db(),
    storeCounts: () => countStores(database, stores.redisUrl),
  };
}

/** Gives its host and port. */
async function startWorld(defer: Defer): Promise<string> {
  const world = fork(new URL("world.ts", import.meta.url));
  const ended = once(world, "exit");
  defer(() => world.kill() && ended);
  const [port] = await Promise.race([once(world, "message"), ended.then(() => [])]);
  if (!port) throw new Error("the model and the tool did not start");
  return `${LOOPBACK}:${port}`;
}

async function timeLimit(): Promise<never> {
  await sleep(TIME_LIMIT_MS, undefined, { ref: false });
  throw new Error(`it took over ${TIME_LIMIT_MS / 60_000} minutes`);
}

/** The last of what each Pawl logged above the level `info`, since the logs are about to go. */
async function showWarnings(dir: string): Promise<void> {
  for (const file of (await readdir(dir)).filter((name) => name.endsWith(".log"))) {
    const lines = (await readFile(join(dir, file), "utf8")).split("\n");
    const warnings = lines.filter((line) => line && !line.startsWith('{"level":30') && !GREETING.test(line));
    for (const line of warnings.slice(-20)) console.error(`${file}: ${line}`);
  }
}
