import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Redis } from "ioredis";
import mongoose from "mongoose";
import { afterEach, beforeEach, describe, expect, inject, onTestFinished, test, vi } from "vitest";
import { MONGO, REDIS } from "../../infra/stores/catalogue.ts";
import { findLocalMongo, startLocalStores } from "../../infra/stores/local.ts";
import { findProgram } from "../../infra/stores/programs.ts";
import { startMongo, startRedis } from "../support/stores.ts";

let scratch: string;
let dataDir: string;
let said: string[];
const say = (line: string) => said.push(line);

beforeEach(async () => {
  scratch = await mkdtemp(join(tmpdir(), "pawl-local-stores-"));
  dataDir = join(scratch, "data with $paces");
  said = [];
  // Registered first, so it runs after the stores have stopped.
  onTestFinished(() => rm(scratch, { recursive: true, force: true, maxRetries: 5 }));
});

afterEach(() => vi.unstubAllEnvs());

const programs = await Promise.all([MONGO, REDIS].map((store) => findProgram(store, console.error)));

// Containers write files that a test can neither damage nor delete.
describe.runIf(programs.every(Boolean))("local stores", () => {
  test("keep their data through a restart, in a private folder", async () => {
    const first = await start();
    await saveNote(first.mongoUri);
    await askRedis(first.redisUrl, "set", "note", "kept");
    await first.stop();
    expect([await listens(first.mongoUri), await listens(first.redisUrl)]).toEqual([false, false]);

    const second = await start();
    expect(second.mongoUri).toMatch(/^mongodb:\/\/127\.0\.0\.1:\d+\/pawl$/);
    expect(await countNotes(second.mongoUri)).toBe(1);
    expect(await askRedis(second.redisUrl, "get", "note")).toBe("kept");
    expect(await askRedis(second.redisUrl, "info", "memory")).toContain("maxmemory_policy:noeviction");
    expect((await stat(dataDir)).mode & 0o777).toBe(0o700);
  });

  test("leave alone a store whose URL is given", async () => {
    const stores = await start({ mongoUri: inject("mongoUrl") });
    expect(stores.mongoUri).toBe(inject("mongoUrl"));
    expect(await askRedis(stores.redisUrl, "ping")).toBe("PONG");
    expect(existsSync(join(dataDir, "stores", "mongo"))).toBe(false);
    expect(await findLocalMongo(dataDir)).toBeUndefined();
  });

  test("refuse a second owner, and are found only while they run", async () => {
    const [first, second] = [start(), start()];
    const stores = await Promise.any([first, second]);
    await expect(Promise.all([first, second])).rejects.toThrow(/Another `pawl dev` \(pid \d+\).*PAWL_DATA_DIR/);
    expect(await findLocalMongo(dataDir)).toBe(stores.mongoUri);
    await stores.stop();
    expect(await findLocalMongo(dataDir)).toBeUndefined();
  });

  test("end when their owner is killed, and start again at once", async () => {
    const owner = await startOwner();
    await saveNote(owner.mongoUri);
    owner.child.kill("SIGKILL");
    await owner.exited;
    expect(await findLocalMongo(dataDir)).toBeUndefined();

    expect(await countNotes((await start()).mongoUri)).toBe(1);
    expect(await listens(owner.mongoUri)).toBe(false);
    await expect.poll(() => listens(owner.redisUrl)).toBe(false);
  });

  test("outlive Ctrl-C until their owner has drained", async () => {
    const owner = await startOwner();
    process.kill(-Number(owner.child.pid), "SIGINT");
    expect(await owner.nextLine()).toBe("draining");
    await saveNote(owner.mongoUri);
    expect(await askRedis(owner.redisUrl, "ping")).toBe("PONG");

    owner.child.stdin.end();
    expect(await owner.exited).toEqual([0, null]);
    expect([await listens(owner.mongoUri), await listens(owner.redisUrl)]).toEqual([false, false]);
  });

  test("report a store that dies", async () => {
    const { redisUrl } = await start({ mongoUri: inject("mongoUrl") });
    await askRedis(redisUrl, "shutdown").catch(() => "it hangs up without a reply");
    await expect.poll(() => said.join("\n")).toMatch(/Redis stopped .*redis\.log/);
  });

  test.each([
    { file: "mongo/storage.bson", cause: /MongoDB did not start.*Unable to read the storage engine metadata/s },
    { file: "redis/dump.rdb", cause: /Redis did not start.*Wrong signature/s },
  ])("give the cause when $file is damaged, and can start once it is gone", async ({ file, cause }) => {
    const path = join(dataDir, "stores", file);
    await mkdir(join(path, ".."), { recursive: true });
    await writeFile(path, "this is not a database");
    await expect(start()).rejects.toThrow(cause);

    await rm(path);
    expect(await countNotes((await start()).mongoUri)).toBe(0);
  });
});

