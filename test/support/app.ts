import { pino } from "pino";
import { expect, inject } from "vitest";
import { startIngress } from "../../services/ingress/start.ts";
import { startWorker } from "../../services/worker/start.ts";
import { readSettings, requiring } from "../../shared/config.ts";
import { openRuntime } from "../../shared/runtime/runtime.ts";
import { apiClient } from "./api.ts";
import { borrowDatabase, databaseOn, newDatabaseName } from "./databases.ts";
import { type Script, startWorld, type World } from "./world.ts";

export const ORG = "acme";

/** Settings for a Pawl with a database of its own, whose model, tools and Slack are the world's. */
export function testEnv(world: World, { mongoUrl = inject("mongoUrl"), redisUrl = inject("redisUrl") } = {}) {
  return {
    PORT: "0",
    MONGODB_URI: databaseOn(mongoUrl, newDatabaseName()),
    REDIS_URL: redisUrl,
    PAWL_SECRET: "a secret for tests, of 32 or more characters",
    OPENAI_BASE_URL: `${world.url}/v1`,
    OPENAI_API_KEY: "sk-operator-key",
    PAWL_SHARED_KEY_ORGS: "*",
    PAWL_ALLOW_HOSTS: world.host,
    SLACK_API_URL: `${world.url}/slack/`,
  };
}

interface Options extends Script {
  env?: Record<string, string>;
  /** As under `pawl dev`. */
  keyless?: boolean;
  /** As under `pawl dev` with no SMTP: takes the link that an email would have held. */
  showLink?: (to: string, link: string) => void;
  /** Without one, runs wait until `addWorker` is called. */
  worker?: boolean;
}

/** An ingress and a worker in this process, on real stores, and the world around them. */
export async function startTestApp({ env: extra, keyless = true, showLink, worker = true, ...script }: Options = {}) {
  const world = await startWorld(script);
  const database = extra?.MONGODB_URI || extra?.REDIS_URL ? undefined : await borrowDatabase();
  const env = { ...testEnv(world), ...(database && { MONGODB_URI: database.uri }), ...extra };
  const config = { ...requiring(readSettings(env), "PAWL_SECRET", "MONGODB_URI", "REDIS_URL"), keyless, showLink };
  const logs: string[] = [];
  const log = pino({ level: "debug" }, { write: (line) => logs.push(line) });

  const runtime = await openRuntime(config, log);
  const ingress = await startIngress(runtime);
  const api = apiClient(ingress.url, { "x-org-id": ORG });
  const workers = new Set<() => Promise<void>>();

  /** A worker that shares no memory with the ingress or with other workers. Gives the function that stops it. */
  async function addWorker() {
    const own = await openRuntime(config, log);
    const service = startWorker(own);
    const stop = async () => {
      workers.delete(stop);
      await service.stop();
      await own.close();
    };
    workers.add(stop);
    return stop;
  }
  const stopWorkers = () => Promise.all([...workers].map((stop) => stop()));
  if (worker) await addWorker();

  return {
    ...api,
    world,
    env,
    logs,
    runtime,
    addWorker,
    stopWorkers,

    /** Defines an HTTP action on the world's `/NAME`, and gives what lists it in a step's `tools`. */
    async action(name: string, fields = {}) {
      await api.ok("POST", "/actions", {
        action_name: name,
        kind: "http",
        http_method: "GET",
        url: `${world.url}/${name}`,
        ...fields,
      });
      return { type: "action", name };
    },

    /** Runs one ReAct step until it pauses or ends, and gives its status. */
    async run(properties = {}, input: unknown = {}) {
      return api.ok("POST", `/workflows/${await api.workflow(properties)}/execute?wait=60`, input);
    },

    async [Symbol.asyncDispose]() {
      await world[Symbol.asyncDispose]();
      await Promise.all([ingress.stop(), stopWorkers()]);
      await runtime.close();
      database?.giveBack();
      expect(world.problems).toEqual([]);
    },
  };
}

export type TestApp = Awaited<ReturnType<typeof startTestApp>>;
