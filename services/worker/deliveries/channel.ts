import type { Notice, Run } from "../../../shared/run/state.ts";
import type { Vault } from "../../../shared/secrets/vault.ts";
import type { DeliveryDocument } from "../../../shared/store/models.ts";

export interface Letter {
  /** The notice's id among all runs. */
  id: string;
  run: Run;
  notice: Notice;
  link: string;
  vault: Vault;
  /** Of the message that this one rewrites. */
  receipt: DeliveryDocument["receipt"];
}

export interface Failure {
  /** Trying again by itself will not help. */
  isFinal: boolean;
  retryAfterMs?: number;
}

/** A way to reach people. */
export interface Channel {
  /** Gives what finds the message again, if it can be rewritten. */
  send(letter: Letter): Promise<DeliveryDocument["receipt"]>;
  /** What to make of an error that `send` threw. */
  classify(error: unknown): Failure;
}
