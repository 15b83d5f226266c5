import { Misconfigured } from "../../../shared/errors.ts";
import type { Addressee, Prompt } from "../../../shared/protocols/protocol.ts";
import type { Gate } from "../../../shared/queue/permits.ts";
import type { Stay } from "../../../shared/room.ts";
import { countsUsd } from "../../../shared/run/budget.ts";
import type { Agent, Call, Run, Task } from "../../../shared/run/state.ts";
import type { Connections } from "../../../shared/runtime/catalog.ts";
import { aliasOf, needsPrice, priceOf } from "../../../shared/workflow/pricing.ts";
import { lacksFunctionCalling, type Price, type Provider, splitModel } from "../../../shared/workflow/provider.ts";
import type { WorkerContext } from "../context.ts";
import { providerGate, sharedGate } from "../limits/gates.ts";
import { type Endpoint, endpointFor, providerFor } from "./endpoint.ts";
import type { Hear } from "./live.ts";

export interface Question {
  /** To be begun before a heavy reply becomes text. */
  stay?: Stay;
  run: Run;
  /** The step that asks. */
  owner: Agent | Task;
  /** The organisation's providers and keys as they are now, not as they were when the run began. */
  connections: Connections;
  /** `provider::model`, or a model of the default provider. */
  model: string;
  prompt: Prompt;
  /** The call of an `llm` tool that asks, and its deadline. Without them it is the agent. */
  call?: Call;
  deadline?: number;
}

/** Where a question goes, in which form, and on what terms. */
export interface Route {
  provider: Provider;
  /** A script has none. */
  endpoint: Endpoint | undefined;
  to: Addressee;
  price: Price | undefined;
  gate: Gate;
  /** Set if somebody listens to the reply as it arrives. */
  hear: Hear | undefined;
}

/** Throws Misconfigured if the question cannot be asked. */
export function routeFor(context: WorkerContext, { run, owner, connections, model, prompt }: Question): Route {
  const asked = splitModel(model);
  const provider = providerFor(context, connections, asked.provider);
  const price = priceOf(provider, asked.model);
  if (!price && countsUsd(run, owner))
    throw new Misconfigured("unpriced_model", `The run cannot go on, since ${needsPrice(model)}. Then retry it.`);
  const endpoint = provider.api === "script" ? undefined : endpointFor(context, connections, run.org, provider);
  const gate = endpoint?.isShared ? sharedGate(context.config) : providerGate(run.org, provider);

  // Only an agent's turn has tools, and only that is for a listener to hear.
  const isTurn = prompt.tools.length > 0;
  const inText = (isTurn && callsInText(owner, provider)) || undefined;
  const hear = isTurn && !inText && provider.stream !== false ? context.live.hearerOf(run) : undefined;
  const to: Addressee = {
    provider: provider.name,
    model: aliasOf(provider, asked.model),
    api: endpoint?.api ?? "chat",
    stream: hear && endpoint ? true : provider.stream,
    inText,
  };
  return { provider, endpoint, to, price, gate, hear };
}

function callsInText({ step }: Agent | Task, provider: Provider): boolean {
  const wanted = step.type === "agent" ? step.usesFunctionCalling : undefined;
  if (wanted && provider.native_tools === false)
    throw new Misconfigured("no_function_calling", `The agent cannot work, since ${lacksFunctionCalling(provider)}.`);
  return (wanted ?? provider.native_tools) === false;
}
