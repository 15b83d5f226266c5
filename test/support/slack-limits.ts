// Slack's documented rules for Block Kit, written apart from the code that has to keep them.
import type { Wire } from "./valid-history.ts";

const MAX_BLOCKS = { message: 50, modal: 100 };
const MAX_MESSAGE_CHARACTERS = 13_000;

/** Every object inside a value, itself included. */
export function nodesIn(value: Wire): Wire[] {
  if (typeof value !== "object" || value === null) return [];
  return [...(Array.isArray(value) ? [] : [value]), ...Object.values(value).flatMap(nodesIn)];
}

/** Every text that Slack would show, as it was sent. */
const textsIn = (value: Wire): string[] =>
  nodesIn(value).flatMap(({ text, initial_value }) => [text, initial_value].filter((one) => typeof one === "string"));

/** What Slack would take for a mention or a link. */
export const markupIn = (value: Wire): string[] => textsIn(value).flatMap((text) => text.match(/<[^>]*>?/g) ?? []);

/** What a person reads. */
export const shownIn = (value: Wire): string =>
  textsIn(value).join("\n").replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

function sized(what: string, value: Wire, max: number): string[] {
  if (!(value?.length >= 1 && value.length <= max)) return [`${what} has length ${value?.length}, not 1 to ${max}`];
  return typeof value === "string" && !(value.trim() && value.isWellFormed()) ? [`${what} is blank or broken`] : [];
}

const ifGiven = (what: string, value: Wire, max: number) => (value === undefined ? [] : sized(what, value, max));
const plain = (what: string, text: Wire, max: number) =>
  text?.type === "plain_text" ? sized(what, text.text, max) : [`${what} is not plain text`];

function unique(what: string, values: Wire[]): string[] {
  const given = values.filter((value) => value !== undefined);
  return new Set(given).size < given.length ? [`${what} is used twice`] : [];
}

const choices = (max: number) => (element: Wire) => [
  ...sized("a list of options", element.options, max),
  ...element.options.flatMap(({ text, value }: Wire) => [
    ...plain("an option", text, 75),
    ...sized("an option's value", value, 150),
  ]),
];

const RULES: Record<string, (node: Wire) => string[]> = {
  header: ({ text }) => plain("a header", text, 150),
  section: ({ text, fields }) => [
    ...(fields && !text ? [] : sized("a section", text?.text, 3_000)),
    ...ifGiven("a section's fields", fields, 10),
    ...(fields ?? []).flatMap((field: Wire) => sized("a field", field.text, 2_000)),
  ],
  context: ({ elements }) => sized("a context's elements", elements, 10),
  actions: ({ elements }) => [
    ...sized("a row of actions", elements, 25),
    ...unique(
      "an action_id",
      elements.map(({ action_id }: Wire) => action_id),
    ),
  ],
  button: ({ text, value }) => [...plain("a button", text, 75), ...ifGiven("a button's value", value, 2_000)],
  input: ({ label }) => plain("a label", label, 2_000),
  plain_text_input: ({ initial_value }) => ifGiven("an input's value", initial_value, 3_000),
  static_select: choices(100),
  radio_buttons: choices(10),
  plain_text: ({ text }) => sized("a text", text, 3_000),
  mrkdwn: ({ text }) => sized("a text", text, 3_000),
};

function blockProblems(blocks: Wire[], max: number): string[] {
  return [
    ...sized("the list of blocks", blocks, max),
    ...unique(
      "a block_id",
      blocks.map(({ block_id }) => block_id),
    ),
    ...nodesIn(blocks).flatMap((node) => [
      ...(node.type ? (RULES[node.type]?.(node) ?? [`"${node.type}" is not a known type`]) : []),
      ...ifGiven("a block_id", node.block_id, 255),
      ...ifGiven("an action_id", node.action_id, 255),
    ]),
  ];
}

/** Why Slack would turn this message down. */
export function messageProblems({ text, blocks }: Wire): string[] {
  if (!blocks) return sized("the message", text, MAX_MESSAGE_CHARACTERS);
  return [
    ...blockProblems(blocks, MAX_BLOCKS.message),
    ...sized("the message", textsIn({ text, blocks }).join(""), MAX_MESSAGE_CHARACTERS),
  ];
}

export function modalProblems({ title, submit, private_metadata, blocks }: Wire): string[] {
  return [
    ...plain("the title", title, 24),
    ...plain("the submit button", submit, 24),
    ...ifGiven("the metadata", private_metadata, 3_000),
    ...blockProblems(blocks, MAX_BLOCKS.modal),
  ];
}
