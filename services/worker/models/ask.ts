import type { Waited } from "../../../shared/observe/observer.ts";
import { withCallFromText } from "../../../shared/protocols/in-text.ts";
import type { Addressee, ModelReply } from "../../../shared/protocols/protocol.ts";
import { estimateTokens, tokensOf } from "../../../shared/protocols/size.ts";
import { misconfiguredTrouble, type Trouble } from "../../../shared/run/backoff.ts";
import { pursesOf } from "../../../shared/run/budget.ts";
import type { Spend } from "../../../shared/run/entries.ts";
import { quote } from "../../../shared/text.ts";
import { costOf } from "../../../shared/workflow/pricing.ts";
import type { WorkerContext } from "../context.ts";
import { type Held, withinLimits } from "../limits/admission.ts";
import { askRemote, type Sent } from "./remote.ts";
import { type Question, type Route, routeFor } from "./route.ts";
import { playScript } from "./script.ts";

type Ended = { reply: ModelReply; source: Addressee; spend: Spend } | { trouble: Trouble };
type ModelOutcome = (Ended & Waited) | Held;

/** One model call, with no retry. */
export function askModel(context: WorkerContext, question: Question): Promise<ModelOutcome> {
  const asking = ask(context, question);
  context.observer?.askingModel(question, asking);
  return asking;
}

async function ask(context: WorkerContext, question: Question): Promise<ModelOutcome> {
  try {
    const route = routeFor(context, question);
    const sent = await send(context, question, route);
    if ("held" in sent) return sent;
    const { outcome, addressee: source, waitedMs } = sent;

    // An answer's last tokens must be ahead of the entry that ends its stream. Others only need to be on their way.
    const flushed = route.hear && context.live.flush();
    if (flushed && !("calls" in outcome && outcome.calls.length > 0)) await flushed;

    if (!("finish" in outcome)) return { trouble: attributed(outcome, question, route), waitedMs };
    const reply = source.inText ? withCallFromText(outcome, question.prompt.tools) : outcome;
    return { reply, source, spend: spendOf(outcome, question, route), waitedMs };
  } catch (error) {
    return { trouble: misconfiguredTrouble(error) };
  }
}

function send(context: WorkerContext, question: Question, route: Route): Promise<(Sent & Waited) | Held> {
  const { run, owner, call, prompt, stay } = question;
  const makeRoom = (weight: number): Promise<void> | undefined => stay?.begin({ org: run.org, weight });
  const { provider, endpoint, to, gate, price, hear } = route;
  const timeoutMs = endpoint?.timeoutMs ?? 0;
  return withinLimits(context, { run, owner, call, prompt, gate, price, timeoutMs }, (waitedMs) =>
    endpoint
      ? askRemote(endpoint, prompt, to, deadlineOf(question, waitedMs), { hear, makeRoom })
      : { outcome: playScript(provider, question, hear), addressee: to },
  );
}

function deadlineOf({ owner: { step }, deadline }: Question, waitedMs: number): number | undefined {
  if (deadline !== undefined) return deadline + waitedMs;
  return step.type === "agent" && step.timeoutMs ? Date.now() + step.timeoutMs : undefined;
}

function spendOf(reply: ModelReply, { run, owner, prompt }: Question, { endpoint, price }: Route): Spend {
  // A budget must run out also on a provider that keeps no count.
  const tokens = endpoint && pursesOf(run, owner).length > 0 ? tokensOf(reply, estimateTokens(prompt)) : reply.tokens;
  return { ...tokens, usd: price ? costOf(tokens, price) : null };
}

/** With its provider's name, and without the key that a provider may quote. */
function attributed(trouble: Trouble, { connections }: Question, { provider, endpoint }: Route): Trouble {
  const message = quote(connections.vault.redact(trouble.message, endpoint?.secrets));
  return { ...trouble, message: `Provider "${provider.name}": ${message}` };
}
