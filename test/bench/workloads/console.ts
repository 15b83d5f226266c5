import type { Browser, Page } from "playwright-core";
import { findChromium, launchChromium } from "../../support/chromium.ts";
import type { Rig } from "../rig.ts";
import { type Column, medianOf, now, percentile, timed, type Workload } from "../workload.ts";

const OPENINGS = 5;
const READS = 20;
const FEW_RUNS = 50;
const SUBMITTED_AT_ONCE = 5_000;
const WHEEL_TURNS = 60;

/** A page, and what stands on it once it is of use. */
type View = { path: string; ready: string };

const LIST: View = { path: "/runs", ready: "tbody tr" };

export const consolePages: Workload = {
  shape: `Chromium opens each page afresh, the median of ${OPENINGS}, and scrolls it: a run of 4 iterations and of 1,000, a canvas of 4 cards and of 200, the list and the overview over ${FEW_RUNS} runs and over many`,
  async measure(rig) {
    const path = findChromium();
    if (!path) throw new Error("it needs a browser: put chromium on your PATH, or set CHROMIUM to its path");
    const browser = await launchChromium(path);
    try {
      return await measureIn(browser, rig);
    } finally {
      await browser.close();
    }
  },
};

async function measureIn(browser: Browser, rig: Rig): Promise<Record<string, Column>> {
  const page = await browser.newPage({ viewport: { width: 1360, height: 850 } });
  page.setDefaultTimeout(120_000);
  const credentials = JSON.stringify(JSON.stringify({ org: "bench" }));
  await page.addInitScript(`localStorage.setItem("pawl.credentials", ${credentials})`);
  const open = async ({ path, ready }: View): Promise<number> => {
    await page.goto("about:blank");
    const began = now();
    await page.goto(`${rig.api.origin}/console${path}`, { waitUntil: "commit" });
    await page.evaluate(`new Promise(function look(done) {
      document.querySelector(${JSON.stringify(ready)}) ? requestAnimationFrame(done) : requestAnimationFrame(() => look(done));
    })`);
    return now() - began;
  };

  // With no run yet there is no chart, so this is all that the first page needs.
  await open({ path: "/", ready: ".empty" });
  const firstPage = { "first page's scripts, kB compressed": await scriptKilobytes(page) };

  async function measureSize(iterations: number, cards: number): Promise<Column> {
    const run = await rig.agent.submit({ calls: iterations - 1 }, { wait: 240 });
    const views = {
      run: { path: `/runs/${run.id}`, ready: '[aria-label="Iteration 1"]' },
      list: LIST,
      canvas: { path: `/workflows/${await canvasOf(rig, cards)}`, ready: ".react-flow__edge" },
    };
    const column: Column = {};
    for (const [name, view] of Object.entries(views)) {
      column[`${name} opens, ms`] = await medianOf(() => open(view), OPENINGS, 1);
      column[`${name} scrolls, p95 frame ms`] = await scroll(page);
    }
    return { ...column, ...(await readOverview(rig)) };
  }

  await rig.agent.rehearse(FEW_RUNS - 1, { calls: 0 });
  const small = await measureSize(4, 4);
  for (let left = rig.stored - FEW_RUNS; left > 0; left -= SUBMITTED_AT_ONCE)
    await rig.agent.rehearse(Math.min(left, SUBMITTED_AT_ONCE), { calls: 0 });
  const large = await measureSize(1_000, 200);
  const ratios = Object.keys(small)
    .filter((label) => label.endsWith("ms"))
    .map((label) => [label, Number(large[label]) / Number(small[label])]);
  return { small: { ...firstPage, ...small }, large, "large ÷ small": Object.fromEntries(ratios) };
}

function scriptKilobytes(page: Page): Promise<number> {
  return page.evaluate(`performance.getEntriesByType("resource")
    .filter(({ name }) => name.endsWith(".js"))
    .reduce((sum, { encodedBodySize }) => sum + encodedBodySize, 0) / 1000`);
}

/** Turns the wheel over the middle of the page, and times the frames meanwhile. */
async function scroll(page: Page): Promise<number> {
  await page.mouse.move(640, 560);
  await page.evaluate(`window.frameTimes = []; requestAnimationFrame(function note(at) {
    frameTimes.push(at);
    requestAnimationFrame(note);
  })`);
  for (let turn = 0; turn < WHEEL_TURNS; turn++) await page.mouse.wheel(0, 100);
  const times = await page.evaluate<number[]>("frameTimes");
  return percentile(
    times.slice(1).map((at, index) => at - Number(times[index])),
    95,
  );
}

async function readOverview({ api, storeCounts }: Rig): Promise<Column> {
  const before = await storeCounts();
  const time = await medianOf(async () => (await timed(() => api.text("/overview?range=30d"))).ms, READS);
  const read = (await storeCounts()).mongoDocumentsRead - before.mongoDocumentsRead;
  return { "GET /overview p50, ms": time, "documents read by GET /overview": read / READS };
}

/** A chain of agents, in rows of ten. Gives the workflow's id. */
async function canvasOf({ api }: Rig, cards: number): Promise<string> {
  const nodes = Array.from({ length: cards }, (_, index) => ({
    id: `card-${index}`,
    type: index === 0 ? "start" : index === cards - 1 ? "end" : "agent",
    position: { x: 340 * (index % 10), y: 240 * Math.floor(index / 10) },
  }));
  const edges = nodes.slice(1).map(({ id }, index) => ({ source: `card-${index}`, target: id }));
  const workflow = { name: `${cards} cards`, draft: true, definition: { nodes, edges } };
  return (await api.json<{ id: string }>("/workflows", workflow)).id;
}
