// An app whose organisations have files, and a model that makes the calls that its objective lists.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "vitest";
import { apiClient } from "./api.ts";
import { answers, callsTools, toolCall } from "./replies.ts";
import { sharedApp } from "./scenes.ts";
import type { Wire } from "./valid-history.ts";
import { type Responder, type Script, turnOf } from "./world.ts";

/** An objective for `obedient`. Each turn is a list of calls, each `[name, arguments]`. */
export const orders = (...turns: [string, object][][]) => JSON.stringify(turns);

const obedient: Responder = (request) => {
  const asked = request.body.messages.find(({ role }: Wire) => role === "user").content;
  const calls = asked.startsWith("[") ? JSON.parse(asked)[turnOf(request)] : undefined;
  return calls ? callsTools(...calls.map(([name, args]: Wire) => toolCall(name, args))) : answers("Done.");
};

export function appWithWorkspaces(script: Script = {}, env = {}) {
  const root = mkdtempSync(join(tmpdir(), "pawl-files-"));
  const app = sharedApp({ replies: obedient, ...script, env: { PAWL_WORKSPACE_DIR: root, ...env } });
  afterAll(() => rmSync(root, { recursive: true }));
  let made = 0;

  /** A new organisation with these files. */
  function organisation(files: Record<string, string | Buffer> = {}) {
    const org = `org-${++made}`;
    const at = (path: string) => join(root, org, path);
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(at(path)), { recursive: true });
      writeFileSync(at(path), content);
    }
    return {
      ...apiClient(app.url, { "x-org-id": org }),
      org,
      at,
      read: (path: string) => readFileSync(at(path), "utf8"),
    };
  }
  return { app, root, organisation };
}
