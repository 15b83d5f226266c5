import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { Express, RequestHandler } from "express";
import staticGzip from "express-static-gzip";
import { Refusal } from "../../shared/errors.ts";

export const CONSOLE_FILES: string = join(
  createRequire(import.meta.url).resolve("pawl/package.json"),
  "../dist/console",
);

const HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "font-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join("; "),
  "x-content-type-options": "nosniff",
  "referrer-policy": "same-origin",
};

const protectPages: RequestHandler = (_, response, next) => {
  response.set(HEADERS);
  next();
};

/** An asset's name holds its hash, so it never changes. Any other path is a page, which the app draws. */
export function serveConsole(app: Express): void {
  app.get("/", (_, response) => response.redirect("/console/"));
  app.use("/console", protectPages);
  const serveStatic = { immutable: true, maxAge: "1y", redirect: false };
  app.use("/console/assets", staticGzip(join(CONSOLE_FILES, "assets"), { index: false, serveStatic }));
  app.get(/^\/console(?!\/assets\/)(\/|$)/, (_, response) => {
    if (!existsSync(CONSOLE_FILES)) throw new Refusal("not_found", "The console is not built: run `npm run build`.");
    response.sendFile("index.html", { root: CONSOLE_FILES, headers: { "cache-control": "no-cache" } });
  });
}
