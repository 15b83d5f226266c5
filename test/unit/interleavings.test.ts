import assert from "node:assert/strict";
import fc from "fast-check";
import { expect, test } from "vitest";
import { toJson } from "../../shared/json.ts";
import { PROTOCOLS } from "../../shared/protocols/protocols.ts";
import { type Entry, localId } from "../../shared/run/entries.ts";
import { apply, startRun } from "../../shared/run/fold.ts";
import { promptFor } from "../../shared/run/history.ts";
import { next } from "../../shared/run/next.ts";
import type { Run, RunStart } from "../../shared/run/state.ts";
import { applyAndTell } from "../../shared/run/views/events.ts";
import { viewStatus } from "../../shared/run/views/status.ts";
import { actionSchema } from "../../shared/workflow/action.ts";
import { compile } from "../../shared/workflow/compile.ts";
import { definitionSchema } from "../../shared/workflow/definition.ts";
import { answers, callsTool, completes, says } from "../support/replies.ts";
import { type Occurrence, Simulation } from "../support/simulation.ts";
import { historyProblem, type Wire } from "../support/valid-history.ts";

const ACTIONS = new Map(
  Object.entries({
    look: { http_method: "GET" },
    charge: { http_method: "POST" },
    notify: { http_method: "POST", on_unknown: "report" },
    sync: { http_method: "POST", on_unknown: "retry" },
  }).map(([action_name, fields]) => [
    action_name,
    actionSchema.parse({ action_name, kind: "http", url: "https://shop.example/{{n}}", timeout_ms: 1_000, ...fields }),
  ]),
);
const NEVER_REPEATED_UNASKED = ["charge", "notify"];

