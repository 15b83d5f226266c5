import mongoose, { type Connection, type ConnectOptions } from "mongoose";
import { BatchRows } from "./batch-rows.ts";
import { Batches } from "./batches.ts";
import { Census } from "./census.ts";
import { CodeTools } from "./code-tools.ts";
import { Definitions } from "./definitions.ts";
import { Deliveries } from "./deliveries.ts";
import type { Tombstone } from "./documents.ts";
import { mendDriver } from "./driver-fix.ts";
import { Keys } from "./keys.ts";
import { Ledgers } from "./ledgers.ts";
import { Lines } from "./lines.ts";
import { defineModels } from "./models.ts";
import { type Collection, collectionOf, createIndexes } from "./mongo.ts";
import { Plans } from "./plans.ts";
import { Results } from "./results.ts";
import { Runs } from "./runs.ts";
import { Schedules } from "./schedules.ts";
import { Tallies } from "./tallies.ts";
import { Tombstones } from "./tombstones.ts";
import { Traces } from "./traces.ts";
import { Versions } from "./versions.ts";

export interface Store {
  /** The database's name, which also keeps installations apart in a shared Redis. */
  name: string;
  runs: Runs;
  tombstones: Tombstones;
  lines: Lines;
  traces: Traces;
  tallies: Tallies;
  plans: Plans;
  results: Results;
  definitions: Definitions;
  versions: Versions;
  schedules: Schedules;
  codeTools: CodeTools;
  keys: Keys;
  deliveries: Deliveries;
  census: Census;
  batches: Batches;
  ledgers: Ledgers;
  batchRows: BatchRows;
  ping(): Promise<void>;
  close(): Promise<void>;
}

const OPTIONS: ConnectOptions = {
  // Nothing that was acknowledged or read may roll back. Under the names that a URI uses, these overrule it.
  w: "majority",
  journal: true,
  readConcernLevel: "majority",
  readPreference: "primary",
  // An outage must show within seconds, where the defaults would wait for half a minute or for ever.
  serverSelectionTimeoutMS: 2_000,
  connectTimeoutMS: 2_000,
  socketTimeoutMS: 4_000,
  waitQueueTimeoutMS: 2_000,
  bufferCommands: false,
  autoCreate: false,
  autoIndex: false,
  ignoreUndefined: true,
};

mendDriver();

const NAMES_DATABASE = /^[^/]+\/\/[^/]+\/[^?]/;

export async function openStore(uri: string): Promise<Store> {
  const connection = mongoose.createConnection();
  try {
    await connection.openUri(uri, { ...OPTIONS, ...(!NAMES_DATABASE.test(uri) && { dbName: "pawl" }) });
    return await storeOn(connection);
  } catch (error) {
    await connection.destroy();
    throw error;
  }
}

async function storeOn(connection: Connection): Promise<Store> {
  const models = defineModels(connection);
  // Uniqueness cannot be relied on until the indexes stand.
  await Promise.all(Object.values(models).map(createIndexes));
  const versions = new Versions(models.versions);
  const tallies = new Tallies(collectionOf(models.tallies));
  return {
    name: connection.name,
    tombstones: new Tombstones(collectionOf(models.runs) as unknown as Collection<Tombstone>),
    lines: new Lines(collectionOf(models.lines)),
    runs: new Runs(collectionOf(models.runs), tallies),
    tallies,
    traces: new Traces(collectionOf(models.traces)),
    plans: new Plans(models.plans),
    results: new Results(models.results),
    definitions: new Definitions(models.definitions, versions),
    versions,
    schedules: new Schedules(collectionOf(models.definitions)),
    codeTools: new CodeTools(models.tools),
    keys: new Keys(models.keys),
    deliveries: new Deliveries(collectionOf(models.deliveries)),
    census: new Census(collectionOf(models.runs), collectionOf(models.deliveries)),
    // A read, since a router answers `ping` by itself while its shards are away.
    ping: async () => void (await collectionOf(models.runs).findOne({ _id: "" })),
    ledgers: new Ledgers(collectionOf(models.batches)),
    batches: new Batches(collectionOf(models.batches), collectionOf(models.receipts)),
    batchRows: new BatchRows(collectionOf(models.runs)),
    close: () => tallies.flush().then(() => connection.destroy()),
  };
}
