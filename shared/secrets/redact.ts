export type Redact = (text: string) => string;

const MARK = "[redacted]";
/** A longer secret is found stretch by stretch, which keeps each pattern small. */
const STRETCH = 256;

const JSON_ESCAPES: Record<string, string> = { "\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f" };
const ENTITIES: Record<string, string> = { "&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos" };

/** Removes these secrets from text, however an echo spells them: plain, in a URL, in JSON, in HTML or in Base64. */
export function redactor(secrets: string[]): Redact {
  const forms = new Set(secrets.flatMap(formsOf));
  if (forms.size === 0) return (text) => text;
  const longestFirst = [...forms].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(longestFirst.map((form) => [...form].map(spellingsOf).join("")).join("|"), "gi");
  return (text) => text.replace(pattern, MARK);
}

function formsOf(secret: string): string[] {
  // A secret may be a whole header value, of which a server quotes only the credential.
  const credential = /^(?:Bearer|Basic|Token) +(\S{8,})$/i.exec(secret.trim())?.[1];
  const bytes = Buffer.from(secret.trim());
  const forms = [secret.trim(), credential ?? "", bytes.toString("latin1"), ...base64Forms(bytes)];
  return forms.flatMap(stretchesOf);
}

/** Inside a longer Base64 text, the secret can begin at any of three offsets. */
function base64Forms(bytes: Buffer): string[] {
  const inside = [0, 1, 2].map((skip) => bytes.subarray(skip, bytes.length - ((bytes.length - skip) % 3)));
  return [bytes, ...inside].map((part) => part.toString("base64")).filter((form) => form.length >= 8);
}

function stretchesOf(form: string): string[] {
  const characters = [...form];
  const count = Math.ceil(characters.length / STRETCH);
  const size = Math.ceil(characters.length / count);
  return Array.from({ length: count }, (_, index) => characters.slice(index * size, (index + 1) * size).join(""));
}

const hex = (code: number, digits: number): string => code.toString(16).padStart(digits, "0");

function spellingsOf(character: string): string {
  if (/\w/.test(character)) return character;
  const units = character.split("").map((unit) => hex(unit.charCodeAt(0), 4));
  const codePoint = character.codePointAt(0) ?? 0;
  const spellings = [
    // Each level of JSON inside JSON adds backslashes.
    `${character === "\\" ? "\\\\{0,3}" : '(?:\\\\{1,3}(?=["/]))?'}${units.map((unit) => `\\u${unit}`).join("")}`,
    units.map((unit) => `\\\\{1,2}u${unit}`).join(""),
    [...Buffer.from(character)].map((byte) => `%(?:25)?${hex(byte, 2)}`).join(""),
    `&#(?:0*${codePoint}|x0*${hex(codePoint, 1)});`,
    JSON_ESCAPES[character] && `\\\\{1,2}${JSON_ESCAPES[character]}`,
    ENTITIES[character] && `&${ENTITIES[character]};`,
    character === " " && "\\+",
  ];
  return `(?:${spellings.filter(Boolean).reverse().join("|")})`;
}
