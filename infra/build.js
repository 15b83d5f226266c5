// Installs what the lockfile names if any of it is missing, then compiles. A fresh clone runs this
// before anything is installed, so it is plain JavaScript with no dependency.
import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, rmSync } from "node:fs";

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

function isInstalled() {
  const record = "node_modules/.package-lock.json";
  const installed = existsSync(record) ? readJson(record).packages : {};
  const wanted = Object.entries(readJson("package-lock.json").packages);
  return wanted.every(([path, { version, optional }]) => !path || optional || installed[path]?.version === version);
}

/** Prints to standard error, which leaves standard output to the command that follows. */
function run(command) {
  const { status } = spawnSync(command, { shell: true, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

if (!isInstalled()) {
  console.error("Installing dependencies");
  // The flags overrule what NODE_ENV or an outer `npm install --global` would imply. No dependency needs its scripts.
  run("npm ci --include=dev --global=false --ignore-scripts --no-audit --no-fund --loglevel=error");
}
rmSync("dist", { recursive: true, force: true });
run("tsc");
chmodSync(readJson("package.json").bin.pawl, 0o755);
