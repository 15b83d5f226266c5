import { ESCAPINGS, originsIn, unescaped } from "./escapes.ts";

export type Redact = (text: string) => string;
/** Cuts a text at its secrets, which are the pieces at odd places. */
export type Split = (text: string) => string[];

type Span = [from: number, to: number];

export const MARK = "[redacted]";
/** An echo may be escaped twice: JSON inside JSON, a URL inside a URL, HTML inside JSON. */
const LAYERS = 2;

export function redactor(secrets: string[]): Redact {
  const split = splitter(secrets);
  return (text) => blankOut(split(text));
}

export function blankOut(pieces: string[]): string {
  return pieces.reduce((clean, piece, place) => clean + (place % 2 ? MARK : piece));
}

/** Finds these secrets however an echo spells them: plain, in a URL, JSON or HTML, in Base64 or hex. */
export function splitter(secrets: string[]): Split {
  const forms = [...new Set(secrets.flatMap(credentialsIn).flatMap(formsOf).map(fold))].filter(Boolean);
  if (forms.length === 0) return (text) => [text];
  return (text) => cutAt(text, find(text, forms, LAYERS));
}

/** A secret may be a whole header value or address, of which a server quotes only the part that grants access. */
function credentialsIn(stored: string): string[] {
  const secret = stored.trim();
  const inHeader = /^(?:Bearer|Basic|Token) +(\S{8,})$/i.exec(secret)?.slice(1) ?? [];
  const afterHost = /^https?:\/\/[^/?]+(.*)/is.exec(secret)?.[1] ?? "";
  const inAddress = afterHost.split(/[/?&=:]/).filter((part) => part.length >= 16 && /[\dA-Z]/.test(part));
  return [secret, ...inHeader, ...inAddress];
}

function formsOf(secret: string): string[] {
  const bytes = Buffer.from(secret);
  // Inside a longer Base64 text, the secret can begin at any of three offsets.
  const inside = [0, 1, 2].map((skip) => bytes.subarray(skip, bytes.length - ((bytes.length - skip) % 3)));
  const base64 = [bytes, ...inside].flatMap((part) => [part.toString("base64"), part.toString("base64url")]);
  return [secret, bytes.toString("latin1"), bytes.toString("hex"), ...base64.filter((form) => form.length >= 8)];
}

/** Evens out case, and the + that a form writes for a space. No position moves: İ alone would become two characters. */
const fold = (text: string): string => text.replaceAll("İ", "I").toLowerCase().replaceAll("+", " ");

/** The text is unescaped and searched, since one pattern for every spelling of a secret can backtrack for ever. */
function find(text: string, forms: string[], layers: number): Span[] {
  const folded = fold(text);
  const here = forms.flatMap((form) => occurrences(folded, form));
  if (layers === 0) return here;

  const below = ESCAPINGS.flatMap((escaping) => {
    const plain = unescaped(text, escaping);
    const spans = plain.length < text.length ? find(plain, forms, layers - 1) : [];
    const origins = spans.length > 0 ? originsIn(text, escaping) : [];
    return spans.map((span) => span.map((position) => origins[position]) as Span);
  });
  return here.concat(below);
}

function occurrences(text: string, form: string): Span[] {
  const spans: Span[] = [];
  for (let at = text.indexOf(form); at >= 0; at = text.indexOf(form, at + form.length)) {
    spans.push([at, at + form.length]);
  }
  return spans;
}

/** Spans that overlap make one piece. */
function cutAt(text: string, spans: Span[]): string[] {
  const pieces: string[] = [];
  let done = 0;
  for (const [from, to] of spans.sort(([a], [b]) => a - b)) {
    if (from >= done) pieces.push(text.slice(done, from), text.slice(from, to));
    else pieces[pieces.length - 1] += text.slice(done, to);
    done = Math.max(done, to);
  }
  pieces.push(text.slice(done));
  return pieces;
}
