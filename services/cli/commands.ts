import { Command, Option } from "commander";
import { SCOPES } from "../../shared/api/route.ts";
import { VERSION } from "../../shared/version.ts";
import { helpOf, READS } from "./help.ts";
import { addRemoteCommands } from "./remote/commands.ts";

// Each command loads only what it needs, so that an ingress carries no model client and `--help` is quick.
const roles = () => import("./roles.ts");
const dev = () => import("./dev.ts");
const admin = () => import("./admin.ts");
const settings = async () => (await import("../../shared/config.ts")).readSettings(process.env);

export function createProgram(): Command {
  const program = new Command("pawl")
    .description("A runtime for background AI agents. `pawl COMMAND --help` has a command's options and settings.")
    .version(VERSION)
    .enablePositionalOptions()
    .addHelpText("after", helpOf({}, "pawl dev --demo", "pawl apply agents/", "pawl run vet repository=nodejs/undici"));
  addRoles(program.commandsGroup("Run Pawl:"));
  addRemoteCommands(program.commandsGroup("Use a running Pawl:"));
  addAdminCommands(program.commandsGroup("Work on its database:"));
  return program.helpCommand(false);
}

function addRoles(program: Command): void {
  const tools = new Option("--tools <module>", "load the tools that this file exports; may be repeated").argParser(
    (path, earlier: string[] = []) => [...earlier, path],
  );
  const toolOrgs = new Option("--tool-orgs <orgs>", "who may call those tools: a comma list, or *");

  program
    .command("dev")
    .description("run the API, the console and a worker in one process, with local stores unless their URLs are set")
    .option("--demo", "also play an example run, up to its pause")
    .addOption(tools)
    .addOption(toolOrgs)
    .addHelpText("after", helpOf(READS.dev, "pawl dev --demo", "PORT=4000 pawl dev --tools tools.ts"))
    .action(async ({ demo = false, ...flags }) => (await dev()).runDev(await settings(), demo, flags));

  program
    .command("ingress")
    .description("serve the API and the console; run any number")
    .addHelpText("after", helpOf(READS.ingress, "HOST=0.0.0.0 PAWL_PUBLIC_URL=https://pawl.example.com pawl ingress"))
    .action(async () => (await roles()).runIngress(await settings()));

  program
    .command("worker")
    .description("advance runs, and send their notices and webhooks; run any number")
    .addOption(tools)
    .addOption(toolOrgs)
    .addHelpText("after", helpOf(READS.worker, "pawl worker", "pawl worker --tools tools.ts --tool-orgs acme,globex"))
    .action(async (flags) => (await roles()).runWorker(await settings(), flags));
}

function addAdminCommands(program: Command): void {
  const examples = (...lines: string[]) => helpOf(READS.admin, ...lines);

  const keys = program
    .command("keys")
    .description("create, list and revoke API keys")
    .addHelpText("after", examples("pawl keys create --org acme"));
  keys
    .command("create")
    .description("print a new key, which cannot be shown again")
    .requiredOption("--org <org>", "the organisation that it acts for")
    .option("--scope <scopes>", "what it may do, as a comma list", SCOPES.join(","))
    .addHelpText("after", examples("pawl keys create --org acme --scope run,read"))
    .action(async ({ org, scope }) => (await admin()).createKey(await settings(), org, scope));
  keys
    .command("list")
    .description("list each key's id, organisation, scopes, date and state")
    .option("--org <org>", "only this organisation's")
    .addHelpText("after", examples("pawl keys list --org acme"))
    .action(async ({ org }) => (await admin()).listKeys(await settings(), org));
  keys
    .command("revoke")
    .description("stop a key, within seconds")
    .argument("<key>", "its id, or the key itself")
    .option("--org <org>", "only if it is this organisation's")
    .addHelpText("after", examples("pawl keys revoke KEY_ID"))
    .action(async (key, { org }) => (await admin()).revokeKey(await settings(), key, org));

  const tools = program
    .command("tools")
    .description("list and retire the tools that workers have loaded with --tools")
    .addHelpText("after", examples("pawl tools list"));
  tools
    .command("list")
    .description("list the loaded tools, with the organisations that may call each")
    .addHelpText("after", examples("pawl tools list"))
    .action(async () => (await admin()).listTools(await settings()));
  tools
    .command("retire")
    .description("keep new runs from using a tool, until a worker starts with it again")
    .argument("<name>", "as `pawl tools list` shows it")
    .addHelpText("after", examples("pawl tools retire refund"))
    .action(async (name) => (await admin()).retireTool(await settings(), name));

  const rotation = helpOf(
    {
      PAWL_SECRET: "the new secret (needed)",
      PAWL_SECRET_PREVIOUS: "the old one (default: the one that `pawl dev` kept)",
      ...READS.admin,
    },
    'PAWL_SECRET="$NEW" PAWL_SECRET_PREVIOUS="$OLD" pawl secrets rotate',
  );
  program
    .command("secrets")
    .description("move the stored secrets to a new PAWL_SECRET")
    .addHelpText("after", rotation)
    .command("rotate")
    .description("re-encrypt with PAWL_SECRET all that PAWL_SECRET_PREVIOUS opens; safe to repeat")
    .addHelpText("after", rotation)
    .action(async () => (await admin()).rotateSecrets(await settings()));
}
