// `pawl …` as it is written in help and in the manual, held against the real command.
import type { Command } from "commander";
import { createProgram } from "../../services/cli/commands.ts";

export const everyCommand = (command: Command = createProgram()): Command[] => [
  command,
  ...command.commands.flatMap((child) => everyCommand(child)),
];

export const nameOf = (command: Command): string =>
  command.parent ? `${nameOf(command.parent)} ${command.name()}` : command.name();

const SUBSTITUTION = /\$\(([^()]*)\)/;
const CALL = /(?:^|[|;&]) *(?:\$ |\w+=\S* |npx |docker compose exec \w+ )*pawl ((?:"[^"]*"|'[^']*'|[^\n|;&#<>])+)/gm;
const WORD = /(?:"[^"]*"|'[^']*'|\S)+/g;

/** The arguments of each `pawl` in some shell text, those inside `$(…)` included. */
export function callsIn(shell: string): string[][] {
  const [, inner] = SUBSTITUTION.exec(shell) ?? [];
  if (inner !== undefined) return [...callsIn(inner), ...callsIn(shell.replace(SUBSTITUTION, "VALUE"))];
  return [...shell.replaceAll("\\\n", " ").matchAll(CALL)].map(([, args]) => args.match(WORD) ?? []);
}

/** Parses as `pawl` does, and runs nothing. Gives the name of the command, or throws what a user would be told. */
export function parseCall(args: string[]): string {
  const commands = everyCommand();
  let reached = "";
  for (const command of commands) {
    command.exitOverride().configureOutput({ writeOut() {}, writeErr() {} });
    command.action(() => {
      reached = nameOf(command);
    });
  }
  try {
    commands[0].parse(args, { from: "user" });
  } catch (error) {
    if (error.exitCode !== 0) throw error;
  }
  return reached;
}

/** The words of a synopsis, such as `pawl runs fork ID [--model M]`, that name no command or option. */
export function unknownWords(synopsis: string): string[] {
  let command = createProgram();
  return (synopsis.match(/[^\s[\]]+/g) ?? []).slice(1).filter((word) => {
    if (word.startsWith("--")) return word !== "--help" && !command.options.some(({ long }) => long === word);
    const child = command.commands.find((each) => each.name() === word);
    if (!child) return command.commands.length > 0 && /^[a-z]+$/.test(word);
    command = child;
    return false;
  });
}
