import type { StatusView } from "../../../shared/run/views/schemas.ts";
import { expectSame, FIVE_ITERATIONS } from "../agent.ts";
import type { Rig } from "../rig.ts";
import { now, percentile, type Workload } from "../workload.ts";

const SAMPLES = 100;
const MOST_WARMUP_PAIRS = 200;

export const decision: Workload = {
  shape: `${SAMPLES} gated calls approved through the API, one at a time, each after a run of the latency workload`,
  async measure(rig) {
    await rig.agent.rehearse(rig.warmup);
    const [submits, decisions]: [number[], number[]] = [[], []];
    // They take turns, so that both meet the machine in the same state.
    while (decisions.length < Math.min(rig.warmup, MOST_WARMUP_PAIRS) + SAMPLES) {
      submits.push(await submitToFirstRequest(rig));
      decisions.push(await decisionToCall(rig));
    }
    const toRequest = percentile(submits.slice(-SAMPLES), 50);
    const toCall = percentile(decisions.slice(-SAMPLES), 50);
    return {
      measured: {
        "decision to the approved call p50, ms": toCall,
        "submit to first model request p50, ms": toRequest,
        "the first over the second": toCall / toRequest,
      },
    };
  },
};

async function submitToFirstRequest({ agent }: Rig): Promise<number> {
  const start = now();
  const [tally] = await agent.verify([await agent.submit(FIVE_ITERATIONS, { wait: 60 })]);
  return Number(tally?.requests[0]?.at) - start;
}

async function decisionToCall({ agent, api }: Rig): Promise<number> {
  const run = await agent.submit({ calls: 1, gated: true }, { wait: 60 });
  const { pending_approvals } = await api.json<StatusView>(`/runs/${run.id}/status`);
  expectSame(`What ${run.id} called before its approval`, (await agent.tallies([run]))[0]?.toolCalls, []);

  const start = now();
  await api.json(`/approvals/${pending_approvals[0]?.id}`, { approved: true });
  await agent.idle();
  const [tally] = await agent.verify([run]);
  return Number(tally?.toolCalls[0]) - start;
}
