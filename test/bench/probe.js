// Loaded into Pawl's processes by the `bounds` workload, which reads from it what they have spent since it last asked.
import { createServer } from "node:http";
import { join } from "node:path";
import { GCProfiler, getHeapStatistics } from "node:v8";
import { isMainThread } from "node:worker_threads";

const { PAWL_DATA_DIR: dir, OPENAI_API_KEY: name } = process.env;

if (isMainThread && ["ingress", "worker"].includes(process.argv[2])) {
  const profiler = new GCProfiler();
  const start = () => {
    profiler.start();
    return { cpu: process.cpuUsage(), heap: getHeapStatistics().used_heap_size };
  };
  let before = start();

  createServer((_, response) => {
    const { user, system } = process.cpuUsage(before.cpu);
    let allocated = getHeapStatistics().used_heap_size - before.heap;
    for (const { beforeGC, afterGC } of profiler.stop().statistics)
      allocated += beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize;
    before = start();
    response.end(JSON.stringify({ cpuMs: (user + system) / 1000, allocated }));
  })
    .listen(join(dir, `${name}.sock`))
    .unref();
}
