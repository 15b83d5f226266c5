// Loaded into each Pawl of the cluster. It answers a connection with what the process holds after a full collection.
import { readdirSync } from "node:fs";
import { createServer } from "node:net";

// Node counts only the timers that keep a process alive, so intervals, which never end by themselves, are noted here.
const intervals = new Set();
const { setInterval, clearInterval } = globalThis;
globalThis.setInterval = (...args) => {
  const interval = setInterval(...args);
  intervals.add(interval);
  return interval;
};
globalThis.clearInterval = (interval) => {
  intervals.delete(interval);
  clearInterval(interval);
};

function vitals() {
  globalThis.gc();
  const { heapUsed, external, rss } = process.memoryUsage();
  const timers = [
    ...process.getActiveResourcesInfo().filter((kind) => kind === "Timeout"),
    ...[...intervals].filter((interval) => !interval.hasRef()),
  ];
  return { heap: heapUsed + external, rss, descriptors: readdirSync("/dev/fd").length, timers: timers.length };
}

createServer((socket) => socket.end(JSON.stringify(vitals())))
  .listen(Number(process.env.CHAOS_PROBE_PORT), process.env.HOST)
  .unref();
