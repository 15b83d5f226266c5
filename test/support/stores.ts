import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import getPort from "get-port";
import mongoose from "mongoose";
import { LOOPBACK, MONGO, REDIS, type Store } from "../../infra/stores/catalogue.ts";
import { dockerAnswers } from "../../infra/stores/docker.ts";
import { findProgram } from "../../infra/stores/programs.ts";
import { startServer } from "../../infra/stores/server.ts";

interface Controls {
  /** Ends the server and deletes its data. */
  stop(): Promise<void>;
  /** Kills the server, as a crash would. */
  halt(): Promise<void>;
  /** Brings a halted server back on the same port: MongoDB with its data, Redis empty. */
  resume(): Promise<void>;
}

/** A server for `asProcess` and `inContainer` to run. */
type Kind = Omit<Store, "setting" | "url">;

export interface TestStore extends Controls, AsyncDisposable {
  url: string;
}

/** The URL names no database: set `pathname` on `new URL(url)`. */
export async function startMongo({ replicaSet = false } = {}): Promise<TestStore> {
  const port = await getPort({ host: LOOPBACK });
  const url = `mongodb://${LOOPBACK}:${port}/?directConnection=true`;
  const args = replicaSet ? ["--replSet", "pawl"] : [];
  const mongo = (await dockerAnswers())
    ? await inContainer(MONGO, "mongo:8.0", [port], [MONGO.program, "--port", `${port}`, ...args])
    : await asProcess(MONGO, port, args);
  if (!replicaSet) return testStore(url, mongo);

  await becomePrimary(url, { _id: "pawl", members: [{ _id: 0, host: `${LOOPBACK}:${port}` }] });
  return testStore(url, { ...mongo, resume: () => mongo.resume().then(() => becomePrimary(url)) });
}

export async function startRedis(): Promise<TestStore> {
  const port = await getPort({ host: LOOPBACK });
  const args = ["--save", ""];
  const redis = (await dockerAnswers())
    ? await inContainer(REDIS, "redis:8", [port], [REDIS.program, "--port", `${port}`, ...args])
    : await asProcess(REDIS, port, args);
  return testStore(REDIS.url(port), redis);
}

/** A number in the reply to Redis's INFO. */
export const infoField = (info: string, name: string): number =>
  Number(new RegExp(`^${name}:(\\d+)`, "m").exec(info)?.[1]);

const MAILPIT: Kind = {
  name: "Mailpit",
  service: "mailpit",
  program: "mailpit",
  condaSpec: "mailpit=1",
  readyLine: "accessible via",
  args: (dir) => ["--database", join(dir, "mail.db")],
};

/** A real mail server that passes nothing on. `url` takes the mail, and `apiUrl` shows it. */
export async function startMailpit(): Promise<TestStore & { apiUrl: string }> {
  const [smtp, http] = [await getPort({ host: LOOPBACK }), await getPort({ host: LOOPBACK })];
  // Left to itself, it would ask the network for its newest version and for each sender's name.
  const flags = ["--disable-version-check", "--smtp-disable-rdns", "--enable-chaos", "--max", "0"];
  const argsOn = (host: string) => ["--smtp", `${host}:${smtp}`, "--listen", `${host}:${http}`, ...flags];
  const mailpit = (await dockerAnswers())
    ? await inContainer(MAILPIT, "axllent/mailpit:v1.30", [smtp, http], argsOn("0.0.0.0"))
    : await asProcess(MAILPIT, smtp, argsOn(LOOPBACK));
  const apiUrl = `http://${LOOPBACK}:${http}`;
  // It logs its address just before it listens there.
  for (let tries = 0; tries < 600 && !(await fetch(`${apiUrl}/readyz`).catch(() => {})); tries++) await sleep(50);
  return { ...testStore(`smtp://${LOOPBACK}:${smtp}`, mailpit), apiUrl };
}

function testStore(url: string, controls: Controls): TestStore {
  return { url, ...controls, [Symbol.asyncDispose]: controls.stop };
}

export async function programOf(store: Pick<Store, "name" | "program" | "condaSpec">): Promise<string> {
  const program = await findProgram(store, console.error);
  if (!program) throw new Error(`This needs ${store.name}: put ${store.program} or micromamba on your PATH.`);
  return program;
}

async function asProcess(store: Kind, port: number, extraArgs: string[]): Promise<Controls> {
  const program = await programOf(store);
  const home = await mkdtemp(join(tmpdir(), `pawl-test-${store.service}-`));
  const dir = join(home, "data");
  await mkdir(dir);
  const start = () => startServer(store, { program, args: [...store.args(dir, port), ...extraArgs] }, `${dir}.log`);
  let server = await start();
  return {
    halt: () => server.kill(),
    async resume() {
      server = await start();
    },
    async stop() {
      await server.kill();
      await rm(home, { recursive: true, force: true });
    },
  };
}

async function inContainer(store: Kind, image: string, ports: number[], command: string[]): Promise<Controls> {
  const { GenericContainer, getContainerRuntimeClient, Wait } = await import("testcontainers");
  // The default binding is on every interface, and moves to another port at each restart.
  class LoopbackContainer extends GenericContainer {
    override async beforeContainerCreated() {
      this.hostConfig.PortBindings = Object.fromEntries(
        ports.map((port) => [`${port}/tcp`, [{ HostIp: LOOPBACK, HostPort: `${port}` }]]),
      );
    }
  }
  const container = await new LoopbackContainer(image)
    .withExposedPorts(...ports)
    .withCommand(command)
    .withWaitStrategy(Wait.forLogMessage(store.readyLine))
    .start();
  const engine = await getContainerRuntimeClient();
  return {
    halt: () => engine.container.getById(container.getId()).kill(),
    resume: () => container.restart(),
    async stop() {
      await container.stop();
    },
  };
}

async function becomePrimary(url: string, newReplicaSet?: object): Promise<void> {
  await using client = new mongoose.mongo.MongoClient(url);
  const admin = client.db("admin");
  if (newReplicaSet) await admin.command({ replSetInitiate: newReplicaSet });
  while (!(await admin.command({ hello: 1 })).isWritablePrimary) await sleep(50);
}
