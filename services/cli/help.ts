// What `--help` says after a command's options: the settings that it reads, and examples.
import type { Command } from "commander";
import type { Settings } from "../../shared/config.ts";

type Setting = Exclude<keyof Settings, `OTEL_${string}`> | "OTEL_*" | "PAWL_CACHE_DIR" | "PAWL_URL" | "PAWL_API_KEY";
type Meanings = Partial<Record<Setting, string>>;

const EITHER_ROLE = {
  MONGODB_URI: "the MongoDB that holds the runs (needed)",
  REDIS_URL: "the Redis that holds the queue (needed)",
  PAWL_SECRET: "32 or more characters that encrypt secrets and sign links (needed)",
  PAWL_SECRET_PREVIOUS: "the secret before it, while that is being changed",
  PAWL_PUBLIC_URL: "the address in links (default: http://HOST:PORT)",
  HOST: "the address to listen on (default: 127.0.0.1)",
  PAWL_DEFAULT_MODEL: "for a step that names none",
  SMTP_URL: "the server that sends approvals by email",
  SLACK_API_URL: "in place of Slack's own",
  PAWL_DRAIN_SECONDS: "how long SIGTERM waits for the work in hand",
  PAWL_METRICS_PORT: "serves metrics and health",
  "OTEL_*": "OpenTelemetry's settings, which switch on spans",
  LOG_LEVEL: "from trace to fatal, or silent",
} satisfies Meanings;

const INGRESS = {
  PORT: "the API's port (default: 3009)",
  PAWL_REQUESTS_PER_SECOND: "what one key or trigger may send to it",
  ...EITHER_ROLE,
} satisfies Meanings;

const WORKER = {
  ...EITHER_ROLE,
  SMTP_FROM: "the sender of emails",
  OPENAI_BASE_URL: "the default provider (default: OpenAI)",
  OPENAI_API_KEY: "its key",
  OPENAI_REQUESTS_PER_MINUTE: "that key's limit of requests",
  OPENAI_TOKENS_PER_MINUTE: "that key's limit of tokens",
  PAWL_SHARED_KEY_ORGS: "who may spend that key: a comma list, or *",
  PAWL_ALLOW_HOSTS: "private addresses that tools may reach: host, host:port or CIDR",
  PAWL_TOOL_ORGS: "stands in for --tool-orgs",
  PAWL_CONCURRENCY: "how many steps it makes at once",
  PAWL_RETENTION_DAYS: "deletes runs that ended this long ago",
  PAWL_WORKSPACE_DIR: "agents' files, on a disk that all workers share",
  PAWL_DATA_DIR: "holds agents' files unless that is set",
} satisfies Meanings;

/** `pawl dev` reads every setting of a server, so a new one does not compile until it is explained here. */
const DEV: Omit<Required<Meanings>, "PAWL_URL" | "PAWL_API_KEY"> = {
  ...INGRESS,
  ...WORKER,
  MONGODB_URI: "a MongoDB to use in place of a local one",
  REDIS_URL: "a Redis to use in place of a local one",
  PAWL_SECRET: "encrypts secrets and signs links (default: one that is made and kept)",
  PAWL_PUBLIC_URL: "the address in links; with it, every request needs a key",
  PAWL_SHARED_KEY_ORGS: "who may spend that key (default: all)",
  PAWL_DATA_DIR: "holds the local stores' data, the secret and agents' files",
  PAWL_CACHE_DIR: "holds MongoDB and Redis, if they have to be fetched",
};

export const READS = {
  dev: DEV,
  ingress: INGRESS,
  worker: WORKER,
  admin: {
    MONGODB_URI: "the MongoDB to work on (default: that of a running `pawl dev`)",
    PAWL_DATA_DIR: "the data folder of that `pawl dev`",
  },
  remote: {
    PAWL_URL: "the ingress to call (default: a local `pawl dev`)",
    PAWL_API_KEY: "a key from `pawl keys create` (default: none, as the organisation `local`)",
    PORT: "the port of that `pawl dev` (default: 3009)",
  },
} satisfies Record<string, Meanings>;

/** For `addHelpText`. It is laid out as the options are, to the terminal's width. */
export function helpOf(settings: Meanings, ...examples: string[]): (context: { command: Command }) => string {
  return ({ command }) => {
    const help = command.createHelp();
    help.prepareContext({ helpWidth: process.stdout.columns });
    const width = Math.max(...Object.keys(settings).map(({ length }) => length));
    const rows = Object.entries(settings).map(([name, meaning]) => help.formatItem(name, width, meaning, help));
    return [
      ...(rows.length > 0 ? ["", "Settings, from the environment:", ...rows] : []),
      "",
      "Examples:",
      ...examples.map((example) => `  ${example}`),
    ].join("\n");
  };
}
