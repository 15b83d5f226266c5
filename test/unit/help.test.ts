import { expect, test } from "vitest";
import { callsIn, everyCommand, nameOf, parseCall, unknownWords } from "../support/command-lines.ts";

test.each(everyCommand().map((command) => [nameOf(command), command] as const))(
  "%s --help says what it does, describes all that it takes, and has examples that parse",
  (name, command) => {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();

    for (const part of [command, ...command.registeredArguments, ...command.options]) {
      const description = part === command ? command.description() : part.description;
      expect(description, part.name()).toMatch(/\S+ \S+/);
    }
    if (command.parent) expect(help).toMatch(/\nSettings, from the environment:\n {2}[A-Z_]+ +\S/);

    const examples = help.split("\nExamples:\n")[1]?.trim().split("\n") ?? [];
    expect(examples).not.toEqual([]);
    for (const example of examples) {
      expect(callsIn(example).map(parseCall), example).toEqual([expect.stringMatching(`^${name}( |$)`)]);
    }
  },
);

test("a command line that pawl would refuse does not pass", () => {
  const parse = (shell: string) => callsIn(shell).map(parseCall);
  expect(parse(`A=1 npx pawl runs cancel "$(pawl runs --json | jq -r '.[0]')" # pawl no`)).toEqual([
    "pawl runs",
    "pawl runs cancel",
  ]);
  expect(() => parse("pawl run vet --dry-run")).toThrow("unknown option");
  expect(() => parse("pawl keys create")).toThrow("--org");
  expect(() => parse("pawl keys rotate")).toThrow("too many arguments");
  expect(unknownWords("pawl runs spoon ID [--limit N] --lmit")).toEqual(["spoon", "--lmit"]);
});
