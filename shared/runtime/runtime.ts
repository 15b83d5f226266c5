import { setTimeout as sleep } from "node:timers/promises";
import type { Config } from "../config.ts";
import type { Logger } from "../log.ts";
import { type Observers, openObservers } from "../observe/open.ts";
import { Permits } from "../queue/permits.ts";
import { StepQueue } from "../queue/queue.ts";
import { connect, firstTry, IMPATIENT, type RedisPlace } from "../queue/redis.ts";
import { Sentinel } from "../queue/sentinel.ts";
import { SideLines } from "../queue/side-lines.ts";
import { Signals } from "../queue/signals.ts";
import { Cipher } from "../secrets/cipher.ts";
import { Links } from "../secrets/links.ts";
import { isUnreachable } from "../store/mongo.ts";
import { openStore, type Store } from "../store/store.ts";
import { messageOf } from "../text.ts";
import { Catalog } from "./catalog.ts";

/** What an ingress and a worker both stand on. */
export interface Runtime extends Observers {
  config: Config;
  log: Logger;
  store: Store;
  redis: RedisPlace;
  queue: StepQueue;
  signals: Signals;
  sentinel: Sentinel;
  sideLines: SideLines;
  permits: Permits;
  cipher: Cipher;
  links: Links;
  catalog: Catalog;
  close(): Promise<void>;
}

/** An ingress or a worker that is up. */
export interface Service {
  /** Takes no new work, and resolves when the work in hand is done. */
  stop(): Promise<void>;
}

export function together(services: Service[]): Service {
  return { stop: async () => void (await Promise.all(services.map((service) => service.stop()))) };
}

/** Waits for MongoDB, without which nothing can be done, but not for Redis. */
export async function openRuntime(config: Config, log: Logger): Promise<Runtime> {
  const store = await openStoreWhenUp(config.MONGODB_URI, log);
  const redis = { url: config.REDIS_URL, prefix: `pawl:${store.name}`, log };
  const commands = connect(redis, IMPATIENT);
  const signals = new Signals(commands, redis);
  const cipher = new Cipher(config.PAWL_SECRET, config.PAWL_SECRET_PREVIOUS);
  const catalog = new Catalog(store, signals, cipher, config);
  await firstTry(commands);
  const observers = await openObservers({ config, log, store, catalog });

  return {
    config,
    log,
    store,
    redis,
    queue: new StepQueue(commands, redis),
    signals,
    sentinel: new Sentinel(commands, redis.prefix),
    sideLines: new SideLines({ redis: commands, prefix: redis.prefix }),
    permits: new Permits({ redis: commands, prefix: redis.prefix }, config.PAWL_CONCURRENCY),
    cipher,
    links: new Links(config),
    catalog,
    ...observers,
    async close() {
      await observers.observer?.close();
      signals.close();
      await commands.quit().catch(() => commands.disconnect());
      await store.close();
    },
  };
}

async function openStoreWhenUp(uri: string, log: Logger): Promise<Store> {
  for (;;) {
    try {
      return await openStore(uri);
    } catch (error) {
      if (!isUnreachable(error)) throw error;
      log.warn(`Waiting for MongoDB (MONGODB_URI): ${messageOf(error)}`);
      await sleep(500);
    }
  }
}
