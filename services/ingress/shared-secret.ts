// The secret that a trigger shares with its sender, or a webhook with its receiver.
import { invalid } from "../../shared/errors.ts";
import type { Cipher } from "../../shared/secrets/cipher.ts";
import { ownerOf } from "../../shared/store/definitions.ts";
import type { DefinitionDocument } from "../../shared/store/documents.ts";
import { SCHEMES } from "../../shared/triggers/schemes.ts";
import type { WebhookTrigger } from "../../shared/triggers/trigger.ts";

/** Seals the one that is given, or else the one that is there, or else a new one, which is `generated`. */
export function sealSharedSecret(
  cipher: Cipher,
  owner: Pick<DefinitionDocument, "org" | "kind" | "name">,
  { scheme, secret: given }: Pick<WebhookTrigger, "scheme" | "secret">,
  old: DefinitionDocument | undefined,
): { sealed: string; generated: string | undefined } {
  const chosen = given ?? keptSecret(cipher, old);
  const secret = chosen ?? SCHEMES[scheme].newSecret();
  const problem = SCHEMES[scheme].secretProblem?.(secret);
  const advice = given ? "" : ", and the one that it has is not: give a new one";
  if (problem) throw invalid({ field: "secret", message: `for the scheme "${scheme}" it ${problem}${advice}` });
  return { sealed: cipher.seal(secret, ownerOf(owner)), generated: chosen === undefined ? secret : undefined };
}

/** Opened to be sealed afresh, since a seal is bound to the name, which may change. */
function keptSecret(cipher: Cipher, old: DefinitionDocument | undefined): string | undefined {
  if (!old?.sealed) return undefined;
  const secret = cipher.open(old.sealed, ownerOf(old));
  if (secret !== undefined) return secret;
  throw invalid({ field: "secret", message: "was stored under another PAWL_SECRET: give it again" });
}
