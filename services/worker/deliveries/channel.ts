import type { Notice, Run } from "../../../shared/run/state.ts";
import type { Runtime } from "../../../shared/runtime/runtime.ts";
import type { Vault } from "../../../shared/secrets/vault.ts";
import type { Attempted } from "../../../shared/store/deliveries.ts";
import type { DeliveryDocument } from "../../../shared/store/documents.ts";

/** What every message that is ready to go has. */
export interface Envelope {
  vault: Vault;
}

export interface Letter extends Envelope {
  /** The notice's id among all runs. */
  id: string;
  run: Run;
  notice: Notice;
  link: string;
  /** Of the message that this one rewrites. */
  receipt: DeliveryDocument["receipt"];
}

export interface Failure {
  /** Trying again by itself will not help. */
  isFinal: boolean;
  retryAfterMs?: number;
}

/** A way to reach people, or other systems. */
export interface Channel<Message extends Envelope = Letter> {
  /** For a channel that sends something other than Letters: writes it, or says why there is nothing to send. */
  prepare?(runtime: Runtime, delivery: DeliveryDocument): Promise<Message | Attempted>;
  /** Gives what finds the message again, if it can be rewritten. */
  send(message: Message): Promise<DeliveryDocument["receipt"]>;
  /** What to make of an error that `send` threw. */
  classify(error: unknown): Failure;
}
