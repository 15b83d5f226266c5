import { Redis } from "ioredis";
import type { mongo } from "mongoose";
import { infoField } from "../support/stores.ts";

/** What the stores say of their clients: the connections open now, and the work done since they started. */
export interface StoreCounts {
  mongoConnections: number;
  mongoOperations: number;
  mongoDocumentsRead: number;
  redisConnections: number;
  redisCommands: number;
}

export async function countStores(database: mongo.MongoClient, redisUrl: string): Promise<StoreCounts> {
  const { connections, opcounters, metrics } = await database.db().admin().serverStatus();
  const { insert, query, update, delete: remove, getmore, command } = opcounters;
  const redis = new Redis(redisUrl);
  const info = await redis.info().finally(() => redis.disconnect());
  return {
    mongoConnections: connections.current,
    mongoOperations: insert + query + update + remove + getmore + command,
    mongoDocumentsRead: metrics.queryExecutor.scannedObjects,
    redisConnections: infoField(info, "connected_clients"),
    redisCommands: infoField(info, "total_commands_processed"),
  };
}
