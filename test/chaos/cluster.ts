// Two ingresses, three workers, a replica set of three and Redis, each Pawl behind links of its own.
import { randomBytes, randomInt } from "node:crypto";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import getPort, { portNumbers } from "get-port";
import { Redis } from "ioredis";
import { mongo } from "mongoose";
import { LOOPBACK, MONGO, REDIS, type Store } from "../../infra/stores/catalogue.ts";
import type { Defer } from "../support/clean-up.ts";
import { createKeys, PAWL, READY_LINES, usersSettingsUnset } from "../support/pawl.ts";
import { programOf } from "../support/stores.ts";
import { type Link, startLink } from "./link.ts";
import { Member } from "./member.ts";
import { ORG } from "./script.ts";

const PRELOADS = ["preload.js", "probe.js"].map((file) => `--import=${new URL(file, import.meta.url)}`);

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/** Below the range that the system hands out, so that no connection takes it while its server is down. */
const steadyPort = () => getPort({ host: LOOPBACK, port: portNumbers(randomInt(15_000, 30_000), 32_000) });

export async function startCluster(dir: string, outside: { url: string; smtpUrl: string }, defer: Defer) {
  async function start(...args: ConstructorParameters<typeof Member>) {
    const member = new Member(...args);
    defer(() => member.retire());
    await member.start();
    return member;
  }

  async function startStore(store: Store, name: string, flags: string[]) {
    const program = await programOf(store);
    const [data, port] = [join(dir, name), await steadyPort()];
    await mkdir(data);
    const member = await start(name, store.readyLine, { program, args: [...store.args(data, port), ...flags] }, dir);
    return { member, data, port, host: `${LOOPBACK}:${port}` };
  }

  const redis = await startStore(REDIS, "redis", ["--save", ""]);
  const mongoFlags = ["--replSet", "pawl", "--wiredTigerCacheSizeGB", "0.25"];
  const mongos = await Promise.all([1, 2, 3].map((n) => startStore(MONGO, `mongo-${n}`, mongoFlags)));
  const mongoUri = await formReplicaSet(mongos.map(({ host }) => host));
  const client = new mongo.MongoClient(mongoUri, { readConcern: { level: "majority" }, socketTimeoutMS: 60_000 });
  defer(() => client.close());
  await client.connect();

  const shared = {
    ...usersSettingsUnset(),
    HOST: LOOPBACK,
    MONGODB_URI: mongoUri,
    REDIS_URL: REDIS.url(redis.port),
    SMTP_URL: outside.smtpUrl,
    OPENAI_BASE_URL: `${outside.url}/v1`,
    PAWL_PUBLIC_URL: outside.url,
    // Restarts are most of the suite's own cost.
    NODE_COMPILE_CACHE: join(dir, "compiled"),
    PAWL_DATA_DIR: dir,
    PAWL_SECRET: randomBytes(32).toString("hex"),
    PAWL_SHARED_KEY_ORGS: ORG,
    PAWL_ALLOW_HOSTS: LOOPBACK,
  };

  async function startPawl(role: "ingress" | "worker", n: number) {
    const name = `${role}-${n}`;
    const linksTo = (...ports: number[]): Promise<Link[]> => Promise.all(ports.map(startLink));
    const links = {
      mongo: await linksTo(...mongos.map(({ port }) => port)),
      redis: await linksTo(redis.port),
      outside: await linksTo(Number(new URL(outside.url).port)),
    };
    const all = Object.values(links).flat();
    for (const link of all) defer(link.close);
    const [port, probePort, skewFile] = [await steadyPort(), await steadyPort(), join(dir, `${name}.skew`)];
    const env = {
      ...shared,
      PORT: `${port}`,
      // By this the model knows which worker calls.
      OPENAI_API_KEY: name,
      CHAOS_PROBE_PORT: `${probePort}`,
      CHAOS_SKEW_FILE: skewFile,
      CHAOS_DETOURS: JSON.stringify(Object.fromEntries(all.map((link) => [link.targetPort, link.port]))),
    };
    const command = { program: process.execPath, args: ["--expose-gc", ...PRELOADS, PAWL, role], env };
    const member = await start(name, READY_LINES[role], command, dir);
    return {
      member,
      links,
      url: `http://${LOOPBACK}:${port}`,
      probe: () => json(connect(probePort, LOOPBACK)) as Promise<Record<string, number>>,
      skewClock: (ms: number) => writeFile(skewFile, `${ms}`).then(() => member.signal("SIGUSR2")),
    };
  }

  const [ingresses, workers] = await Promise.all([
    Promise.all([1, 2].map((n) => startPawl("ingress", n))),
    Promise.all([1, 2, 3].map((n) => startPawl("worker", n))),
  ]);

  return {
    ingresses,
    workers,
    createKeys: (...orgs: string[]) => createKeys(mongoUri, ...orgs),
    database: client.db(),
    redis: {
      member: redis.member,
      dropSnapshot: () => rm(join(redis.data, "dump.rdb"), { force: true }),
      async send(command: string) {
        const connection = new Redis(shared.REDIS_URL);
        return connection.call(command).finally(() => connection.disconnect());
      },
    },
    /** The replica set's members, the primary first. */
    async mongos() {
      await using asking = new mongo.MongoClient(mongoUri, { serverSelectionTimeoutMS: 120_000 });
      const { me } = await asking.db().command({ hello: 1 });
      return mongos.toSorted((a, b) => Number(b.host === me) - Number(a.host === me)).map(({ member }) => member);
    },
  };
}

async function formReplicaSet(hosts: string[]): Promise<string> {
  const members = hosts.map((host, _id) => ({ _id, host }));
  const settings = { electionTimeoutMillis: 2_000, heartbeatIntervalMillis: 500, catchUpTimeoutMillis: 500 };
  await using first = new mongo.MongoClient(`mongodb://${hosts[0]}/?directConnection=true`);
  await first.db("admin").command({ replSetInitiate: { _id: "pawl", members, settings } });
  return `mongodb://${hosts}/pawl?replicaSet=pawl`;
}
