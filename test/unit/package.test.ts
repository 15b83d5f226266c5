import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { READS } from "../../services/cli/help.ts";

const ROOT = join(import.meta.dirname, "../..");
const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const manifest = JSON.parse(read("package.json"));

test("one small dependency is bundled, without which a global install from a git URL loses them all", () => {
  expect(manifest.bundleDependencies, "infra/build.js says why").toEqual(["escape-html"]);
});

test("the dependencies are exactly the packages that the shipped code imports", () => {
  const imported = ["services", "shared", "infra"]
    .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((name) => `${folder}/${name}`))
    .filter((path) => path.endsWith(".ts") && !path.startsWith("services/console/"))
    .flatMap((path) => [
      ...read(path).matchAll(/(?:^(?:import|export|\}).* from |\bimport\()"((?:@[\w-]+\/)?\w[\w.-]*)["/]/gm),
    ])
    .map(([, name]) => name);
  expect([...new Set(imported)].sort()).toEqual(Object.keys(manifest.dependencies).sort());
});

test("the lock file leaves the registry to whoever installs", () => {
  expect(read("package-lock.json")).not.toContain('"resolved"');
});

test("`npx pawl` in a checkout that is built leaves the build alone", () => {
  const cwd = mkdtempSync(join(tmpdir(), "pawl-checkout-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ bin: { pawl: "built.js" } }));
  writeFileSync(join(cwd, "built.js"), "");
  const prepare = (npm_command: string) =>
    execFileSync(process.execPath, [join(ROOT, "infra/build.js")], { cwd, env: { npm_command }, stdio: "pipe" });
  expect(() => prepare("exec")).not.toThrow();
  // Any other command goes on to install, for which this folder has no lock file.
  expect(() => prepare("pack")).toThrow("package-lock.json");
});

test("the compose file passes on every setting that its containers do not fix", () => {
  const fixed = ["PORT", "PAWL_DATA_DIR", "PAWL_WORKSPACE_DIR", "PAWL_DRAIN_SECONDS", "PAWL_TOOL_ORGS", "OTEL_*"];
  const passed = Object.keys(parse(read("docker-compose.yml"))["x-settings"]);
  const settings = Object.keys({ ...READS.ingress, ...READS.worker });
  expect(settings.filter((name) => ![...passed, ...fixed].includes(name))).toEqual([]);
});
