/** A stretch of text that opens like a JSON object. It may not parse, and if it never closes it runs to the end. */
export interface Embedded {
  start: number;
  text: string;
}

/** The outermost objects in prose, fenced or not, in one pass. */
export function* objectsIn(prose: string): Generator<Embedded> {
  const opening = /\{\s*["'}]/g;
  for (let found = opening.exec(prose); found; found = opening.exec(prose)) {
    opening.lastIndex = endOfObject(prose, found.index);
    yield { start: found.index, text: prose.slice(found.index, opening.lastIndex) };
  }
}

function endOfObject(prose: string, start: number): number {
  const braces = new Braces();
  let end = start;
  while (end < prose.length && !braces.areClosed) braces.read(prose.charAt(end++));
  return end;
}

/** Follows JSON as it comes. A closing brace alone proves nothing, since it may stand inside a string. */
export class Braces {
  areClosed = false;
  #depth = 0;
  #isInString = false;
  #isEscaped = false;

  read(text: string): void {
    for (const character of text) {
      if (this.#isEscaped) this.#isEscaped = false;
      else if (character === '"') this.#isInString = !this.#isInString;
      else if (this.#isInString) this.#isEscaped = character === "\\";
      else if (character === "{" || character === "}") {
        this.#depth += character === "{" ? 1 : -1;
        this.areClosed = this.#depth === 0;
      }
    }
  }
}

/**
 * Some servers leave a model's thinking in its text. If the tag is never closed, nothing came after it. If it was never
 * opened, the chat template did that.
 */
export function withoutThinking(text: string): string {
  const tag = /<think>|^<\/think>\s*/m.exec(text);
  if (tag && tag[0] !== "<think>") return text.slice(tag.index + tag[0].length);
  return text.replace(/^\s*<think>.*?(<\/think>\s*|$)/s, "");
}
