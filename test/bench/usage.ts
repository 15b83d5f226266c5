import { existsSync, readdirSync, readFileSync } from "node:fs";
import { MONGO, REDIS } from "../../infra/stores/catalogue.ts";

export interface Usage {
  cpuMs: number;
  peakRssMb: number;
}

/** Linux counts CPU time in hundredths of a second. */
const TICK_MS = 10;
const SAMPLE_MS = 100;

/** Meters Pawl and its stores until the function that it gives is called. That gives nothing if /proc cannot see them. */
export function meterUsage(): () => Usage | undefined {
  const servers = findServers();
  const isSeen = [MONGO, REDIS].every(({ program }) => servers.some((pid) => stat(pid).program === program));
  if (!isSeen) return () => undefined;

  const total = (read: (pid: string) => number): number => servers.reduce((sum, pid) => sum + read(pid), 0);
  const cpuMs = (): number => total((pid) => stat(pid).cpuMs);
  const cpuMsBefore = cpuMs();
  const samples: number[] = [];
  const sampler = setInterval(() => samples.push(total(rssMb)), SAMPLE_MS).unref();
  return () => {
    clearInterval(sampler);
    return { cpuMs: cpuMs() - cpuMsBefore, peakRssMb: Math.max(total(rssMb), ...samples) };
  };
}

/** The memory of Pawl's processes now, without the stores. Null if /proc cannot see them. */
export function pawlRssMb(): number | null {
  const pawls = findServers().filter((pid) => procFile(pid, "cmdline").includes("pawl.js"));
  return pawls.length > 0 ? pawls.reduce((sum, pid) => sum + rssMb(pid), 0) : null;
}

/** Of this process's children, Pawl and the stores lead a process group each. The model and tsx's compiler do not. */
function findServers(): string[] {
  const pids = existsSync("/proc") ? readdirSync("/proc").filter((name) => /^\d+$/.test(name)) : [];
  return pids.filter((pid) => {
    const { parent, group } = stat(pid);
    return parent === `${process.pid}` && group === pid;
  });
}

function stat(pid: string): { program?: string; parent?: string; group?: string; cpuMs: number } {
  const [, program, rest = ""] = /\((.*)\) (.*)/s.exec(procFile(pid, "stat")) ?? [];
  const [, parent, group, , , , , , , , , user, system] = rest.split(" ");
  return { program, parent, group, cpuMs: (Number(user) + Number(system)) * TICK_MS };
}

/** NaN where there is no /proc. */
export function rssMb(pid: string): number {
  return Number(/^VmRSS:\s+(\d+)/m.exec(procFile(pid, "status"))?.[1]) / 1024;
}

/** Empty for a process that has just ended. */
function procFile(pid: string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}
