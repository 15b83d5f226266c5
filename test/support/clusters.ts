// Stores as they are deployed: several servers, over TLS with a private CA, and with a primary that can be killed.
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import getPort from "get-port";
import { Redis } from "ioredis";
import mongoose from "mongoose";
import { inject } from "vitest";
import { LOOPBACK, MONGO, REDIS, type Store } from "../../infra/stores/catalogue.ts";
import { startServer } from "../../infra/stores/server.ts";
import { programOf } from "./stores.ts";
import { eventually } from "./waiting.ts";

/** Paths. `identity` is a key and its certificate, which serves a server on loopback and a client alike. */
export interface Certificates {
  ca: string;
  identity: string;
}

export async function makeCertificates(): Promise<Certificates> {
  const cwd = await mkdtemp(join(inject("scratch"), "tls-"));
  const make = (name: string, ...more: string[]) => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout ${name}.key`;
    const args = `req -x509 ${key} -out ${name}.crt -days 2 -subj /CN=${name}`.split(" ");
    return promisify(execFile)("openssl", [...args, ...more], { cwd });
  };
  await make("ca");
  const extensions = [`subjectAltName=IP:${LOOPBACK}`, "basicConstraints=CA:FALSE"].flatMap((one) => ["-addext", one]);
  await make("pawl", "-CA", "ca.crt", "-CAkey", "ca.key", ...extensions);
  const identity = join(cwd, "pawl.pem");
  await writeFile(identity, await Promise.all(["pawl.key", "pawl.crt"].map((name) => readFile(join(cwd, name)))));
  return { ca: join(cwd, "ca.crt"), identity };
}

const tlsQuery = ({ ca, identity }: Certificates) =>
  new URLSearchParams({ tlsCAFile: ca, tlsCertificateKeyFile: identity });

async function startNode(
  store: Pick<Store, "name" | "program" | "condaSpec" | "readyLine">,
  argsOf: (dir: string, port: number) => string[] | Promise<string[]>,
) {
  const program = await programOf(store);
  const dir = join(await mkdtemp(join(inject("scratch"), "node-")), "data");
  await mkdir(dir);
  const port = await getPort({ host: LOOPBACK });
  const server = await startServer(store, { program, args: await argsOf(dir, port) }, `${dir}.log`);
  return { ...server, port, host: `${LOOPBACK}:${port}` };
}

const killAll = (nodes: { kill(): Promise<void> }[]) => async () =>
  void (await Promise.all(nodes.map(({ kill }) => kill())));

/** Three members that take only clients with a certificate. */
export async function startReplicaSet(certificates: Certificates) {
  const { ca, identity } = certificates;
  const flags = [
    "--replSet",
    "pawl",
    "--tlsMode",
    "requireTLS",
    "--tlsCAFile",
    ca,
    "--tlsCertificateKeyFile",
    identity,
  ];
  const nodes = await Promise.all(
    [1, 2, 3].map(() => startNode(MONGO, (dir, port) => [...MONGO.args(dir, port), ...flags])),
  );
  const query = `tls=true&${tlsQuery(certificates)}`;
  const members = nodes.map(({ host }, _id) => ({ _id, host }));
  async function tell({ host }: { host: string }, command: object) {
    await using client = new mongoose.mongo.MongoClient(`mongodb://${host}/?directConnection=true&${query}`);
    await client.db("admin").command(command);
  }
  // Elections are called, since a time-out short enough for a test would also go off on a busy machine.
  const elect = (node: { host: string }) => eventually(() => tell(node, { replSetStepUp: 1 }));
  const settings = { heartbeatIntervalMillis: 200, catchUpTimeoutMillis: 100 };
  await tell(nodes[0], { replSetInitiate: { _id: "pawl", members, settings } });
  await elect(nodes[0]);

  return {
    url: `mongodb://${nodes.map(({ host }) => host)}/pawl?replicaSet=pawl&${query}`,
    killPrimary: nodes[0].kill,
    /** The member that is behind the other, if one is, catches up with it and then wins. */
    electAnother: () => elect(nodes[1]),
    [Symbol.asyncDispose]: killAll(nodes),
  };
}

/** A primary, its replica and a sentinel, which take only clients with a certificate and a password. */
export async function startSentinel(certificates: Certificates) {
  const { ca, identity } = certificates;
  const common = (dir: string, port: number) => [
    ...["--dir", dir, "--bind", LOOPBACK, "--port", "0", "--tls-port", `${port}`, "--tls-replication", "yes"],
    ...["--tls-ca-cert-file", ca, "--tls-cert-file", identity, "--tls-key-file", identity],
  ];
  const data = ["--save", "", "--requirepass", "data", "--masterauth", "data", "--repl-diskless-sync-delay", "0"];
  const primary = await startNode(REDIS, (dir, port) => [...common(dir, port), ...data]);
  const replica = await startNode({ ...REDIS, readyLine: "sync: Finished with success" }, (dir, port) => [
    ...common(dir, port),
    ...data,
    ...["--replicaof", LOOPBACK, `${primary.port}`],
  ]);
  const sentinel = await startNode({ ...REDIS, readyLine: "+slave" }, async (dir, port) => {
    const rules = [
      `monitor main ${LOOPBACK} ${primary.port} 1`,
      "auth-pass main data",
      "down-after-milliseconds main 1000",
    ];
    await writeFile(
      join(dir, "conf"),
      rules.map((rule) => `sentinel ${rule}\n`),
    );
    return [join(dir, "conf"), "--sentinel", ...common(dir, port), "--requirepass", "watch"];
  });

  const pem = await readFile(identity);
  const tls = { ca: await readFile(ca), cert: pem, key: pem };
  const atReplica = new Redis({ host: LOOPBACK, port: replica.port, password: "data", tls }).on("error", () => {});
  // The first of the sentinels that are named is away.
  const sentinels = `${LOOPBACK}:${await getPort({ host: LOOPBACK })},${sentinel.host}`;
  return {
    url: `rediss+sentinel://:data@${sentinels}/main?sentinelPassword=watch&${tlsQuery(certificates)}`,
    plainUrl: `rediss://:data@${primary.host}?${tlsQuery(certificates)}`,
    primary,
    atReplica,
    async [Symbol.asyncDispose]() {
      atReplica.disconnect();
      await killAll([primary, replica, sentinel])();
    },
  };
}
