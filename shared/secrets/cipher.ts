import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";

const ALGORITHM = "aes-256-gcm";
const VERSION = "v1";
const TAG = { authTagLength: 16 };

/** Encrypts with the current secret, and decrypts with it or the previous one. */
export class Cipher {
  readonly #current: Buffer;
  readonly #keys: Buffer[];

  constructor(secret: string, previous?: string) {
    this.#current = deriveKey(secret);
    this.#keys = previous ? [this.#current, deriveKey(previous)] : [this.#current];
  }

  /** `owner` is authenticated along with the text, so a value copied into another's document does not open. */
  seal(text: string, owner: string): string {
    const nonce = randomBytes(12);
    const cipher = createCipheriv(ALGORITHM, this.#current, nonce, TAG).setAAD(Buffer.from(owner));
    const body = Buffer.concat([cipher.update(text, "utf8"), cipher.final()]);
    return [VERSION, ...[nonce, cipher.getAuthTag(), body].map((part) => part.toString("base64url"))].join(".");
  }

  /** Undefined if neither secret opens it. */
  open(sealed: string, owner: string): string | undefined {
    const [nonce, tag, body] = sealed
      .split(".")
      .slice(1)
      .map((part) => Buffer.from(part, "base64url"));
    if (!nonce || !tag || !body) return undefined;
    for (const key of this.#keys) {
      try {
        const decipher = createDecipheriv(ALGORITHM, key, nonce, TAG).setAAD(Buffer.from(owner)).setAuthTag(tag);
        return Buffer.concat([decipher.update(body), decipher.final()]).toString("utf8");
      } catch {
        // It may have been sealed with the other one.
      }
    }
    return undefined;
  }
}

/** Each purpose has a key of its own, so that nothing made for one is good for another. */
export function deriveKey(secret: string, purpose: string = "stored secrets"): Buffer {
  return Buffer.from(hkdfSync("sha256", secret, "", `pawl ${purpose}`, 32));
}
