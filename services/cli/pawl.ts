#!/usr/bin/env node
import { messageOf } from "../../shared/text.ts";
import { createProgram } from "./commands.ts";
import { plain } from "./remote/terminal.ts";

try {
  await createProgram().parseAsync();
} catch (error) {
  console.error(`pawl: ${plain(messageOf(error))}`);
  process.exitCode = 1;
}
// A step that outlasted the drain would keep the process alive. What was printed is flushed first.
process.stdout.write("", () => process.exit());
