// A reply's text while it is still arriving. It is only a preview: the reply itself is read from the whole body.
import { createParser } from "eventsource-parser";
import { asObject, tryParse } from "../json.ts";
import type { Api } from "./protocol.ts";
import { PROTOCOLS } from "./protocols.ts";

/** Gives a function to feed a streamed body to. A chunk may end anywhere, even inside a character. */
export function readFragments(api: Api, hear: (fragment: string) => void): (chunk: Uint8Array) => void {
  const decoder = new TextDecoder();
  const parser = createParser({
    onEvent: ({ data }) => hear(PROTOCOLS[api].fragment(asObject(tryParse(data, JSON.parse)))),
  });
  return (chunk) => parser.feed(decoder.decode(chunk, { stream: true }));
}

const [OPEN, CLOSE] = ["<think>", "</think>"];

/** `withoutThinking`, a fragment at a time. What may yet turn out to be part of a tag is held back. */
export function afterThinking(): (fragment: string) => string {
  let leadingSpace = "";
  let held = "";
  let read = atStart;

  function atStart(fragment: string): string {
    const text = (held + fragment).trimStart();
    if (!held) leadingSpace += fragment.slice(0, fragment.length - text.length);
    held = "";
    if (text.startsWith(OPEN)) return turnTo(inThought, text);
    if (!OPEN.startsWith(text)) return turnTo((same) => same, leadingSpace + text);
    held = text;
    return "";
  }

  function inThought(fragment: string): string {
    const text = held + fragment;
    const end = text.indexOf(CLOSE);
    held = text.slice(-CLOSE.length);
    return end < 0 ? "" : turnTo(afterThought, text.slice(end + CLOSE.length));
  }

  function afterThought(fragment: string): string {
    const text = fragment.trimStart();
    return text && turnTo((same) => same, text);
  }

  function turnTo(next: typeof read, text: string): string {
    read = next;
    return read(text);
  }

  return (fragment) => read(fragment);
}
