// One input for each limit of size, which can be made as large as is wanted.
import { LIMITS } from "../../../shared/limits.ts";
import type { StatusView } from "../../../shared/run/views/schemas.ts";
import { expectSame } from "../agent.ts";
import type { Client } from "../client.ts";
import { agentWith, expectRefused, type Order, play, times } from "./ground.ts";

export interface Trial {
  limit: number;
  prepare?(api: Client): Promise<unknown>;
  /** Must work. */
  within(api: Client, size: number): Promise<void>;
  /** Must be turned down, in words that name the limit. */
  past(api: Client): Promise<void>;
}

/** Room for what goes around the part that is sized. */
export const MARGIN = 1_024;

let made = 0;
const newName = (): string => `made_${++made}`;

async function publish(api: Client, definition: object): Promise<string> {
  return (await api.json<{ id: string }>("/workflows", { name: newName(), definition })).id;
}

/** A trial whose refusal comes from the same request, one size too large. */
function refusedWith(status: number, limit: number, within: Trial["within"], excess = 1): Trial {
  return { limit, within, past: (api) => expectRefused(within(api, limit + excess), status, limit) };
}

/** An input of about so many bytes, as JSON. */
export const BODIES = {
  text: (bytes: number) => `{"data":"${"a".repeat(bytes - MARGIN)}"}`,
  "empty objects": (bytes: number) => `{"data":[${"{},".repeat((bytes - MARGIN) / 3)}{}]}`,
  keys: (bytes: number) => `{${times((bytes - MARGIN) / 13, (n) => `"k${1e6 + n}":1`)}}`,
  "text and a long number": (bytes: number) => `{"data":"${"a".repeat(bytes - MARGIN)}","id":12345678901234567891}`,
};

async function comesBack(api: Client, body: string): Promise<void> {
  const status = await api.text("/workflows/pause/execute?wait=240", body);
  expectSame("The run", [status.includes('"status":"paused"'), status.includes(body)], [true, true]);
}

const bodies = Object.entries(BODIES).map(([what, bodyOf]) => [
  `body of ${what}`,
  refusedWith(413, LIMITS.requestBytes, (api, bytes) => comesBack(api, bodyOf(bytes)), 2 * MARGIN),
]);

const order = (api: Client, order: Order): Promise<StatusView> => play(api, "agent", { order });

const PAGE = LIMITS.planBytes / 10;
const skill = (n: number): object => ({
  name: `skill_${n}`,
  description: "Long.",
  instructions: "a".repeat(PAGE - MARGIN),
});
const action = (action_name: string): object => ({ action_name, kind: "llm", template: "Sum up {{text}}." });

async function runWithTools(api: Client, tools: unknown[], more?: object): Promise<void> {
  await play(api, await publish(api, agentWith(tools, more)), { order: {} });
}
const actions = (count: number): string[] => times(count, (n) => `tool_${n}`);

function defineActions(api: Client): Promise<unknown> {
  const documents = actions(LIMITS.toolsInHub).map(action);
  const parts = times(documents.length / LIMITS.appliedDocuments, () => documents.splice(0, LIMITS.appliedDocuments));
  return Promise.all(parts.map((part) => api.json("/apply", { documents: part })));
}

export const SIZES: Record<string, Trial> = {
  ...Object.fromEntries(bodies),
  nesting: refusedWith(400, LIMITS.nesting, (api, levels) =>
    comesBack(api, `${'{"a":'.repeat(levels)}1${"}".repeat(levels)}`),
  ),
  "documents applied": refusedWith(400, LIMITS.appliedDocuments, async (api, count) => {
    const documents = times(count, () => action(newName()));
    const { results } = await api.json<{ results: { result: string }[] }>("/apply", { documents });
    expectSame("What was created", results.filter(({ result }) => result === "created").length, count);
  }),
  definition: {
    ...refusedWith(
      413,
      LIMITS.planBytes,
      (api, bytes) =>
        runWithTools(
          api,
          times(bytes / PAGE, (n) => ({ type: "skill", name: `skill_${n}` })),
          { system_prompt: newName() },
        ),
      PAGE,
    ),
    prepare: (api) => Promise.all(times(11, (n) => api.json("/skills", skill(n)))),
  },
  steps: refusedWith(400, LIMITS.steps, async (api, count) => {
    const steps = times(count, (n) => ({ type: "fetch", properties: { bytes: 10 }, outputKey: `step_${n}` }));
    const run = await play(api, await publish(api, { actions: steps }), {});
    expectSame("The outputs", Object.keys(run.context).length, count);
  }),
  "tools in a hub": {
    ...refusedWith(400, LIMITS.toolsInHub, (api, count) =>
      runWithTools(api, actions(count), { tool_hub: true, system_prompt: newName() }),
    ),
    prepare: (api) => defineActions(api),
  },
  tools: refusedWith(400, LIMITS.toolsPerAgent, (api, count) => runWithTools(api, actions(count))),
  "calls in a reply": {
    limit: LIMITS.callsPerReply,
    async within(api, calls) {
      const { reasoning_trace } = await order(api, { calls, fetch: 2 });
      expectSame("The results", reasoning_trace.filter(({ observation }) => observation === "aa").length, calls);
    },
    async past(api) {
      const run = await order(api, { calls: LIMITS.callsPerReply + 1, fetch: 2 });
      expectWords(run.reasoning_trace[0], `at most ${LIMITS.callsPerReply}`);
    },
  },
  "tool's reply": {
    limit: LIMITS.toolReplyBytes,
    within: async (api, fetch) =>
      expectWords((await order(api, { calls: 1, fetch })).reasoning_trace[0], `of ${fetch}.`),
    past: async (api) =>
      expectWords(
        (await order(api, { calls: 1, fetch: "endless" })).reasoning_trace[0],
        `limit of ${LIMITS.toolReplyBytes}`,
      ),
  },
  "model's reply": {
    limit: LIMITS.modelReplyBytes,
    async within(api, bytes) {
      const { final_answer } = await order(api, { say: bytes - MARGIN });
      expectSame("The answer's length", `${final_answer}`.length, bytes - MARGIN);
    },
    async past(api) {
      const { run_id } = await api.json<StatusView>("/workflows/agent/execute", { order: { say: "endless" } });
      let run: StatusView;
      do run = await api.json(`/runs/${run_id}/status`);
      while (run.status === "running" && !run.backoff);
      expectWords(run.error ?? run.backoff, `${LIMITS.modelReplyBytes}`);
      if (run.status === "running") await api.json(`/runs/${run_id}/cancel`, {});
    },
  },
};

/** For when no worker is there, since its rows are only to be accepted. */
export const BATCH: Trial = refusedWith(400, LIMITS.rowsPerRequest, async (api, rows) => {
  const inputs = times(rows, (row) => ({ row }));
  const { run_ids } = await api.json<{ run_ids: string[] }>("/workflows/pause/batch", { inputs });
  expectSame("The runs of the batch", new Set(run_ids).size, rows);
});

function expectWords(value: unknown, words: string): void {
  const text = JSON.stringify(value) ?? "nothing";
  if (!text.includes(words)) throw new Error(`Expected "${words}" in ${text.replace(/a{20,}/g, "a…").slice(0, 1_000)}`);
}
