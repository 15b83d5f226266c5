import { type Config, publicUrl } from "../config.ts";
import { deriveKey } from "./cipher.ts";
import { sameSignature, sign } from "./signature.ts";

/**
 * A link is a notice's id and its signature. Whom it was sent to, whether it may decide and when it expires are in the
 * trace, so the token holds nothing to read or to alter.
 */
export class Links {
  readonly #config: Config;
  readonly #key: Buffer;
  readonly #previousKey: Buffer | undefined;

  constructor(config: Config) {
    const keyOf = (secret: string): Buffer => deriveKey(secret, "approval links");
    this.#config = config;
    this.#key = keyOf(config.PAWL_SECRET);
    this.#previousKey = config.PAWL_SECRET_PREVIOUS ? keyOf(config.PAWL_SECRET_PREVIOUS) : undefined;
  }

  urlFor(noticeId: string): string {
    return `${publicUrl(this.#config)}/a/${tokenFor(noticeId, this.#key)}`;
  }

  /** Undefined unless Pawl made this very token. */
  noticeIdIn(token: string): string | undefined {
    const noticeId = token.split("-").slice(0, -1).join(".");
    const isSigned = [this.#key, this.#previousKey].some((key) => key && sameSignature(token, tokenFor(noticeId, key)));
    return isSigned ? noticeId : undefined;
  }
}

/** With no dots, at which some mail programs end a link. */
function tokenFor(noticeId: string, key: Buffer): string {
  return `${noticeId.replaceAll(".", "-")}-${sign(key, noticeId).slice(0, 40)}`;
}