describe("on a machine with no stores", () => {
  beforeEach(() => {
    for (const name of ["PATH", "PAWL_CACHE_DIR"]) vi.stubEnv(name, scratch);
  });

  test("one message says what to install", async () => {
    await expect(start()).rejects.toThrow(/mongod and redis-server.*micromamba.*Docker.*MONGODB_URI and REDIS_URL/s);
  });

  test("concurrent fetches both succeed, and later starts fetch nothing", async () => {
    await scriptInstaller("exit 0");
    const fetched = await Promise.all([findProgram(REDIS, say), findProgram(REDIS, say)]);
    expect(fetched.map((program) => existsSync(`${program}`))).toEqual([true, true]);
    expect(await readFile(`${fetched[0]}`, "utf8")).toContain("--override-channels --channel conda-forge redis-server");

    await scriptInstaller("exit 1");
    expect(fetched).toContain(await findProgram(REDIS, say));
    expect(said).toHaveLength(2);
  });

  test("a fetch that fails halfway gives its cause and leaves nothing", async () => {
    await scriptInstaller("echo the network is down >&2; exit 1");
    expect(await findProgram(REDIS, say)).toBeUndefined();
    expect(said.join("\n")).toContain("the network is down");
    expect((await readdir(scratch, { recursive: true })).filter((path) => path.includes("fetch-"))).toEqual([]);
  });

  test("a fetch that was interrupted is never used", async () => {
    await scriptInstaller(': > "$PAWL_CACHE_DIR/halfway"; command -p sleep 60');
    const owner = spawnOwner();
    await expect.poll(() => existsSync(join(scratch, "halfway"))).toBe(true);
    process.kill(-Number(owner.pid), "SIGKILL");
    await once(owner, "exit");
    await rm(join(scratch, "micromamba"));
    expect([await findProgram(MONGO, say), await findProgram(REDIS, say)]).toEqual([undefined, undefined]);
  });
});

describe("the tests' own stores", () => {
  test.each([false, true])("MongoDB resumes with its data (replica set: %s)", async (replicaSet) => {
    await using mongo = await startMongo({ replicaSet });
    await saveNote(mongo.url);
    await mongo.halt();
    expect(await listens(mongo.url)).toBe(false);
    await mongo.resume();
    expect(await countNotes(mongo.url)).toBe(1);
  });

  test("Redis resumes empty", async () => {
    await using redis = await startRedis();
    await askRedis(redis.url, "set", "note", "lost");
    await redis.halt();
    await redis.resume();
    expect(await askRedis(redis.url, "dbsize")).toBe(0);
  });
});

async function start(urls = {}) {
  const stores = await startLocalStores({ dataDir, say, ...urls });
  onTestFinished(stores.stop);
  return stores;
}

/** Owns the stores as `pawl dev` does, in a process group of its own. After SIGINT it drains until its input ends. */
function spawnOwner() {
  const source = `
    import { startLocalStores } from "./infra/stores/local.ts";
    const stores = await startLocalStores({ dataDir: process.argv[1], say() {} });
    process.on("SIGINT", () => console.log("draining"));
    process.stdin.on("end", stores.stop).resume();
    console.log(JSON.stringify(stores));`;
  const child = spawn(process.execPath, ["--import", "tsx", "--input-type=module", "--eval", source, dataDir], {
    detached: true,
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

async function startOwner() {
  const child = spawnOwner();
  const exited = once(child, "exit");
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const nextLine = async () => (await lines.next()).value;
  const { mongoUri, redisUrl } = JSON.parse(await nextLine());
  return { child, exited, nextLine, mongoUri, redisUrl };
}

/** A micromamba that writes its arguments where the programs belong, and then does `ending`. */
async function scriptInstaller(ending: string) {
  const script = `#!/bin/sh
    command -p mkdir -p "$5/bin"
    for program in mongod redis-server; do echo "$*" > "$5/bin/$program"; done
    ${ending}`;
  await writeFile(join(scratch, "micromamba"), script, { mode: 0o755 });
}

async function saveNote(uri: string) {
  await using client = new mongoose.mongo.MongoClient(uri, { journal: true });
  await client.db().collection("notes").insertOne({});
}

async function countNotes(uri: string) {
  await using client = new mongoose.mongo.MongoClient(uri);
  return await client.db().collection("notes").countDocuments();
}

function askRedis(url: string, command: string, ...args: string[]) {
  const redis = new Redis(url, { retryStrategy: () => null });
  return redis.call(command, ...args).finally(() => redis.disconnect());
}

function listens(url: string) {
  const { port, hostname } = new URL(url);
  const socket = connect(Number(port), hostname);
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
