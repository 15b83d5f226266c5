import type { Runtime } from "../../../shared/runtime/runtime.ts";
import type { Vault } from "../../../shared/secrets/vault.ts";
import type { Attempted } from "../../../shared/store/deliveries.ts";
import type { DeliveryDocument } from "../../../shared/store/documents.ts";

/** What every message that is ready to go has. */
export interface Envelope {
  vault: Vault;
}

interface Failure {
  /** Trying again by itself will not help. */
  isFinal: boolean;
  retryAfterMs?: number;
}

/** A way to reach people, or other systems. */
export interface Channel<Message extends Envelope = Envelope> {
  /** How many messages one worker has on the way at once. */
  slots: number;
  /** Writes the message, or says why there is none to send, yet or at all. For people, it is `writeLetter`. */
  write(runtime: Runtime, delivery: DeliveryDocument): Promise<Message | Attempted>;
  /** Gives what finds the message again, if it can be rewritten. */
  send(message: Message): Promise<DeliveryDocument["receipt"]>;
  /** What to make of an error that `send` threw. A Misconfigured is always final. */
  classify(error: unknown): Failure;
}
