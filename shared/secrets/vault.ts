import { Misconfigured } from "../errors.ts";
import { parseSecrets } from "../workflow/template.ts";
import { blankOut, type Split, splitter } from "./redact.ts";

/** Anything shorter turns up by chance, and redacting it would damage honest text. */
const MIN_LENGTH = { everywhere: 8, whereSent: 4 };

/** One organisation's secrets, opened. A value is undefined if the current PAWL_SECRET does not open it. */
export class Vault {
  readonly #values: ReadonlyMap<string, string | undefined>;
  readonly #splitters = new Map<string, Split>();

  constructor(values: ReadonlyMap<string, string | undefined>) {
    this.#values = values;
  }

  has(key: string): boolean {
    return this.#values.has(key);
  }

  find(key: string): string | undefined {
    return this.#values.get(key);
  }

  /** Throws what fails a run, if the secret is missing. */
  get(key: string): string {
    const value = this.#values.get(key);
    if (value !== undefined) return value;
    const message = this.has(key)
      ? `The secret "${key}" was stored under another PAWL_SECRET: set that one as PAWL_SECRET_PREVIOUS, or store it again.`
      : `There is no secret "${key}": store it with POST /org-config, then retry.`;
    throw new Misconfigured("missing_secret", message);
  }

  /** Replaces each `orgconfig:KEY` in a connection field. */
  expand(text: string): string {
    return parseSecrets(text)
      .map((piece) => ("secret" in piece ? this.get(piece.secret) : "text" in piece ? piece.text : ""))
      .join("");
  }

  /** Removes every secret of the organisation from a reply, and with more care those in `sent`. */
  redact(text: string, sent?: string[]): string {
    return blankOut(this.split(text, sent));
  }

  /** The text in pieces, of which those at odd places are what `redact` removes. */
  split(text: string, sent: string[] = []): string[] {
    const known = [...this.#values.values()].filter((value) => value !== undefined);
    const extra = sent.filter((value) => value.length < MIN_LENGTH.everywhere || !known.includes(value));
    const name = JSON.stringify(extra);
    let split = this.#splitters.get(name);
    if (!split) {
      split = splitter([...atLeast(MIN_LENGTH.everywhere, known), ...atLeast(MIN_LENGTH.whereSent, extra)]);
      this.#splitters.set(name, split);
    }
    return split(text);
  }
}

const atLeast = (length: number, values: string[]): string[] => values.filter((value) => value.trim().length >= length);
