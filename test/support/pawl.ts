// The built Pawl, for whatever runs it as a process.
import { fileURLToPath } from "node:url";
import { SCOPES } from "../../shared/api/route.ts";
import { openStore } from "../../shared/store/store.ts";

export const PAWL = fileURLToPath(new URL("../../dist/services/cli/pawl.js", import.meta.url));

export const READY_LINES = { dev: "Pawl is listening", ingress: "ingress listening", worker: "worker started" };

/** What the user's shell sets for their own Pawl must not change what is measured. */
export function usersSettingsUnset(): NodeJS.ProcessEnv {
  const names = Object.keys(process.env).filter((name) => /^(PAWL_|OPENAI_|OTEL_|SMTP_|LOG_LEVEL$)/.test(name));
  return Object.fromEntries(names.map((name) => [name, undefined]));
}

/** An API key with every scope for each organisation. */
export async function createKeys(mongoUri: string, ...orgs: string[]): Promise<string[]> {
  const store = await openStore(mongoUri);
  return Promise.all(orgs.map((org) => store.keys.create(org, SCOPES))).finally(store.close);
}
