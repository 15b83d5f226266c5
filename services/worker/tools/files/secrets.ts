// A text in the pieces that `split` gives. Nothing that a caller sends is compared with a secret in it, or the outcome
// would tell whether a guess at a part of that secret was right.
import { MARK } from "../../../../shared/secrets/redact.ts";

/** What there is to search: the text with each secret wiped, and every position and line where it was. */
export function wiped(pieces: string[]): string {
  return pieces.reduce((text, piece, place) => text + (place % 2 ? piece.replace(/[^\n]/g, "\0") : piece));
}

/** A stretch of the text, with a mark for each secret that it holds any part of. */
export function excerpt(pieces: string[], from: number, to: number): string {
  let shown = "";
  let start = 0;
  for (const [place, piece] of pieces.entries()) {
    if (start >= to) break;
    const part = piece.slice(Math.max(from - start, 0), to - start);
    shown += place % 2 && part ? MARK : part;
    start += piece.length;
  }
  return shown;
}

/** How often `wanted` occurs outside the secrets. */
export function countOutside(pieces: string[], wanted: string): number {
  return pieces.reduce((count, piece, place) => count + (place % 2 ? 0 : piece.split(wanted).length - 1), 0);
}

export function replaceOutside(pieces: string[], old: string, fresh: string): string[] {
  return pieces.map((piece, place) => (place % 2 ? piece : piece.split(old).join(fresh)));
}
