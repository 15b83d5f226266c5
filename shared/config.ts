import { resolve } from "node:path";
import envPaths from "env-paths";
import { z } from "zod";
import { refuseIfAny } from "./errors.ts";
import { EVERY_ORG, ORG_ID, ORG_ID_RULE } from "./ids.ts";
import { LIMITS } from "./limits.ts";
import { type AllowRule, parseAllowRule } from "./net/allow-list.ts";
import { tracingSettings } from "./observe/settings.ts";
import { readRedisUrl } from "./queue/redis-url.ts";
import { messageOf } from "./text.ts";
import { check, modelName } from "./workflow/fields.ts";

const list = z.string().transform((text) =>
  text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean),
);
export const orgList = list.refine(
  (orgs) => orgs.every((org) => org === EVERY_ORG || ORG_ID.test(org)),
  `must be * or a comma list of organisations: ${ORG_ID_RULE}`,
);
const whole = (min: number, max: number): z.ZodType<number, unknown> => {
  const message = `must be a whole number from ${min} to ${max}`;
  return z.coerce.number(message).int(message).min(min, message).max(max, message);
};
const httpUrl = z.url({ protocol: /^https?$/, error: "must be an http:// or https:// address" });
const secret = z.string().min(32, "must be 32 characters or more: make one with `openssl rand -hex 32`");

const KEEP_FOR = "must be a number of days above 0: to keep runs for ever, unset it";

const allowRules = list.transform((items, context): AllowRule[] =>
  items.flatMap((item) => {
    const rule = parseAllowRule(item);
    if (!rule) context.addIssue(`"${item}" is not host, host:port or a CIDR range, with an optional ORG= before it`);
    return rule ?? [];
  }),
);

const redisUrl = z.string().superRefine((text, context) => {
  try {
    readRedisUrl(text);
  } catch (error) {
    context.addIssue(messageOf(error));
  }
});

const settingsSchema = z.object({
  PORT: whole(0, 65_535).default(3009),
  HOST: z.string().default("127.0.0.1"),
  PAWL_PUBLIC_URL: httpUrl.optional(),
  MONGODB_URI: z
    .string()
    .regex(/^mongodb(\+srv)?:\/\//, "must start with mongodb:// or mongodb+srv://")
    .optional(),
  REDIS_URL: redisUrl.optional(),
  PAWL_SECRET: secret.optional(),
  PAWL_SECRET_PREVIOUS: secret.optional(),
  OPENAI_BASE_URL: httpUrl.default("https://api.openai.com/v1"),
  OPENAI_API_KEY: z.string().trim().optional(),
  OPENAI_REQUESTS_PER_MINUTE: whole(1, 1e12).optional(),
  OPENAI_TOKENS_PER_MINUTE: whole(1, 1e12).optional(),
  PAWL_DEFAULT_MODEL: modelName.default("gpt-5-mini"),
  PAWL_SHARED_KEY_ORGS: list.default([]),
  PAWL_TOOL_ORGS: orgList.optional(),
  PAWL_ALLOW_HOSTS: allowRules.default([]),
  PAWL_REQUESTS_PER_SECOND: whole(1, 1e9).default(LIMITS.requestsPerSecond),
  PAWL_CONCURRENCY: whole(1, 100_000).default(256),
  PAWL_DRAIN_SECONDS: whole(0, 86_400).default(30),
  PAWL_DATA_DIR: z
    .string()
    .transform((path) => resolve(path))
    .default(envPaths("pawl", { suffix: "" }).data),
  PAWL_WORKSPACE_DIR: z
    .string()
    .transform((path) => resolve(path))
    .optional(),
  LOG_LEVEL: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["trace", "debug", "info", "warn", "error", "fatal", "silent"]))
    .default("info"),
  SMTP_URL: z.url({ protocol: /^smtps?$/, error: "must be an smtp:// or smtps:// address" }).optional(),
  SMTP_FROM: z.string().includes("@", "must hold an email address").default("Pawl <pawl@localhost>"),
  SLACK_API_URL: httpUrl.default("https://slack.com/api/"),
  PAWL_METRICS_PORT: whole(0, 65_535).optional(),
  ...tracingSettings,
  PAWL_RETENTION_DAYS: z.coerce.number(KEEP_FOR).positive(KEEP_FOR).optional(),
});

export type Settings = z.output<typeof settingsSchema>;

const HOW_TO_SET = {
  MONGODB_URI: "set it to your MongoDB, such as mongodb://127.0.0.1:27017/pawl",
  REDIS_URL: "set it to your Redis, such as redis://127.0.0.1:6379",
  PAWL_SECRET: "make one with `openssl rand -hex 32`, and give every process the same",
};

type Essential = keyof typeof HOW_TO_SET;
export type With<Names extends Essential> = Settings & Record<Names, string>;

/** What an ingress or a worker runs on. */
export type Config = With<Essential> & {
  /** `pawl dev` with no public address: a request from this machine may name its organisation without a key. */
  keyless?: boolean;
  /** Set once this process's ingress is up. With PORT=0 nothing else tells the port, which links need. */
  listeningAt?: string;
  /** `pawl dev` with no SMTP_URL: takes the link that an email would have held. */
  showLink?: (to: string, link: string) => void;
};

/** Where the outside world reaches the ingress, with no slash at its end. */
export function publicUrl(config: Config): string {
  return (config.PAWL_PUBLIC_URL ?? config.listeningAt ?? listeningUrl(config)).replace(/\/+$/, "");
}

export function listeningUrl({ HOST, PORT }: Pick<Settings, "HOST" | "PORT">): string {
  return `http://${HOST.includes(":") ? `[${HOST}]` : HOST}:${PORT}`;
}

/** Reads the environment, where an empty value counts as unset. Throws a Refusal that names each bad setting. */
export function readSettings(env: NodeJS.ProcessEnv): Settings {
  const given = Object.fromEntries(Object.entries(env).filter(([, value]) => value !== ""));
  return check(settingsSchema, given, "settings");
}

export function requiring<Names extends Essential>(settings: Settings, ...names: Names[]): With<Names> {
  refuseIfAny(
    names.flatMap((name) => (settings[name] ? [] : { field: name, message: `is not set: ${HOW_TO_SET[name]}` })),
  );
  return settings as With<Names>;
}
