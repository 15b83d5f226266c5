// The README and the docs, as the tests read them, so that whatever is added to a page is checked too.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Slugger from "github-slugger";
import { marked, type Token } from "marked";

export const ROOT = join(import.meta.dirname, "../..");

function readPage(path: string) {
  const tokens: Token[] = [];
  marked.walkTokens(marked.lexer(readFileSync(join(ROOT, path), "utf8")), (token) => void tokens.push(token));
  const ofType = (...types: string[]) => tokens.filter(({ type }) => types.includes(type));
  const slugger = new Slugger();
  return {
    path,
    blocks: ofType("code").map(({ lang = "", text }) => ({ language: lang as string, text: text as string })),
    inlineCode: ofType("codespan").map(({ text }): string => text),
    links: ofType("link", "image").map(({ href }): string => href),
    anchors: ofType("heading").map(({ text }) => slugger.slug(text)),
  };
}

export type Page = ReturnType<typeof readPage>;

export const PAGES = [".", "docs"]
  .flatMap((folder) => readdirSync(join(ROOT, folder)).map((name) => join(folder, name)))
  .filter((path) => path.endsWith(".md"))
  .map(readPage);

export const pageAt = (path: string) => PAGES.find((page) => page.path === path);

export const blocksIn = ({ blocks }: Page, ...languages: string[]): string[] =>
  blocks.filter(({ language }) => languages.includes(language)).map(({ text }) => text);
