import type { IncomingMessage } from "node:http";
import type { Readable } from "node:stream";
import { createUnzip } from "node:zlib";
import { TextDecoder } from "@exodus/bytes/encoding.js";
import { invalid, Refusal } from "../../shared/errors.ts";
import { type Json, parseUnambiguous, weightOf } from "../../shared/json.ts";
import { LIMITS } from "../../shared/limits.ts";
import { Room, type Share, type Stay } from "../../shared/room.ts";
import { messageOf, quote } from "../../shared/text.ts";

export interface Body {
  bytes: Buffer;
  /** Roughly the memory that it takes once it is parsed. */
  weight: number;
}

export const NO_BODY: Body = { bytes: Buffer.alloc(0), weight: 0 };

/** A body up to this size is not counted among those that wait. */
const SMALL_BYTES = 16 * 1024;

/** Reads requests' bodies. Heavy ones wait their turn as bytes, outside the heap, since parsing multiplies their size. */
export class Bodies {
  readonly #waiting = new Room(2 * LIMITS.waitingBodyBytes);

  async read(request: IncomingMessage, org: string, stay: Stay): Promise<Body> {
    if (Number(request.headers["content-length"]) > LIMITS.requestBytes) throw tooLarge();
    const share = this.#waiting.share(org);
    try {
      const bytes = await receive(request, share);
      const weight = weightOf(bytes.toString("latin1"));
      await stay.begin({ org, weight });
      return { bytes, weight };
    } finally {
      share.leave();
    }
  }
}

/** A refusal comes at once. The rest of the body is then thrown away as it arrives, so that the sender can hear it. */
function receive(request: IncomingMessage, share: Share): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    if (request.destroyed) throw unreadable(request.errored);
    const source = unpacked(request);
    const chunks: Buffer[] = [];
    let size = 0;

    function take(chunk: Buffer): void {
      size += chunk.length;
      if (size > LIMITS.requestBytes) giveUp(tooLarge());
      else if (size > SMALL_BYTES && !share.resize(size)) giveUp(tooMany());
      else chunks.push(chunk);
    }
    function giveUp(refusal: Refusal): void {
      chunks.length = 0;
      source.off("data", take);
      if (source !== request) source.destroy();
      request.unpipe().resume();
      reject(refusal);
    }

    source.on("data", take).on("end", () => resolve(Buffer.concat(chunks.splice(0))));
    request.on("error", (error) => giveUp(unreadable(error)));
    if (source !== request) source.on("error", (error) => giveUp(damaged(error)));
  });
}

function unpacked(request: IncomingMessage): Readable {
  const encoding = request.headers["content-encoding"]?.toLowerCase() || "identity";
  if (encoding === "identity") return request;
  if (encoding === "gzip" || encoding === "deflate") return request.pipe(createUnzip());
  throw invalid({ field: "Content-Encoding", message: "must be gzip or deflate, or left out" });
}

const unreadable = (error: unknown): Refusal =>
  invalid({ field: "body", message: `could not be read: ${messageOf(error)}` });

const damaged = (error: unknown): Refusal =>
  invalid({
    field: "body",
    message: `could not be unpacked (${messageOf(error)}): send it whole, and with Content-Encoding only if it is compressed`,
  });

const tooLarge = (): Refusal =>
  new Refusal("too_large", `body: is over the limit of ${LIMITS.requestBytes} bytes: send less, or a link`);

const tooMany = (): Refusal =>
  new Refusal(
    "rate_limited",
    `Large requests are waiting their turn, up to the limit of ${LIMITS.waitingBodyBytes} bytes. Send this one again in a second, and fewer at once.`,
  );

const UTF8 = new TextDecoder();

/** Of the content type only the charset counts, since `curl -d` and many webhook senders get the rest wrong. */
export function textOf({ bytes }: Body, request: IncomingMessage): string {
  const charset = /;\s*charset="?([\w-]+)/i.exec(request.headers["content-type"] ?? "")?.[1];
  try {
    return (charset ? new TextDecoder(charset) : UTF8).decode(bytes);
  } catch {
    throw invalid({ field: "Content-Type", message: "names a charset that is not known: send UTF-8" });
  }
}

const isGzip = ({ bytes }: Body): boolean => bytes[0] === 0x1f && bytes[1] === 0x8b;

export function jsonOf(body: Body, request: IncomingMessage): Json {
  if (isGzip(body)) throw invalid({ field: "body", message: "is compressed: send it with Content-Encoding: gzip" });
  const text = textOf(body, request);
  try {
    return parseUnambiguous(text || "{}");
  } catch (error) {
    throw invalid({ field: "body", message: `is not valid JSON: ${quote(messageOf(error), 200)}` });
  }
}
