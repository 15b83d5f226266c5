/** A way in which a format spells the characters that it cannot hold as they are. */
interface Escaping {
  pattern: RegExp;
  read(escaped: string): string;
}

const ENTITIES: Record<string, string> = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'" };

const json: Escaping = {
  pattern: /\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g,
  read: (escaped) => JSON.parse(`"${escaped}"`),
};

const url: Escaping = {
  // One character at a time: an ASCII byte, or the bytes of a longer UTF-8 sequence.
  pattern: /%[0-7][\da-f]|%[c-f][\da-f](?:%[89ab][\da-f]){1,3}/gi,
  read: (escaped) => Buffer.from(escaped.replaceAll("%", ""), "hex").toString(),
};

const html: Escaping = {
  pattern: /&(?:amp|lt|gt|quot|apos|#\d{1,6}|#[xX][\da-fA-F]{1,5});/g,
  read: (escaped) => ENTITIES[escaped] ?? String.fromCodePoint(Number(`0${escaped.slice(2, -1)}`)),
};

export const ESCAPINGS = [json, url, html];

export const unescaped = (text: string, { pattern, read }: Escaping): string => text.replace(pattern, read);

/** For each position in the unescaped text, its end included, the position in `text` that it came from. */
export function originsIn(text: string, { pattern, read }: Escaping): number[] {
  const origins: number[] = [];
  let at = 0;
  for (const { 0: escaped, index } of text.matchAll(pattern)) {
    while (at < index) origins.push(at++);
    origins.push(...Array<number>(read(escaped).length).fill(index));
    at += escaped.length;
  }
  while (at <= text.length) origins.push(at++);
  return origins;
}
