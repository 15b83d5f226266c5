import { listeningUrl } from "../../shared/config.ts";
import { Dispatchers } from "../../shared/net/dispatchers.ts";
import { Consumer } from "../../shared/queue/consumer.ts";
import { partOfHeap, Room } from "../../shared/room.ts";
import { type Runtime, type Service, together } from "../../shared/runtime/runtime.ts";
import { startCouriers } from "./deliveries/courier.ts";
import { Desk } from "./desk.ts";
import { Pacer } from "./limits/pacer.ts";
import { Throttle } from "./limits/throttle.ts";
import { McpSessions } from "./mcp/sessions.ts";
import { LiveTokens } from "./models/live.ts";
import { startBatchTender } from "./rounds/batch-tender.ts";
import { startJanitor } from "./rounds/janitor.ts";
import { startScheduler } from "./rounds/scheduler.ts";
import { startSweeper } from "./rounds/sweeper.ts";
import { Toolbox } from "./toolbox/toolbox.ts";

export { Toolbox };

export function startWorker(runtime: Runtime, toolbox?: Toolbox): Service {
  const { config, queue, redis, log } = runtime;
  const dispatchers = new Dispatchers(config.PAWL_ALLOW_HOSTS);
  const mcp = new McpSessions(dispatchers);
  const stopping = new AbortController();
  const context = {
    ...runtime,
    toolbox,
    dispatchers,
    mcp,
    heavyReplies: new Room(partOfHeap(1 / 8)),
    live: new LiveTokens(runtime.signals),
    throttle: new Throttle(runtime),
    pacer: new Pacer(runtime),
    draining: stopping.signal,
  };
  const desk = new Desk(context);
  const consumer = new Consumer(redis, queue, config.PAWL_CONCURRENCY, (job) => desk.take(job));
  const rounds = together([
    startSweeper(runtime),
    startScheduler(runtime),
    startBatchTender(runtime),
    startJanitor(runtime, stopping.signal),
    context.pacer.start(context.throttle),
    startCouriers(context),
  ]);
  if (config.SMTP_URL && !config.PAWL_PUBLIC_URL && !config.listeningAt) {
    log.warn(`PAWL_PUBLIC_URL is not set, so links in emails will point to ${listeningUrl(config)}`);
  }
  log.info({ concurrency: config.PAWL_CONCURRENCY }, "worker started");

  return {
    async stop() {
      stopping.abort();
      const closed = consumer.drain();
      await Promise.all([rounds.stop(), desk.close()]);
      // With Redis away BullMQ would wait for ever to hand back its jobs, and the steps themselves are done.
      if (await queue.isReachable()) await Promise.all([closed, desk.close()]);
      consumer.disconnect();
      toolbox?.close();
      await mcp.close();
      await dispatchers.close();
    },
  };
}
