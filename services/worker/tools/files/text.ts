// Files as text: their encoding, and their bytes in blocks.
import fs from "node:fs";
import { promisify } from "node:util";
import { getBOMEncoding, TextDecoder } from "@exodus/bytes/encoding.js";
import { createSinglebyteEncoder } from "@exodus/bytes/single-byte.js";
import { BLOCK_BYTES, type Encoding, encodingOf, type Read } from "../../../../shared/encoding.ts";
import type { Job } from "./job.ts";

// With many small files, a FileHandle costs more than the reading.
const [open, read] = [promisify(fs.open), promisify(fs.read)];
/** If the file has just become a link or a pipe, opening it neither follows nor waits. */
const FLAGS = fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK;

/** A fresh block for each small file would keep the garbage collector busier than the search. */
const spare: Buffer[] = [];
const SPARE_BUFFERS = 16;

/** A path that `locate` has passed, or that a walk has found. Each read of it keeps to the job's pace. */
export async function reading<T>(job: Job, path: string, use: (read: Read) => Promise<T>): Promise<T> {
  const descriptor = await open(job.workspace.hostPath(path), FLAGS);
  /** Set once a read has given all that the file holds. */
  let whole: Buffer | undefined;
  try {
    return await use(async (from, length) => {
      await job.pace();
      if (whole) return whole.subarray(from, from + length);
      const buffer = (length <= BLOCK_BYTES && spare.pop()) || Buffer.allocUnsafeSlow(Math.max(length, BLOCK_BYTES));
      const { bytesRead } = await read(descriptor, buffer, 0, length, from);
      const bytes = Buffer.from(buffer.subarray(0, bytesRead));
      if (length <= BLOCK_BYTES && spare.length < SPARE_BUFFERS) spare.push(buffer);
      if (from === 0 && bytesRead < length) whole = bytes;
      return bytes;
    });
  } finally {
    // Nothing was written, so there is nothing to wait for.
    fs.closeSync(descriptor);
  }
}

/** The encoding of a file, or of a stretch of it. Nothing if the file is binary. */
export async function textEncodingOf(read: Read, from?: number, to?: number): Promise<Encoding | undefined> {
  const head = await read(0, BLOCK_BYTES);
  return head.includes(0) && !getBOMEncoding(head) ? undefined : encodingOf(read, from, to);
}

/** Throws if the encoding lacks a character. */
export function encode(text: string, encoding: Encoding): Buffer {
  if (encoding === "windows-1252") return Buffer.from(createSinglebyteEncoder(encoding)(text));
  if (encoding === "utf-8") return Buffer.from(text);
  const wide = Buffer.from(text, "utf16le");
  return encoding === "utf-16be" ? wide.swap16() : wide;
}

/** Bytes as a reader would take them. Nothing if they are binary. */
export async function asText(bytes: Buffer): Promise<{ text: string; encoding: Encoding } | undefined> {
  const encoding = await textEncodingOf(async (from, length) => bytes.subarray(from, from + length));
  // The byte order mark is kept, so that `encode` gives it back.
  return encoding && { text: new TextDecoder(encoding, { ignoreBOM: true }).decode(bytes), encoding };
}
