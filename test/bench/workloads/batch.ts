import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import Papa from "papaparse";
import { expectSame } from "../agent.ts";
import type { Rig } from "../rig.ts";
import { lastWords, toolOf } from "../script.ts";
import { rssMb } from "../usage.ts";
import { type Column, medianOf, now, timed, type Workload } from "../workload.ts";

const SAMPLE_MS = 100;

type Pids = Record<string, number | undefined>;

export const batch: Workload = {
  shape: "pawl batch over a CSV of a tenth of --rows, then of all, one model call a row; linear cost is 10 times",
  ownWorkers: true,
  async measure(rig) {
    const pids = { ingress: rig.pid, worker: (await rig.startWorker("worker")).pid };
    // A cold start would slow the smaller batch most, and so flatter the ratio.
    if (rig.warmup > 0) await runSheet(rig, "warmup", rig.warmup, pids);
    const tenth = Math.ceil(rig.rows / 10);
    const small = await runSheet(rig, "small", tenth, pids);
    const large = await runSheet(rig, "large", rig.rows, pids);
    const ratios = Object.entries(large).map(([label, value]) => [label, value && value / Number(small[label])]);
    return { [`${tenth} rows`]: small, [`${rig.rows} rows`]: large, ratio: Object.fromEntries(ratios) };
  },
};

/** The time is the command's, from its start to its exit. Checking the results comes afterwards. */
async function runSheet(rig: Rig, name: string, count: number, servers: Pids): Promise<Column> {
  const scripts = Array.from({ length: count }, (_, row) => ({ name: `${name}${row}`, calls: 0 }));
  const [file, out] = [join(rig.dir, `${name}.csv`), join(rig.dir, `${name}-results.csv`)];
  await writeFile(
    file,
    Papa.unparse(scripts.map((script, row) => ({ id: `0${row}`, Script: JSON.stringify(script) }))),
  );

  const start = now();
  const command = rig.command(["batch", toolOf({}), file, "--out", out]);
  const peaks = meterPeaks({ CLI: command.pid, ...servers });
  const [code] = await once(command, "exit");
  const figures = { "wall time, s": (now() - start) / 1000, ...peaks() };

  const results = parse<Record<string, string>>(await readFile(out), { columns: true });
  const tallies = await rig.agent.tallies(scripts.map((script) => ({ id: "", script })));
  const found = {
    code,
    rows: results.length,
    inPlace: scripts.filter(
      (script, row) => results[row]?.id === `0${row}` && results[row].answer === lastWords(script),
    ).length,
    askedOnce: tallies.filter(({ requests }) => requests.length === 1).length,
  };
  expectSame(`the ${name} batch`, found, { code: 0, rows: count, inPlace: count, askedOnce: count });

  const { data } = await rig.api.json<{ data: { batch_id: string }[] }>("/batches?limit=1");
  const millisecondsOf = (path: string) => async (): Promise<number> =>
    (await timed(() => rig.api.text(`/batches/${data[0]?.batch_id}${path}`))).ms;
  return {
    ...figures,
    "GET /batches/:id, ms": await medianOf(millisecondsOf(""), 21),
    "GET …/results, ms": await medianOf(millisecondsOf("/results"), 3),
  };
}

function meterPeaks(pids: Pids): () => Column {
  const peaks = Object.keys(pids).map(() => 0);
  const sampler = setInterval(() => {
    for (const [index, pid] of Object.values(pids).entries())
      peaks[index] = Math.max(peaks[index] ?? 0, rssMb(`${pid}`) || 0);
  }, SAMPLE_MS).unref();
  return () => {
    clearInterval(sampler);
    return Object.fromEntries(Object.keys(pids).map((name, index) => [`peak RSS, ${name}, MB`, peaks[index] || null]));
  };
}
