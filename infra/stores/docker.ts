import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type { Store } from "./catalogue.ts";
import type { Command } from "./server.ts";

export function dockerAnswers(): Promise<boolean> {
  return promisify(execFile)("docker", ["info"], { timeout: 10_000 }).then(
    () => true,
    () => false,
  );
}

/** Runs one store of docker-compose.yml in the foreground, where SIGTERM stops its container. */
export function composeCommand(store: Store, dir: string, port: number): Command {
  const root = dirname(createRequire(import.meta.url).resolve("pawl/package.json"));
  const files = ["docker-compose.yml", "infra/stores/compose.local.yml"].flatMap((file) => [
    "--file",
    join(root, file),
  ]);
  const project = `pawl-dev-${createHash("sha256").update(dir).digest("hex").slice(0, 8)}`;
  return {
    program: "docker",
    args: ["compose", "--project-name", project, ...files, "up", "--force-recreate", store.service],
    // Compose wants the secret even when it starts no service that reads it. This one is too short for Pawl to accept.
    env: { PAWL_SECRET: "unused", STORE_DIR: dir, STORE_PORT: `${port}` },
  };
}
