import type { Applied, applyRoutes } from "../../../shared/api/apply-routes.ts";
import { workflowBody } from "../../../shared/api/workflow-routes.ts";
import { describeProblems, invalid, type Problem, Refusal } from "../../../shared/errors.ts";
import { asString, differences, isObject, type Json, type JsonObject, parseStored } from "../../../shared/json.ts";
import { type Content, isDefinitionId, ownerOf } from "../../../shared/store/definitions.ts";
import { type Action, actionSchema } from "../../../shared/workflow/action.ts";
import type { Definition } from "../../../shared/workflow/definition.ts";
import { check } from "../../../shared/workflow/fields.ts";
import { type Provider, providerSchema } from "../../../shared/workflow/provider.ts";
import { type Skill, skillSchema } from "../../../shared/workflow/skill.ts";
import type { Asking, Handlers } from "../handler.ts";
import { imported } from "../importing.ts";
import type { Shelves } from "../shelves.ts";
import { actionContent, actions, providerContent, providers } from "./definitions.ts";
import { skillContent, skills } from "./skills.ts";
import { draftOf, published, workflows } from "./workflows.ts";

/** The documents that are sound so far, which the others may refer to. */
type Sound = {
  providers: Map<string, Provider>;
  actions: Map<string, Action>;
  skills: Map<string, Skill>;
  workflows: Map<string, Definition>;
  /** What was lost in importing them. */
  warnings?: string[];
};

/** What to store in place of `old`. It may refuse. */
type Revise = (old: Content | undefined) => Content | Promise<Content>;

interface Kind {
  /** Fields that no other kind has. */
  marks: string[];
  nameField: string;
  shelves: Shelves<unknown>;
  /** Checks a document and adds it to the sound ones, or refuses it. */
  read(asking: Asking, document: JsonObject, sound: Sound): Promise<Revise>;
}

/** In the order in which they are read and saved, since each kind refers to those above it. */
const KINDS: Record<Applied["kind"], Kind> = {
  provider: {
    marks: ["base_url", "api", "replies"],
    nameField: "name",
    shelves: providers,
    async read(asking, document, sound) {
      const provider = check(providerSchema, document, "");
      const content = providerContent(asking, provider);
      sound.providers.set(provider.name, provider);
      return () => content;
    },
  },
  action: {
    marks: ["action_name", "kind"],
    nameField: "action_name",
    shelves: actions,
    async read(asking, document, sound) {
      const action = check(actionSchema, document, "");
      const content = await actionContent(asking, action, sound);
      sound.actions.set(action.action_name, action);
      return () => content;
    },
  },
  skill: {
    marks: ["instructions"],
    nameField: "name",
    shelves: skills,
    async read(_, document, sound) {
      const skill = check(skillSchema, document, "");
      sound.skills.set(skill.name, skill);
      return () => skillContent(skill);
    },
  },
  workflow: {
    marks: ["definition"],
    nameField: "name",
    shelves: workflows,
    async read(asking, written, sound) {
      const { context, caller } = asking;
      const { body: document, warnings } = await imported(asking, written, sound.providers.keys());
      if (warnings) sound.warnings = [...(sound.warnings ?? []), ...warnings.map((text) => `${written.name}: ${text}`)];
      const { name, definition, draft: staysDraft } = check(workflowBody, document, "");
      if (!staysDraft) sound.workflows.set(name, definition);
      return (old) => {
        const draft = { ...draftOf(name, document), published: old?.published };
        return staysDraft ? draft : published(context, caller.org, draft, { pending: sound });
      };
    },
  },
};

const KIND_NAMES = Object.keys(KINDS) as Applied["kind"][];
const NO_KIND =
  "must be an action (with action_name and kind), a workflow (name and definition), a skill (name and instructions) or a provider (name, and base_url or api)";

interface Entry {
  /** Where it is in the request. */
  place: string;
  kind: Applied["kind"];
  name: string;
  document: JsonObject;
}