/** One of these, each as often as its weight says. */
const weighted = <T>(...choices: [number, fc.Arbitrary<T>][]) =>
  fc.oneof(...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const oneOf = fc.constantFrom;
const rarely = oneOf(false, false, false, true);

function startWith(settings: object): RunStart {
  const properties = { mode: "react", objective: "Do the job.", tools: [...ACTIONS.keys()], ...settings };
  const definition = definitionSchema.parse({ actions: [{ type: "loop", properties }] });
  const { plan } = compile(definition, { actions: ACTIONS, providers: new Map(), defaultModel: "any" });
  return { id: "run_1", org: "acme", plan, input: {}, createdAt: 0 };
}

const starts = fc
  .record({
    max_iterations: oneOf(2, 10),
    on_stuck: fc.record({ iterations: oneOf(2, 3), action: oneOf("fail", "escalate", "retry_with_hint") }),
    approval: fc.record({ timeout_seconds: oneOf(60), on_timeout: oneOf("reject", "fail") }),
  })
  .map(startWith);

const toolCalls = fc.record({
  id: oneOf("a", "b", "c", "", undefined, "x".repeat(41)),
  function: weighted<object>(
    [8, fc.record({ name: oneOf("charge", ...ACTIONS.keys()), arguments: oneOf('{"n":1}', { n: 2 }) })],
    [2, oneOf({ name: "__pause_for_human__", arguments: '{"question":"Go on?"}' })],
    [
      3,
      fc.record({
        name: oneOf("charge", "__complete__", "__pause_for_human__", "no such tool!", ""),
        arguments: oneOf("", '{"n": "A', "[]", "null", '{"answer":"Early."}'),
      }),
    ],
  ),
});

const modelSays = weighted<object | string>(
  [
    20,
    fc
      .tuple(fc.array(toolCalls, { minLength: 1, maxLength: 3 }), oneOf("tool_calls", "tool_calls", "stop", null))
      .map(([tool_calls, finish]) => says({ tool_calls }, finish)),
  ],
  [1, fc.array(toolCalls, { maxLength: 2 }).map((tool_calls) => says({ content: "Half a", tool_calls }, "length"))],
  [3, oneOf(answers(""), answers(" \n"), answers("<think>hm"), says({}, "tool_calls"), says({ refusal: "No." }))],
  [2, oneOf("outage", "garbled", "misconfigured")],
  [1, oneOf(answers("Done."), completes("Done."))],
);

const worker = oneOf(0, 1);
const occurrences = weighted<object>(
  [
    60,
    fc.record({
      is: oneOf("work"),
      worker,
      model: modelSays,
      call: fc.nat(2),
      ends: oneOf("ok", "ok", "ok", "error", "lost", "lost", "outage", "misconfigured"),
      twice: rarely,
      slow: rarely,
    }),
  ],
  [4, fc.record({ is: oneOf("crash"), worker })],
  [12, fc.record({ is: oneOf("wait"), ms: oneOf(300, 2_500, 2_500, 60_000) })],
  [
    14,
    fc.record({
      is: oneOf("decide"),
      back: oneOf(0, 0, 1, 2),
      approved: oneOf(true, true, false),
      comment: oneOf(undefined, "Look again."),
    }),
  ],
  [5, oneOf(...Array(9).fill({ is: "retry" }), { is: "cancel" })],
) as fc.Arbitrary<Occurrence>;

function work(worker: number, how = {}): Occurrence {
  return { is: "work", worker, model: completes("Done."), call: 0, ends: "ok", twice: false, slow: false, ...how };
}

/** Too long a shot for chance: word that the first attempt was never sent comes while the second is out. */
const NEWS_OF_AN_EARLIER_ATTEMPT: Occurrence[] = [
  work(0, { model: callsTool("charge", { n: 1 }) }),
  { is: "wait", ms: 2_500 },
  work(1),
  { is: "decide", back: 0, approved: true },
  work(1),
  work(0, { ends: "outage" }),
];

function messagesOf(run: Run): Wire[] {
  return JSON.parse(PROTOCOLS.chat.write(promptFor(run.activities.get("step-1")), { api: "chat", model: "any" }))
    .messages;
}

/** Folds each entry as it is appended, and holds it against the promises. `seen` gathers what has come up. */
function startAudit(start: RunStart, seen: Set<string>) {
  const run = startRun(start);
  let messages = messagesOf(run);
  const settlements = new Map<string, object>();
  // Kept from the entries alone, so that the fold is not its own judge.
  const calls = new Map<string, { name: string; starts: number; mayHaveRun: boolean; result?: string }>();
  const subjects = new Map<string, string | undefined>();

  function noteStart(id: string) {
    const call = calls.get(id);
    assert(!run.outcome, "a call started after the run had ended");
    assert(call.result === undefined, "a call with a result started again");
    const isUnsafe = NEVER_REPEATED_UNASKED.includes(call.name);
    assert(!(isUnsafe && call.mayHaveRun), `${call.name} was repeated without a decision`);
    if (call.starts > 0) seen.add(`${call.name} started again`);
    Object.assign(call, { starts: call.starts + 1, mayHaveRun: true });
  }

  function followCalls(entry: Entry) {
    const idAt = (position: number) => localId(run.head + 1, position);
    if (entry.type === "reply") {
      for (const [position, { name, deadline }] of entry.calls.entries()) {
        calls.set(idAt(position), { name, starts: 0, mayHaveRun: false });
        if (deadline) noteStart(idAt(position));
      }
    }
    if (entry.type === "started") for (const { call } of entry.calls) noteStart(call);
    if (entry.type === "asked") for (const [n, { call }] of entry.requests.entries()) subjects.set(idAt(n), call);
    if (entry.type === "decided" && entry.approved && subjects.get(entry.approval)) {
      calls.get(subjects.get(entry.approval)).mayHaveRun = false;
    }
    if (entry.type === "setback" && entry.of && entry.of.attempt === calls.get(entry.of.call).starts) {
      calls.get(entry.of.call).mayHaveRun = false;
    }
    if (entry.type === "result") calls.get(entry.call).result ??= entry.output;
  }

  function checkApprovals(entry: Entry) {
    if (entry.type === "decided" || entry.type === "expired") {
      assert(!settlements.has(entry.approval), "an approval was settled twice");
      assert.equal(entry.at >= run.approvals.get(entry.approval).expiresAt, entry.type === "expired");
    }
    for (const approval of run.approvals.values()) {
      const { id, kind, call, settled } = approval;
      assert.equal(settled, settlements.get(id) ?? settled, "a settlement changed");
      assert.equal(run.pending.includes(approval), !settled);
      assert(settled || !run.outcome, "a run that has ended still asks");
      assert(settled || calls.get(call)?.result === undefined, "a call with a result is still asked about");
      if (settled) settlements.set(id, settled);
      seen.add(kind).add(settled?.status ?? "pending");
    }
  }

  function check(entry: Entry) {
    const { outcome } = run;
    const observed = [...run.calls.values()].flatMap((call) => (call.phase.is === "done" ? [[call, call.phase]] : []));
    followCalls(entry);
    const events = applyAndTell(run, entry);

    if (entry.type === "retried") assert.equal(outcome?.status, "failed", "a run that had not failed was retried");
    else if (outcome) assert.deepEqual(run.outcome, outcome, "the outcome changed");
    assert.equal(events.filter(({ event }) => event === "done").length, !outcome && run.outcome ? 1 : 0);
    for (const [call, phase] of observed) assert.equal(call.phase, phase, "a call's first result was replaced");
    checkApprovals(entry);

    const before = messages;
    messages = messagesOf(run);
    assert.equal(historyProblem(messages), undefined);
    assert.deepEqual(messages.slice(0, before.length), before, "the history was rewritten");
    seen.add(outcome && entry.type === "result" ? "result after the end" : entry.type);
  }

  return { run, check };
}

/** With a model that finishes, tools that work, and a person who approves and retries, every run comes to its end. */
function driveToRest(simulation: Simulation, run: Run) {
  simulation.play({ is: "crash", worker: 0 });
  for (let moves = 0; moves < 50; moves++) {
    const move = next(run, simulation.now);
    if (move.kind === "park")
      assert(move.until > simulation.now && move.until < Infinity, "parked for no time or ever");
    if (move.kind === "finish" && run.outcome?.status !== "failed") return;

    if (move.kind === "finish") simulation.play({ is: "retry" });
    else if (move.kind !== "park") simulation.play(work(0));
    else if (run.pending.length > 0) simulation.play({ is: "decide", back: 0, approved: true });
    else simulation.play({ is: "wait", ms: move.until - simulation.now });
  }
  assert.fail("the run never came to rest");
}

test("every interleaving of replies, results, decisions, cancels, retries and crashes keeps the promises", () => {
  const seen = new Set<string>();
  const scenarios = fc.array(occurrences, { maxLength: 120, size: "max" });

  fc.assert(
    fc.property(starts, scenarios, (start, scenario) => {
      const audit = startAudit(start, seen);
      const simulation = new Simulation(start, audit.check);
      const view = (run: Run) => toJson([viewStatus(run, simulation.now, false), messagesOf(run), next(run, 0).kind]);
      function checkFoldsAgree() {
        const refolded = startRun(start);
        for (const entry of structuredClone(simulation.trace)) apply(refolded, entry);
        const afresh = view(refolded);
        for (const run of [audit.run, ...simulation.folds()]) assert.equal(view(run), afresh);
      }

      for (const occurrence of scenario) simulation.play(occurrence);
      if (simulation.lostRaces > 0) seen.add("a lost race");
      checkFoldsAgree();
      driveToRest(simulation, audit.run);
      checkFoldsAgree();
    }),
    { seed: 20_260_101, numRuns: 600, examples: [[startWith({}), NEWS_OF_AN_EARLIER_ATTEMPT]] },
  );

  // A generator that drifted away from the hard cases would prove nothing.
  expect([...seen].sort()).toEqual(
    [
      ...["reply", "started", "result", "lost", "setback", "hinted", "asked", "decided", "expired"],
      ...["failed", "cancelled", "retried", "question", "stuck", "budget", "unknown_outcome"],
      ...["pending", "approved", "rejected", "withdrawn", "result after the end", "a lost race"],
      ...[...ACTIONS.keys()].map((name) => `${name} started again`),
    ].sort(),
  );
}, 60_000);
