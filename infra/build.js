// Installs what the lockfile names if any of it is missing, then compiles. A fresh clone runs this
// before anything is installed, so it is plain JavaScript with no dependency.
import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readFileSync, realpathSync, rmSync } from "node:fs";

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

/**
 * To install from a git URL, npm runs `npm install` in a temporary clone. Under `--global` that inherits the flag,
 * and replaces the real destination with a link to the clone, which is then deleted. Anything unpacked there meanwhile
 * is lost too, which is why package.json bundles one small dependency: npm unpacks a package that has a bundle first,
 * and alone.
 */
function restoreGlobalDestination() {
  const destination = `${process.env.npm_config_global_prefix}/lib/node_modules/pawl`;
  if (!existsSync(destination) || realpathSync(destination) !== process.cwd()) return;
  rmSync(destination);
  mkdirSync(destination);
}

const bin = readJson("package.json").bin.pawl;
// In a checkout, each `npx pawl` prepares the package again, which would take dist/ from under a running Pawl.
if (process.env.npm_command === "exec" && existsSync(bin)) process.exit(0);

const isGitInstall = "_PACOTE_NO_PREPARE_" in process.env;
if (isGitInstall) restoreGlobalDestination();
if (!isInstalled()) {
  console.error("Installing dependencies");
  // The flags overrule what NODE_ENV or an outer `npm install --global` would imply. No dependency needs its scripts.
  run("npm ci --include=dev --global=false --ignore-scripts --no-audit --no-fund --loglevel=error");
}
rmSync("dist", { recursive: true, force: true });
run("tsc");
run("vite build services/console --logLevel warn");
chmodSync(bin, 0o755);
