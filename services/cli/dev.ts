import { startLocalStores } from "../../infra/stores/local.ts";
import type { Config, Settings } from "../../shared/config.ts";
import { EVERY_ORG } from "../../shared/ids.ts";
import { messageOf } from "../../shared/text.ts";
import { startIngress } from "../ingress/start.ts";
import { startWorker } from "../worker/start.ts";
import { DEMO_REVIEWER, playDemo } from "./demo.ts";
import { startDemoShop } from "./demo-shop.ts";
import { keptSecret } from "./kept-secret.ts";
import { serve } from "./roles.ts";
import { openToolbox, type ToolFlags } from "./tools.ts";

export async function runDev(settings: Settings, withDemo: boolean, flags: ToolFlags): Promise<void> {
  const toolbox = await openToolbox(settings, flags, [EVERY_ORG]);
  const { PAWL_DATA_DIR: dataDir, MONGODB_URI: mongoUri, REDIS_URL: redisUrl } = settings;
  const stores = await startLocalStores({ dataDir, mongoUri, redisUrl, say: console.log });
  try {
    const shop = withDemo ? await startDemoShop() : undefined;
    const config: Config = {
      ...settings,
      MONGODB_URI: stores.mongoUri,
      REDIS_URL: stores.redisUrl,
      PAWL_SECRET: settings.PAWL_SECRET ?? (await keptSecret(dataDir)),
      PAWL_SHARED_KEY_ORGS: settings.PAWL_SHARED_KEY_ORGS.length > 0 ? settings.PAWL_SHARED_KEY_ORGS : [EVERY_ORG],
      PAWL_ALLOW_HOSTS: [...settings.PAWL_ALLOW_HOSTS, ...(shop ? [shop.allowRule] : [])],
      // Under the demo, the run's own log lines would break up its story.
      LOG_LEVEL: withDemo && !process.env.LOG_LEVEL ? "warn" : settings.LOG_LEVEL,
      keyless: !settings.PAWL_PUBLIC_URL,
      showLink: settings.SMTP_URL ? undefined : showLink,
    };
    await serve(config, async (runtime) => {
      await toolbox?.register(runtime);
      const ingress = await startIngress(runtime);
      const worker = startWorker(runtime, toolbox);
      console.log(`Pawl is listening on ${ingress.url}, with its data in ${dataDir}. Ctrl-C stops it.`);
      console.log(`The console is at ${ingress.url}/console/`);
      if (shop)
        playDemo(runtime, ingress.url, shop.url).catch((error) =>
          console.error(`The demo failed: ${messageOf(error)}`),
        );
      return [ingress, worker];
    });
  } finally {
    await stores.stop();
  }
}

/** The demo prints its own link, where its story has a place for it. */
function showLink(to: string, link: string): void {
  if (to !== DEMO_REVIEWER) console.log(`SMTP_URL is not set, so here is the link for ${to}: ${link}`);
}
