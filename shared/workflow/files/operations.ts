// The ten operations on files, and the one function that offers them to a model.
import { z } from "zod";
import type { JsonObject } from "../../json.ts";
import { LIMITS } from "../../limits.ts";
import { PATH_RULE, plainPath } from "./paths.ts";

export const READS = ["list_directory", "file_tree", "file_info", "view_file", "search_files"] as const;
export const CHANGES = ["write_file", "edit_file", "copy_file", "move_file", "delete_file"] as const;

export type Operation = (typeof READS)[number] | (typeof CHANGES)[number];

export const isRead = (operation: unknown): boolean => READS.some((read) => read === operation);

/** What a `files` action and a `files` card have in common. */
export const filesSettings = {
  operations: z
    .array(z.enum([...READS, ...CHANGES]))
    .min(1)
    .default([...READS])
    .describe("What it may do. Left out, it only reads."),
  ask_before: z
    .array(z.enum([...READS, ...CHANGES]))
    .optional()
    .describe("The operations that always wait for approval. Left out, every change does."),
  folder: z
    .string()
    .max(LIMITS.pathCharacters)
    .refine((path) => plainPath(path) !== undefined, PATH_RULE)
    .optional()
    .describe("The part of the workspace that it sees, as if that were the whole."),
};

const text = (description: string, maxLength?: number): JsonObject => ({
  type: "string",
  description,
  ...(maxLength && { maxLength }),
});
const whole = (description: string): JsonObject => ({ type: "integer", minimum: 0, description });
const flag = (description: string): JsonObject => ({ type: "boolean", description });

const ARGUMENTS = {
  path: text("Relative to the workspace, which is itself `.`", LIMITS.pathCharacters),
  pattern: text("Only names like this, such as *.csv", 200),
  sort: { type: "string", enum: ["name", "size"], description: "size lists files only, the largest first." },
  depth: whole("How many levels of folders to list."),
  query: text("What to find, in any letter case.", LIMITS.queryCharacters),
  regex: flag("Whether query is a regular expression."),
  cursor: text("The next_cursor of the page before."),
  offset: whole("The byte to start at: the next_offset of the page before."),
  line: whole("The line to start at, from 1."),
  limit: whole("The size of a page, in entries or bytes."),
  content: text("The file's whole text."),
  old_text: text("The exact text to replace."),
  new_text: text("What takes its place."),
  replace_all: flag("Whether old_text may occur more than once."),
  destination: text("The new path, with the file's name.", LIMITS.pathCharacters),
  overwrite: flag("Whether a file at the destination may be replaced."),
};

type Argument = keyof typeof ARGUMENTS;

export const OPERATIONS: Record<Operation, { does: string; needs: Argument[]; takes: Argument[] }> = {
  list_directory: {
    does: "a folder's entries, with sizes in bytes",
    needs: [],
    takes: ["path", "pattern", "sort", "cursor", "limit"],
  },
  file_tree: {
    does: "the entries of a folder and of all folders below it",
    needs: [],
    takes: ["path", "pattern", "sort", "depth", "cursor", "limit"],
  },
  file_info: { does: "type, size and time of change", needs: [], takes: ["path"] },
  view_file: { does: "a page of a file", needs: ["path"], takes: ["offset", "line", "limit"] },
  search_files: {
    does: "the lines and file names that hold query",
    needs: ["query"],
    takes: ["path", "regex", "pattern", "cursor", "limit"],
  },
  write_file: { does: "creates or replaces a file, and makes its folders", needs: ["path", "content"], takes: [] },
  edit_file: { does: "replaces text in a file", needs: ["path", "old_text", "new_text"], takes: ["replace_all"] },
  copy_file: { does: "copies a file", needs: ["path", "destination"], takes: ["overwrite"] },
  move_file: { does: "moves or renames a file", needs: ["path", "destination"], takes: ["overwrite"] },
  delete_file: { does: "deletes a file, or an empty folder", needs: ["path"], takes: [] },
};

/** The model is shown only the operations that are on, and only their arguments. */
export function filesParameters({ operations }: { operations: Operation[] }): JsonObject {
  const offered = [...new Set(operations)].map((name) => ({ name, ...OPERATIONS[name] }));
  const usage = offered.map(({ name, does, needs, takes }) => {
    return `${name}(${[...needs, ...takes.map((optional) => `${optional}?`)].join(", ")}): ${does}`;
  });
  const names = offered.flatMap(({ needs, takes }) => [...needs, ...takes]);
  return {
    type: "object",
    properties: {
      operation: { type: "string", enum: offered.map(({ name }) => name), description: usage.join("\n") },
      ...Object.fromEntries(names.map((name) => [name, ARGUMENTS[name]])),
    },
    required: ["operation"],
  };
}