export const applyHandlers: Handlers<typeof applyRoutes> = {
  async apply(checked) {
    const { dry_run } = checked.query;
    const { changes, warnings } = await checkAll(checked, checked.body.documents);
    for (const { applied, revise } of changes) {
      if (dry_run || applied.result === "unchanged") continue;
      await KINDS[applied.kind].shelves.upsert(checked, applied.name, (_, old) => revise(old));
    }
    return { dry_run, results: changes.map(({ applied }) => applied), warnings };
  },
};

/** What saving each document would do. Writes nothing, and refuses the set with the mistakes of all its documents. */
async function checkAll(
  asking: Asking,
  documents: Json[],
): Promise<{ changes: { applied: Applied; revise: Revise }[]; warnings?: string[] }> {
  const { entries, problems } = identify(documents);
  const sound: Sound = { providers: new Map(), actions: new Map(), skills: new Map(), workflows: new Map() };
  const unsound: Entry[] = [];

  async function noting<T>({ place, name: own }: Entry, attempt: () => Promise<T>): Promise<T | undefined> {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof Refusal && error.code === "invalid_request")) throw error;
      const found = error.details as Problem[];
      // To whatever uses it, a faulty document looks missing. That is no second mistake.
      const isEcho = ({ message }: Problem): boolean =>
        unsound.some(({ name }) => name !== own && message.includes(`"${name}"`));
      for (const { field, message } of found.filter((problem) => problems.length === 0 || !isEcho(problem)))
        problems.push({ field: field ? `${place}.${field}` : place, message });
      return undefined;
    }
  }

  const read: [Entry, Revise][] = [];
  for (const entry of entries) {
    const revise = await noting(entry, () => readEntry(asking, entry, sound));
    if (revise) read.push([entry, revise]);
    else unsound.push(entry);
  }
  const changes = [];
  for (const [entry, revise] of read) {
    const applied = await noting(entry, () => foresee(asking, entry, revise));
    if (applied) changes.push({ applied, revise });
  }
  if (problems.length > 0) throw new Refusal("invalid_request", describeProblems(problems), problems);
  return { changes, warnings: sound.warnings };
}

function identify(documents: Json[]): { entries: Entry[]; problems: Problem[] } {
  const entries: Entry[] = [];
  const problems: Problem[] = [];
  for (const [index, document] of documents.entries()) {
    const place = `documents.${index}`;
    const kind =
      isObject(document) && KIND_NAMES.findLast((name) => KINDS[name].marks.some((mark) => mark in document));
    if (!kind) {
      problems.push({ field: place, message: NO_KIND });
      continue;
    }
    const { nameField } = KINDS[kind];
    const name = asString(document[nameField]);
    const twin = name && entries.find((other) => other.kind === kind && other.name === name);
    if (twin)
      problems.push({ field: `${place}.${nameField}`, message: `is also the name of the ${kind} at ${twin.place}` });
    entries.push({ place, kind, name, document });
  }
  return { entries: KIND_NAMES.flatMap((kind) => entries.filter((entry) => entry.kind === kind)), problems };
}

function readEntry(asking: Asking, { kind, name, document }: Entry, sound: Sound): Promise<Revise> {
  // Saving goes by id or name, so such a name could replace another definition.
  if (isDefinitionId(name)) throw invalid({ field: KINDS[kind].nameField, message: "must be a name, and not an id" });
  return KINDS[kind].read(asking, document, sound);
}

async function foresee({ context, caller: { org } }: Asking, { kind, name }: Entry, revise: Revise): Promise<Applied> {
  const old = await context.store.definitions.find({ org, kind }, name);
  const content = await revise(old);
  const version = content.published?.version;
  const published = version === old?.published?.version ? undefined : version;
  if (!old) return { kind, name, result: "created", fields: [], published };

  // A key is sealed differently each time, so it is compared in the clear.
  const opened = ({ body, sealed }: Content): JsonObject => ({
    ...parseStored<JsonObject>(body),
    ...(sealed && { api_key: context.cipher.open(sealed, ownerOf(old)) ?? null }),
  });
  const fields = differences(opened(old), opened(content)).map((path) => path.join("."));
  return { kind, name, result: fields.length > 0 || published ? "changed" : "unchanged", fields, published };
}
